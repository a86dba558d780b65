#include "check/analysis/layers.h"
#include "check/analysis/losses.h"

static bool suits(const trc_job *job, uint32_t tensor) {
    return trc_has_trait(job, tensor, TRC_ENTERS_TANH) || trc_has_trait(job, tensor, TRC_ENTERS_SIGMOID);
}

static trc_extent sloping_range(const trc_job *job) {
    const uint32_t tensor = job->scope.tensor;
    if (trc_has_trait(job, tensor, TRC_ENTERS_SIGMOID) ||
        (trc_has_trait(job, tensor, TRC_LEAVES_SIGMOID) && !trc_has_trait(job, tensor, TRC_ENTERS_TANH)))
        return (trc_extent){trc_number(job, "threshold_sigmoid_min"),
                            trc_number(job, "threshold_sigmoid_max")};
    return (trc_extent){trc_number(job, "threshold_tanh_min"), trc_number(job, "threshold_tanh_max")};
}

static double percent_of_units(const trc_job *job, trc_operands operands) {
    const trc_extent range = sloping_range(job);
    return trc_percent_of_idle_units(job, operands.now, range.low, range.high,
                                     trc_number(job, "threshold_inactivity"));
}

static double percent_of_elements(const trc_intervals *bins, const trc_step_part *part, const void *context) {
    (void)part;
    const trc_extent *range = context;
    return 100 * (1 - trc_count_between(bins, range->low, range->high) /
                          trc_count_between(bins, -HUGE_VAL, HUGE_VAL));
}

static trc_status examine(trc_job *job) {
    const trc_extent range = sloping_range(job);
    const double threshold = trc_number(job, "threshold_layer");
    trc_scope scope = job->scope;
    trc_bounds bounds;
    TRC_TRY(trc_need_bounds(job, scope, &bounds));
    if (bounds.low.of[TRC_STAT_MIN] > range.low && bounds.high.of[TRC_STAT_MAX] < range.high)
        return TRC_OK;
    trc_curve curve;
    TRC_TRY(trc_end_at_convergence(job, &scope));
    TRC_TRY(
        trc_need_value_curve(job, scope, (trc_value_recipe){percent_of_units, 0, false, TRC_NO_ID}, &curve));
    const bool is_by_unit = curve.count > 1;
    if (!is_by_unit)
        TRC_TRY(trc_need_histogram_curve(job, scope, percent_of_elements, &range, &curve));
    const trc_curve streak = trc_find_streak(job, curve, -HUGE_VAL, threshold);
    const double typical = trc_median(job, streak);
    if (streak.count > 0)
        trc_fire(
            job, TRC_FINDING(scope.tensor, streak.parts[0], typical, threshold),
            "%s%% of the %s of %s lie outside %s to %s %s, where the activation that they enter is flat.",
            trc_shown(typical).text, is_by_unit ? "units" : "elements", trc_name(job, scope.tensor),
            trc_shown(range.low).text, trc_shown(range.high).text, trc_during(job, streak).text);
    return curve.count > 0 ? TRC_OK : trc_skip(job);
}

const trc_rule trc_rule_saturated_activation = {
    .name = "SaturatedActivation",
    .trouble = "had saturated activations",
    .summary = "most inputs of a tanh or a sigmoid stay where the function is flat",
    .why = "Almost no gradient passes through the flat parts.",
    .condition = "More than `threshold_layer` percent of the units stay outside the function's two limits "
                 "for `patience` steps. Without stored values, the rule counts elements instead of units.",
    .needs = "Use watch on a model whose tanh and sigmoid are modules, or store their inputs.",
    .advice = "Normalise that layer's inputs, or start its weights smaller.",
    .symptoms = TRC_SYMPTOMS("RepresentationCollapse"),
    .parameters =
        (const trc_parameter[]){
            {"threshold_tanh_min", TRC_NUMBER, -9.4999, "The lower limit for tanh", NULL},
            {"threshold_tanh_max", TRC_NUMBER, 9.4999, "The upper limit for tanh", NULL},
            {"threshold_sigmoid_min", TRC_NUMBER, -23, "The lower limit for a sigmoid", NULL},
            {"threshold_sigmoid_max", TRC_NUMBER, 16.99999, "The upper limit for a sigmoid", NULL},
            {"threshold_inactivity", TRC_NUMBER, 1,
             "A unit is saturated if it is within the limits for less than this percentage of the batch",
             NULL},
            {"threshold_layer", TRC_NUMBER, 50, "The greatest percentage of saturated units", NULL},
            TRC_PATIENCE,
            {0}},
    .suits = suits,
    .is_by_tensor = true,
    .reads_values = true,
    .examine = examine,
};
