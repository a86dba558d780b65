#include "check/analysis/unfreezing.h"

#include <stdlib.h>

enum { NEARBY_POINTS = 16, LEAST_POINTS_OF_A_LEVEL = 3 };

/* It was absent at most of the points before, and stays. A seldom chosen expert's gradient does not. */
static trc_status is_newcomer(trc_job *job, trc_scope scope, trc_curve before, trc_curve after,
                              bool *is_new) {
    const int64_t step = after.parts[0]->step.global;
    scope.first_step = before.parts[0]->step.global;
    scope.last_step = after.parts[after.count > 1]->step.global;
    trc_ids parts = {0};
    const trc_status status = trc_scope_parts(&job->trial->catalog, scope, &parts);
    size_t earlier = 0;
    for (size_t i = 0; i < parts.count; i++)
        earlier += job->trial->catalog.parts.items[parts.items[i]].step.global < step;
    *is_new = 2 * earlier < before.count && parts.count - earlier >= (after.count > 1 ? 2U : 1U);
    free(parts.items);
    return status;
}

/* Where each gradient was recorded: those that were there before must not have spiked themselves. */
static trc_status ask_gradients(trc_job *job, trc_scope scope, trc_curve before, trc_curve after,
                                double threshold, bool *is_unfreezing) {
    size_t count = 0;
    double squares = 0;
    scope.first_step = scope.last_step = after.parts[0]->step.global;
    for (scope.tensor = 0; scope.tensor < trc_tensor_count(job); scope.tensor++) {
        bool is_new = false;
        const trc_history *history = NULL;
        if (trc_role_of(job, scope.tensor) == TRC_ROLE_GRADIENT)
            TRC_TRY(is_newcomer(job, scope, before, after, &is_new));
        if (is_new)
            TRC_GATHER(trc_need_history(job, scope, &history));
        if (history != NULL && history->series.row_count > 0) {
            squares += pow(fmax(trc_figure_at(history, TRC_STAT_L2, 0), 0), 2);
            count++;
        }
    }
    TRC_TRY(trc_job_wait(job));
    const double total = exp(2 * after.values[0]);
    /* Statistics keep seven digits, so the difference is no surer than that. */
    *is_unfreezing = count > 0 && total * (1 - 1e-6) - squares <= exp(2 * threshold);
    if (*is_unfreezing)
        trc_note(job, "The gradients' norm steps up at %s, where %s begin.",
                 trc_when(job, after.parts[0]).text, trc_counted(count, "more gradient").text);
    return TRC_OK;
}

/* As Lightning logs a rate for each new group of parameters, and a norm for each new gradient. */
static bool has_new_rate_or_norm(const trc_job *job, trc_curve before, trc_curve after) {
    for (uint32_t tensor = 0; tensor < trc_tensor_count(job); tensor++) {
        const int64_t first = job->trial->catalog.tensors.items[tensor].first_step;
        if (first > before.parts[before.count - 1]->step.global && first <= after.parts[0]->step.global &&
            (trc_role_of(job, tensor) == TRC_ROLE_LEARNING_RATE ||
             trc_has_trait(job, tensor, TRC_ABOUT_GRADIENTS)))
            return true;
    }
    return false;
}

/* Whether a logged count, such as "trainable_params", grows there. */
static trc_status need_more_trainable(trc_job *job, trc_curve before, trc_curve after, bool *has_grown) {
    for (uint32_t tensor = 0; tensor < trc_tensor_count(job) && !*has_grown; tensor++) {
        if (!trc_has_trait(job, tensor, TRC_TRAINABLE_COUNT))
            continue;
        trc_curve count;
        TRC_TRY(trc_need_curve(job, trc_scope_of(job, tensor), trc_mean, &count));
        size_t at = 0;
        TRC_SEEK(at, count.count, count.parts[at]->step.global <= after.parts[0]->step.global);
        *has_grown = at > 1 && count.values[at - 1] > count.values[at - 2] &&
                     count.parts[at - 1]->step.global >= before.parts[before.count - 1]->step.global;
    }
    return TRC_OK;
}

/* False if there is no loss to tell by. */
static trc_status need_loss_unharmed(trc_job *job, trc_curve before, trc_curve after, bool *is_unharmed) {
    if (job->check->lead_loss == TRC_NO_ID)
        return TRC_OK;
    trc_curve loss;
    TRC_TRY(trc_need_curve(job, trc_scope_of(job, job->check->lead_loss), trc_mean, &loss));
    size_t at = 0;
    TRC_SEEK(at, loss.count, loss.parts[at]->step.global < after.parts[0]->step.global);
    const size_t count = at < before.count ? at : before.count;
    const trc_curve earlier = trc_curve_slice(loss, at - count, count);
    const double usual = trc_median(job, earlier);
    *is_unharmed = trc_median(job, trc_curve_slice(loss, at, after.count)) <=
                   usual + fmax(0.1 * fabs(usual), 3 * trc_median_error(job, earlier));
    return TRC_OK;
}

/* Where only the norm was recorded: it must move to a new level, and do no harm. Layers that were never
 * tuned overshoot that level at first. */
static trc_status ask_norm(trc_job *job, trc_curve before, trc_curve after, const trc_spike *spike,
                           bool *is_unfreezing) {
    const double level = trc_median(job, trc_curve_slice(after, 0, NEARBY_POINTS / 2));
    const bool stays =
        after.count >= LEAST_POINTS_OF_A_LEVEL && spike->recovery >= spike->first + after.count;
    if (after.values[0] > level + log(stays ? 10 : 3) || level > spike->median + log(100))
        return TRC_OK;
    *is_unfreezing = has_new_rate_or_norm(job, before, after);
    TRC_TRY(need_more_trainable(job, before, after, is_unfreezing));
    if (!*is_unfreezing && stays)
        TRC_TRY(need_loss_unharmed(job, before, after, is_unfreezing));
    if (*is_unfreezing)
        trc_note(job, "The gradients' norm steps up from %s to %s at %s, as when layers are unfrozen.",
                 trc_shown(exp(spike->median)).text, trc_shown(exp(level)).text,
                 trc_when(job, after.parts[0]).text);
    return TRC_OK;
}

trc_status trc_need_unfreezing(trc_job *job, trc_scope scope, trc_curve norms, const trc_spike *spike,
                               bool *is_unfreezing) {
    const size_t count = spike->first < NEARBY_POINTS ? spike->first : NEARBY_POINTS;
    const trc_curve before = trc_curve_slice(norms, spike->first - count, count);
    const trc_curve after = trc_curve_slice(norms, spike->first, NEARBY_POINTS);
    const bool has_gradients = trc_first_with_role(job, TRC_ROLE_GRADIENT) != TRC_NO_ID;
    *is_unfreezing = false;
    if (has_gradients)
        TRC_TRY(ask_gradients(job, scope, before, after, spike->threshold, is_unfreezing));
    /* Gradients that no hook took are seldom of every step. */
    if (*is_unfreezing || (has_gradients && job->trial->traits->observes_passes))
        return TRC_OK;
    return ask_norm(job, before, after, spike, is_unfreezing);
}
