#include "check/analysis/curve.h"

static bool suits(const trc_job *job, uint32_t tensor) {
    return trc_role_of(job, tensor) == TRC_ROLE_WEIGHT;
}

static double variance(const trc_figures *figures) {
    return figures->of[TRC_STAT_STD] * figures->of[TRC_STAT_STD];
}

static trc_status examine(trc_job *job) {
    const double low = trc_number(job, "min_threshold");
    const double high = trc_number(job, "max_threshold");
    if (isnan(low) && isnan(high))
        return trc_abstain(job, "It has no band. Give it min_threshold, max_threshold or both.");
    trc_bounds bounds;
    TRC_TRY(trc_need_bounds_of(job, job->scope, 1U << TRC_STAT_STD, &bounds));
    if (isnan(variance(&bounds.low)))
        return trc_skip(job);
    if (!(variance(&bounds.low) < low || variance(&bounds.high) > high))
        return TRC_OK;
    trc_curve curve;
    TRC_TRY(trc_need_curve(job, job->scope, variance, &curve));
    for (size_t at = 0; at < curve.count; at++) {
        const double found = curve.values[at];
        if (found < low || found > high) {
            trc_fire(job, TRC_FINDING(job->scope.tensor, curve.parts[at], found, found < low ? low : high),
                     "%s has a variance of %s at %s, %s %s.", trc_name(job, job->scope.tensor),
                     trc_shown(found).text, trc_when(job, curve.parts[at]).text,
                     found < low ? "under" : "over", trc_shown(found < low ? low : high).text);
            break;
        }
    }
    return TRC_OK;
}

const trc_rule trc_rule_tensor_variance = {
    .name = "TensorVariance",
    .trouble = "had a variance out of range",
    .summary = "a weight's variance leaves the range that you give",
    .why = "It catches weights that collapse or grow without bound.",
    .condition = "The variance is under `min_threshold` or over `max_threshold` at any step. You must set at "
                 "least one of them.",
    .needs = "Record the tensors' values or statistics, or their std or variance.",
    .advice = "Check that layer's initialisation, its weight decay and the learning rate.",
    .occasion = TRC_ON_REQUEST,
    .parameters =
        (const trc_parameter[]){{"min_threshold", TRC_NUMBER, TRC_UNSET, "The least variance", NULL},
                                {"max_threshold", TRC_NUMBER, TRC_UNSET, "The greatest variance", NULL},
                                {0}},
    .suits = suits,
    .is_by_tensor = true,
    .examine = examine,
};
