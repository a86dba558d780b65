#include "check/analysis/backward_path.h"
#include "check/non_finite/fault.h"

static bool suits(const trc_job *job, uint32_t tensor) {
    return trc_role_of(job, tensor) == TRC_ROLE_GRADIENT;
}

static bool was_skipped(const trc_history *skips, const trc_step_part *part) {
    const size_t row = skips != NULL ? trc_history_row(skips, part->step.global) : SIZE_MAX;
    return row != SIZE_MAX && trc_figure_at(skips, TRC_STAT_MEAN, row) > 0;
}

static double is_non_finite(const trc_figures *figures) {
    return figures->of[TRC_STAT_FLAGS] > 0 && ((unsigned)figures->of[TRC_STAT_FLAGS] & TRC_NON_FINITE) != 0;
}

static trc_status tell_where_it_began(trc_job *job, uint32_t gradient, const trc_step_part *part) {
    trc_backward_path path;
    TRC_TRY(trc_need_backward_path(job, gradient, part, is_non_finite, &path));
    if (!path.is_known)
        return TRC_OK;
    if (path.end.level == 0)
        trc_detail(job, "The gradient at the layer's output, %s, is finite.", path.end.output);
    else if (path.start.level > 0)
        trc_detail(
            job, "The gradient is already not finite at %s, the first output that the backward pass came to.",
            path.start.output);
    else
        trc_detail(job, "In the backward pass, the gradient is finite at %s, and then not at %s.",
                   path.before.output, path.after.output);
    return TRC_OK;
}

static trc_status examine_worker(trc_job *job, trc_scope scope, unsigned sought) {
    trc_bounds bounds;
    TRC_TRY(trc_need_bounds_of(job, scope, 0, &bounds));
    const unsigned held = bounds.high.of[TRC_STAT_FLAGS] > 0 ? (unsigned)bounds.high.of[TRC_STAT_FLAGS] : 0;
    if ((held & sought) == 0 && (held & TRC_ROW_HAS_NAN_OR_INF) != 0)
        return trc_abstain(
            job, "The dump does not tell NaN from infinity. Record with tensor_debug_mode=\"FULL_HEALTH\".");
    if ((held & sought) == 0)
        return TRC_OK;
    const uint32_t tensor = scope.tensor;
    const trc_history *history = NULL;
    const trc_history *skips = NULL;
    TRC_TRY(trc_need_history(job, scope, &history));
    scope.tensor = trc_first_with_role(job, TRC_ROLE_SKIPPED);
    if (scope.tensor != TRC_NO_ID && trc_role_is_backward(trc_role_of(job, tensor)))
        TRC_TRY(trc_need_history(job, scope, &skips));
    for (size_t row = 0; row < history->series.row_count; row++) {
        const trc_step_part *part = trc_part_at(history, row);
        if ((trc_flags_at(history, row) & sought) == 0 || was_skipped(skips, part))
            continue;
        trc_finding finding = TRC_FINDING(tensor, part, TRC_UNSET, TRC_UNSET);
        finding.order = trc_order_at(history, row);
        trc_fire(job, finding, "%s holds %s at %s.", trc_name(job, tensor),
                 trc_non_finite_kinds(trc_flags_at(history, row)).text, trc_when(job, part).text);
        return tell_where_it_began(job, tensor, part);
    }
    return TRC_OK;
}

static trc_status examine(trc_job *job) {
    trc_scope scope = job->scope;
    scope.mode = trc_is_given(job, "mode") ? scope.mode : TRC_GLOBAL;
    for (scope.worker = 0; scope.worker < job->trial->catalog.workers.texts.count; scope.worker++)
        if (scope.worker == job->scope.worker || !trc_is_given(job, "worker"))
            TRC_GATHER(examine_worker(job, scope,
                                      trc_number(job, "only_nan") != 0 ? TRC_ROW_HAS_NAN : TRC_NON_FINITE));
    return trc_job_wait(job);
}

const trc_rule trc_rule_exploding_tensor = {
    .name = "ExplodingTensor",
    .trouble = "had a gradient that was not finite",
    .summary = "a gradient holds a NaN or an infinity, at a step that no loss scaler skipped",
    .why = "An update with such a gradient ruins the weight.",
    .condition =
        "The rule reports each gradient's first non-finite step, in all modes and on all workers. If the "
        "gradients at the layers' outputs were recorded, it tells where they stop being finite.",
    .needs = "Record the gradients.",
    .advice = "FirstNonFinite tells where it began.",
    .is_fact = true,
    .occasion = TRC_ON_REQUEST,
    .parameters = (const trc_parameter[]){{"only_nan", TRC_FLAG, 0, "Ignore infinities", NULL}, {0}},
    .suits = suits,
    .is_by_tensor = true,
    .examine = examine,
};
