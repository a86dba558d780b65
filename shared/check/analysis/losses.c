#include "check/analysis/losses.h"

#include "base/text.h"

#include <stdlib.h>

enum { CONVERGENCE_WINDOW = 8 };

bool trc_is_judged_loss(const trc_job *job, uint32_t tensor) {
    const trc_check *check = job->check;
    const trc_loss_kind kind = trc_meaning_of(job, tensor)->loss_kind;
    if (check->lead_loss == TRC_NO_ID || kind != check->judged_kind ||
        (check->meanings.is_nonstationary && !(job->is_requested && kind == TRC_TOTAL_LOSS)))
        return false;
    /* An error such as "rmse" only stands in where there is no loss. */
    return tensor == check->lead_loss ||
           (!trc_has_trait(job, tensor, TRC_OF_GRAPH) &&
            (kind == TRC_TOTAL_LOSS ? !check->meanings.has_running_means
                                    : trc_role_of(job, tensor) == trc_role_of(job, check->lead_loss)));
}

bool trc_is_unsteady_loss(const trc_job *job, uint32_t tensor) {
    const trc_check *check = job->check;
    const trc_loss_kind kind = trc_meaning_of(job, tensor)->loss_kind;
    if (check->meanings.is_nonstationary)
        return kind == TRC_TOTAL_LOSS || kind == TRC_PARTIAL_LOSS || kind == TRC_PENALTY;
    return kind == TRC_PENALTY && check->judged_kind != TRC_TOTAL_LOSS;
}

bool trc_is_main_loss(const trc_job *job, uint32_t tensor) {
    const trc_check *check = job->check;
    return tensor == check->main_loss ||
           (tensor == check->lead_loss && check->judged_kind == TRC_TOTAL_LOSS && job->is_requested);
}

/* Some scripts log a zero before they have a loss, and Lightning's hp_metric has made -1 a custom too. */
static trc_curve without_placeholder(trc_curve loss) {
    const bool has_one = loss.count > 1 && ((loss.values[0] == 0 && loss.values[1] != 0) ||
                                            (loss.values[0] == -1 && loss.values[1] > 0));
    return has_one ? trc_curve_slice(loss, 1, loss.count) : loss;
}

trc_status trc_need_loss(trc_job *job, uint32_t tensor, trc_curve *loss) {
    const trc_catalog *catalog = &job->trial->catalog;
    uint32_t validation = TRC_NO_ID;
    if (trc_meaning_of(job, tensor)->loss_kind == TRC_VALIDATION_LOSS &&
        job->trial->traits->evaluates_by_batch && !job->is_chosen && !trc_is_given(job, "mode") &&
        trc_is_only_evaluated(catalog, tensor))
        return trc_need_evaluations(job, tensor, &validation, loss);
    TRC_TRY(trc_need_curve(job, trc_scope_of(job, tensor), trc_mean, loss));
    *loss = without_placeholder(*loss);
    return TRC_OK;
}

static uint32_t find_validation_loss(const trc_job *job, uint32_t training) {
    trc_nearest nearest = {.wanted = trc_name(job, training)};
    for (uint32_t tensor = 0; tensor < trc_tensor_count(job); tensor++)
        if (trc_role_of(job, tensor) == TRC_ROLE_LOSS && !trc_is_logged_once(&job->trial->catalog, tensor) &&
            (trc_meaning_of(job, tensor)->loss_kind == TRC_VALIDATION_LOSS ||
             trc_has_trait(job, tensor, TRC_OF_EVALUATION)))
            trc_nearest_consider(&nearest, trc_name(job, tensor));
    return nearest.found != NULL ? trc_names_find(&job->trial->catalog.tensor_names, nearest.found)
                                 : TRC_NO_ID;
}

/* Neighbours by the global count, as an evaluation's batches are, have as many EVAL steps as steps between
 * them. */
static bool are_of_one_evaluation(const trc_step_part *earlier, const trc_step_part *later) {
    return later->step.global - earlier->step.global == later->step.in_mode - earlier->step.in_mode;
}

