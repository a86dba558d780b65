#include "checks/fault.h"

static bool is_earlier(const trc_job *job, const trc_fault *a, const trc_fault *b) {
    if (b->part == NULL || a->part->step.global != b->part->step.global)
        return b->part == NULL || a->part->step.global < b->part->step.global;
    /* One worker's forward pass reaches the others' gradients through their average. */
    const trc_suspect *ours = &a->suspects[a->origin];
    const trc_suspect *theirs = &b->suspects[b->origin];
    if (trc_role_is_backward(ours->role) != trc_role_is_backward(theirs->role))
        return trc_role_is_backward(theirs->role);
    const uint32_t *ranks = job->trial->catalog.worker_ranks.items;
    return ours->order != theirs->order ? ours->order < theirs->order
                                        : ranks[a->part->worker] < ranks[b->part->worker];
}

static trc_status examine(trc_job *job) {
    if (job->scope.worker == TRC_NO_ID)
        return trc_skip(job);
    trc_scope scope = job->scope;
    scope.mode = trc_is_given(job, "mode") ? scope.mode : TRC_GLOBAL;
    if (job->trial->format == TRC_TFDBG)
        return trc_tell_of_faulty_op(job, scope);
    trc_fault first = {0};
    size_t faulty_workers = 0;
    for (scope.worker = 0; scope.worker < job->trial->catalog.workers.texts.count; scope.worker++) {
        trc_fault fault = {0};
        if (scope.worker == job->scope.worker || !trc_is_given(job, "worker"))
            TRC_GATHER(trc_find_fault(job, scope, &fault));
        faulty_workers += fault.part != NULL;
        first = fault.part != NULL && is_earlier(job, &fault, &first) ? fault : first;
    }
    TRC_TRY(trc_job_wait(job));
    if (first.part == NULL)
        return TRC_OK;
    TRC_TRY(trc_tell_of_fault(job, &first));
    if (faulty_workers > 1)
        trc_note(job, "It is also in %s, at that step or later.",
                 trc_counted(faulty_workers - 1, "other worker").text);
    if (!job->trial->catalog.is_of_log)
        job->check->last_sound_step = first.part->step.global - 1;
    return TRC_OK;
}

const trc_rule trc_rule_first_non_finite = {
    .name = "FirstNonFinite",
    .summary = "a NaN or an infinity reaches a loss, a gradient, a weight or the model's output",
    .needs = "Record any tensors, as with watch.",
    .is_fact = true,
    .examine = examine,
};
