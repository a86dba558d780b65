#include "checks/losses.h"

#include "base/text.h"

enum { CONVERGENCE_WINDOW = 8 };

static bool is_named_as_total(const char *name) {
    static const char *const totals[] = {"loss",          "loss:0",          "total_loss",
                                         "train_loss",    "training_loss",   "train/loss",
                                         "loss/train",    "loss/total",      "train/total_loss",
                                         "epoch_loss",    "train_loss_step", "train/loss_step",
                                         "training/loss", "loss/training"};
    const char *rest = trc_text_after(name, "scalar/");
    for (size_t i = 0; i < TRC_COUNT_OF(totals); i++)
        if (trc_text_is_alike(rest != NULL ? rest : name, totals[i]))
            return true;
    return false;
}

/* In reinforcement learning and in a GAN, no loss need fall or be calm. */
static bool is_log_of_game(const trc_trial *trial, const trc_role *roles) {
    static const char *const anywhere[] = {"reward", "rollout", "policy", "episodic", "actor", "critic"};
    static const char *const in_loss[] = {"d", "disc", "discriminator", "adv", "gan"};
    for (size_t tensor = 0; trial->catalog.is_of_log && tensor < trial->catalog.tensors.count; tensor++) {
        const char *name = trial->catalog.tensor_names.texts.items[tensor];
        if (trc_text_has_any_word(name, anywhere, TRC_COUNT_OF(anywhere)) ||
            (roles[tensor] == TRC_ROLE_LOSS && trc_text_has_any_word(name, in_loss, TRC_COUNT_OF(in_loss))))
            return true;
    }
    return false;
}

static uint32_t find_main_loss(const trc_trial *trial, const trc_role *roles) {
    /* Keras's "loss" is the mean of the epoch so far. `watch` has each batch's own beside it. */
    const trc_names *names = &trial->catalog.tensor_names;
    const uint32_t of_batch = trc_names_find(names, "batch_loss");
    if (of_batch != TRC_NO_ID && !trial->catalog.is_of_log &&
        trc_names_find(names, "optimizer/lr") != TRC_NO_ID &&
        trc_names_find(&trial->collections.names, "layers") != TRC_NO_ID)
        return of_batch;
    uint32_t found = TRC_NO_ID;
    size_t count = 0;
    for (uint32_t tensor = 0; tensor < trial->catalog.tensors.count; tensor++) {
        const char *name = trial->catalog.tensor_names.texts.items[tensor];
        if (roles[tensor] != TRC_ROLE_LOSS || trc_mode_suggested_by(name) == TRC_EVAL)
            continue;
        if (is_named_as_total(name))
            return tensor;
        found = tensor;
        count++;
    }
    return count == 1 ? found : TRC_NO_ID;
}

void trc_find_losses(trc_check *check) {
    const trc_trial *trial = check->query->trial;
    check->is_game = is_log_of_game(trial, check->roles);
    check->main_loss = check->is_game ? TRC_NO_ID : find_main_loss(trial, check->roles);
}

bool trc_is_watched_loss(const trc_job *job, uint32_t tensor) {
    const char *name = trc_name(job, tensor);
    const bool is_logged = job->trial->catalog.is_of_log && !job->check->is_game &&
                           trc_role_of(job, tensor) == TRC_ROLE_LOSS &&
                           trc_mode_suggested_by(name) != TRC_EVAL;
    return trc_is_main_loss(job, tensor) ||
           (is_logged && (job->check->main_loss == TRC_NO_ID || trc_text_is_alike(name, "batch_loss")));
}

bool trc_is_main_loss(const trc_job *job, uint32_t tensor) {
    return tensor == job->check->main_loss;
}

static uint32_t find_validation_loss(const trc_job *job, uint32_t training) {
    trc_nearest nearest = {.wanted = trc_name(job, training)};
    for (uint32_t tensor = 0; tensor < trc_tensor_count(job); tensor++)
        if (trc_role_of(job, tensor) == TRC_ROLE_LOSS &&
            trc_mode_suggested_by(trc_name(job, tensor)) == TRC_EVAL)
            trc_nearest_consider(&nearest, trc_name(job, tensor));
    return nearest.found != NULL ? trc_named(job, "", nearest.found) : TRC_NO_ID;
}

/* Neighbours by the global count, as an evaluation's batches are, have as many EVAL steps as steps between
 * them. */
static bool are_of_one_evaluation(const trc_part *earlier, const trc_part *later) {
    return later->step.global - earlier->step.global == later->step.in_mode - earlier->step.in_mode;
}

static double time_of(const trc_job *job, uint32_t tensor, const trc_part *part) {
    const trc_sample sample = trc_catalog_sample(&job->trial->catalog, tensor, part);
    return trc_sample_wall_time(&job->trial->catalog, &sample);
}

/* A trainer may end by loading its best checkpoint, and log that one's loss at a step that it had passed. */
static size_t count_afterthoughts(const trc_job *job, uint32_t training, uint32_t validation,
                                  trc_curve evaluations) {
    const trc_log_track *trained = trc_catalog_any_track(&job->trial->catalog, training);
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
    batches.count -= count_afterthoughts(job, tensor, *validation, batches);
    TRC_TRY(trc_curve_new(job, batches.count, evaluations));
    const trc_catalog *catalog = &job->trial->catalog;
    for (size_t first = 0, end = 0; first < batches.count; first = end) {
        double sum = batches.values[end++];
        while (!catalog->is_of_log && end < batches.count && batches.parts[end]->step.mode == TRC_EVAL &&
               are_of_one_evaluation(batches.parts[end - 1], batches.parts[end]))
            sum += batches.values[end++];
        const bool may_go_on =
            !job->trial->ended && !catalog->is_of_log && batches.parts[end - 1]->step.mode == TRC_EVAL &&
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