static double time_of(const trc_job *job, uint32_t tensor, const trc_step_part *part) {
    const trc_sample sample = trc_catalog_sample(&job->trial->catalog, tensor, part);
    return trc_sample_wall_time(&job->trial->catalog, &sample);
}

/* A trainer may end by loading its best checkpoint, and log that one's loss at a step that it had passed. */
static size_t count_afterthoughts(const trc_job *job, uint32_t training, uint32_t validation,
                                  trc_curve evaluations) {
    const trc_point_track *trained = trc_catalog_any_point_track(&job->trial->catalog, training);
    if (trained == NULL || trained->points.count == 0 || evaluations.count == 0)
        return 0;
    size_t furthest = 0;
    for (size_t at = 1; at < evaluations.count; at++)
        furthest =
            evaluations.parts[at]->step.global > evaluations.parts[furthest]->step.global ? at : furthest;
    const double end = trained->points.items[trained->points.count - 1].wall_time;
    size_t kept = evaluations.count;
    while (furthest > 0 && kept > furthest + 1 && time_of(job, validation, evaluations.parts[kept - 1]) > end)
        kept--;
    return evaluations.count - kept;
}

trc_status trc_need_evaluations(trc_job *job, uint32_t tensor, uint32_t *validation, trc_curve *evaluations) {
    trc_scope scope = trc_scope_of(job, tensor);
    scope.mode = TRC_EVAL;
    trc_curve batches;
    TRC_TRY(trc_need_curve(job, scope, trc_mean, &batches));
    *validation = batches.count > 0 ? tensor : find_validation_loss(job, tensor);
    if (*validation != tensor && *validation != TRC_NO_ID) {
        scope = trc_scope_of(job, *validation);
        scope.mode = TRC_GLOBAL;
        TRC_TRY(trc_need_curve(job, scope, trc_mean, &batches));
    }
    if (!job->trial->traits->evaluates_by_batch)
        batches = without_placeholder(batches);
    batches.count -= count_afterthoughts(job, tensor, *validation, batches);
    TRC_TRY(trc_curve_new(job, batches.count, evaluations));
    const trc_catalog *catalog = &job->trial->catalog;
    for (size_t first = 0, end = 0; first < batches.count; first = end) {
        double sum = batches.values[end++];
        while (job->trial->traits->evaluates_by_batch && end < batches.count &&
               batches.parts[end]->step.mode == TRC_EVAL &&
               are_of_one_evaluation(batches.parts[end - 1], batches.parts[end]))
            sum += batches.values[end++];
        const bool may_go_on =
            !job->trial->ended && job->trial->traits->evaluates_by_batch &&
            batches.parts[end - 1]->step.mode == TRC_EVAL &&
            batches.parts[end - 1]->step.global == catalog->parts.items[catalog->parts.count - 1].step.global;
        if (!may_go_on)
            trc_curve_add(evaluations, batches.parts[end - 1], sum / (double)(end - first));
    }
    return TRC_OK;
}

trc_status trc_end_at_convergence(trc_job *job, trc_scope *scope) {
    if (job->is_chosen || job->check->main_loss == TRC_NO_ID)
        return TRC_OK;
    trc_curve loss;
    TRC_TRY(trc_need_curve(job, trc_scope_of(job, job->check->main_loss), trc_mean, &loss));
    const double goal = loss.count > 0 ? loss.values[0] / 100 : 0;
    for (size_t at = 0, below = 0; goal > 0 && at < loss.count; at++) {
        below = loss.values[at] >= 0 && loss.values[at] < goal ? below + 1 : 0;
        if (below == CONVERGENCE_WINDOW || (below > 1 && at + 1 == loss.count)) {
            const int64_t step = loss.parts[at + 1 - below]->step.global;
            scope->last_step = step < scope->last_step ? step : scope->last_step;
            break;
        }
    }
    return TRC_OK;
}
