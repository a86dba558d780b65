#include "check/analysis/losses.h"

static bool suits(const trc_job *job, uint32_t tensor) {
    return trc_role_of(job, tensor) == TRC_ROLE_GRADIENT && !trc_has_trait(job, tensor, TRC_OF_BIAS);
}

static double percent_of_zeros(const trc_figures *figures) {
    const double *of = figures->of;
    if (!isnan(of[TRC_STAT_ZEROS]))
        return 100 * of[TRC_STAT_ZEROS] / of[TRC_STAT_COUNT];
    const double size =
        fmax(fmax(of[TRC_STAT_L1], of[TRC_STAT_L2]), fabs(of[TRC_STAT_MIN]) + fabs(of[TRC_STAT_MAX]));
    return isnan(size) ? size : 100 * (size == 0); /* reductions tell only whether all are */
}

static trc_status examine(trc_job *job) {
    const double threshold = trc_number(job, "threshold");
    trc_scope scope = job->scope;
    trc_bounds bounds;
    TRC_TRY(trc_need_bounds(job, scope, &bounds));
    const double most = 100 * bounds.high.of[TRC_STAT_ZEROS] / bounds.low.of[TRC_STAT_COUNT];
    if (most < threshold)
        return TRC_OK;
    trc_curve curve;
    TRC_TRY(trc_end_at_convergence(job, &scope));
    TRC_TRY(trc_need_curve(job, scope, percent_of_zeros, &curve));
    if (curve.count == 0 || (isnan(most) && threshold < 100))
        return trc_skip(job);
    const trc_curve streak = trc_find_streak(job, curve, -HUGE_VAL, nextafter(threshold, -HUGE_VAL));
    const double typical = trc_median(job, streak);
    if (streak.count > 0)
        trc_fire(job, TRC_FINDING(scope.tensor, streak.parts[0], typical, threshold), "%s is %s%% zeros %s.",
                 trc_name(job, scope.tensor), trc_shown(typical).text, trc_during(job, streak).text);
    return TRC_OK;
}

const trc_rule trc_rule_all_zero = {
    .name = "AllZero",
    .trouble = "had a gradient of all zeros",
    .summary = "a weight's gradient stays all zeros",
    .why = "No learning signal reaches that layer.",
    .condition =
        "At least `threshold` percent of the gradient is zero for `patience` steps. Biases are ignored.",
    .needs = "Record the gradients' values or statistics.",
    .advice = "Look on its way to the loss for a layer of dead units, weights that all start at zero, a mask "
              "of zeros, or rounding such as argmax.",
    .parameters = (const trc_parameter[]){{"threshold", TRC_NUMBER, 100, "The percentage of zeros", NULL},
                                          TRC_PATIENCE,
                                          {0}},
    .suits = suits,
    .is_by_tensor = true,
    .examine = examine,
};
