#include "check/analysis/curve.h"

static bool suits(const trc_job *job, uint32_t tensor) {
    return trc_role_of(job, tensor) == TRC_ROLE_WEIGHT && trc_meaning_of(job, tensor)->gradient != TRC_NO_ID;
}

static double percent_unmoved(const trc_job *job, trc_operands operands) {
    (void)job;
    double pushed = 0;
    double unmoved = 0;
    for (size_t at = 0, count = operands.companion != NULL ? trc_value_count(operands.now) : 0; at < count;
         at++) {
        const bool is_pushed = trc_value_at(operands.companion, at) != 0;
        pushed += is_pushed;
        unmoved += is_pushed && trc_value_at(operands.now, at) == trc_value_at(operands.before, at);
    }
    return 100 * unmoved / pushed;
}

/* A recorded ratio tells only whether none moved. */
static double percent_by_ratio(const trc_figures *figures) {
    return 100 * (figures->of[TRC_STAT_MEAN] == 0);
}

static trc_status need_from_ratios(trc_job *job, trc_scope of_ratio, trc_scope of_gradient,
                                   trc_curve *curve) {
    trc_bounds ratios;
    trc_bounds gradients;
    TRC_TRY(trc_need_bounds(job, of_ratio, &ratios));
    TRC_TRY(trc_need_bounds(job, of_gradient, &gradients));
    trc_note(job, "With statistics alone, it sees only weights of which no element moves. Store values at "
                  "neighbouring steps for more.");
    return ratios.low.of[TRC_STAT_MEAN] == 0 && gradients.high.of[TRC_STAT_L2] > 0
               ? trc_need_curve(job, of_ratio, percent_by_ratio, curve)
               : TRC_OK;
}

static trc_status examine(trc_job *job) {
    const uint32_t weight = job->scope.tensor;
    const trc_value *type = NULL;
    TRC_TRY(trc_need_type(job, job->scope, &type));
    if (!type->has_dtype || !trc_dtype_is_narrow_float(type->dtype))
        return trc_abstain(job, "It is for weights in float16 or bfloat16, and the trial has none.");
    trc_scope of_gradient = job->scope;
    trc_scope of_ratio = job->scope;
    of_gradient.tensor = trc_meaning_of(job, weight)->gradient;
    of_ratio.tensor = trc_meaning_of(job, weight)->update_ratio;
    trc_curve curve;
    TRC_TRY(trc_need_value_curve(job, job->scope,
                                 (trc_value_recipe){percent_unmoved, 1, true, of_gradient.tensor}, &curve));
    if (curve.count == 0 && (of_ratio.tensor == TRC_NO_ID || of_gradient.tensor == TRC_NO_ID))
        return trc_skip(job);
    if (curve.count == 0)
        TRC_TRY(need_from_ratios(job, of_ratio, of_gradient, &curve));
    const double threshold = trc_number(job, "threshold");
    const trc_curve streak = trc_find_streak(job, curve, -HUGE_VAL, threshold);
    const double typical = trc_median(job, streak);
    if (streak.count > 0)
        trc_fire(job, TRC_FINDING(weight, streak.parts[0], typical, threshold),
                 "%s%% of %s keeps the same %s bits in spite of its gradient, %s.", trc_shown(typical).text,
                 trc_name(job, weight), trc_dtype_name(type->dtype), trc_during(job, streak).text);
    return TRC_OK;
}

const trc_rule trc_rule_lost_update = {
    .name = "LostUpdate",
    .summary = "most of a half-precision weight keeps the same bits after updates",
    .why = "An update that is smaller than the weight's precision is rounded away.",
    .condition =
        "More than `threshold` percent of the elements that have a gradient stay unchanged for `patience` "
        "steps. Without stored values, the rule notices only a weight in which no element changes.",
    .needs = "Pass the optimizer to watch, or store the weights and their gradients at neighbouring steps.",
    .advice = "The updates are under the format's precision. Keep the weights in float32 under autocast, or "
              "use an optimizer with stochastic rounding or a float32 copy.",
    .parameters = (const trc_parameter[]){{"threshold", TRC_NUMBER, 90,
                                           "The greatest percentage of unchanged elements", NULL},
                                          TRC_PATIENCE,
                                          {0}},
    .suits = suits,
    .is_by_tensor = true,
    .reads_values = true,
    .examine = examine,
};
