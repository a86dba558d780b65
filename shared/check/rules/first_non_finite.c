#include "check/non_finite/fault.h"

/* Besides the fatal one. Each costs a few reads, so many workers get fewer each. */
enum { MOST_EVENTS = 20, MOST_EVENTS_OF_ALL_WORKERS = 80 };

static bool is_backward(const trc_fault *fault) {
    return trc_role_is_backward(fault->suspects[fault->origin].role);
}

static bool is_earlier(const trc_job *job, const trc_fault *a, const trc_fault *b) {
    if (a->part->step.global != b->part->step.global)
        return a->part->step.global < b->part->step.global;
    /* One worker's forward pass reaches the others' gradients through their average. */
    if (is_backward(a) != is_backward(b))
        return is_backward(b);
    const size_t ours = a->suspects[a->origin].order;
    const size_t theirs = b->suspects[b->origin].order;
    const uint32_t *ranks = job->trial->catalog.worker_ranks.items;
    return ours != theirs ? ours < theirs : ranks[a->part->worker] < ranks[b->part->worker];
}

static int gravity_of(const trc_fault *fault) {
    return fault->aftermath == TRC_FATAL ? 2 : fault->spoiled_weights;
}

static bool comes_first(const trc_job *job, const trc_fault *a, const trc_fault *b) {
    if (gravity_of(a) != gravity_of(b))
        return gravity_of(a) > gravity_of(b);
    /* Without common steps, they come by the clock already. */
    return job->trial->traits->has_common_steps && is_earlier(job, a, b);
}

/* Whether it is only what another worker saw of an event that comes first. */
static bool is_echo(const trc_fault *fault, const trc_fault *first) {
    if (fault->part->worker == first->part->worker)
        return false;
    if (first->aftermath == TRC_FATAL)
        return fault->aftermath == TRC_FATAL || fault->part->step.global > first->part->step.global;
    return fault->part->step.global == first->part->step.global &&
           (is_backward(fault) || fault->tensors[fault->origin] == first->tensors[first->origin]);
}

/* The gravest first, and then by step. */
typedef struct {
    trc_fault *items;
    size_t count;
    bool has_more;
} events;

static void insert(const trc_job *job, events *all, const trc_fault *fault) {
    size_t at = all->count++;
    for (; at > 0 && comes_first(job, fault, &all->items[at - 1]); at--)
        all->items[at] = all->items[at - 1];
    all->items[at] = *fault;
}

static trc_status gather_events(trc_job *job, trc_scope scope, events *all) {
    const size_t workers = job->trial->catalog.workers.texts.count;
    const size_t share = trc_is_given(job, "worker") ? MOST_EVENTS : MOST_EVENTS_OF_ALL_WORKERS / workers + 2;
    const size_t most = share < MOST_EVENTS ? share : MOST_EVENTS;
    trc_fault *room = trc_job_allocate(job, most, sizeof(trc_fault));
    *all = (events){trc_job_allocate(job, workers * (most + 1), sizeof(trc_fault)), 0, false};
    if (room == NULL || all->items == NULL)
        return TRC_NO_MEMORY;
    for (scope.worker = 0; scope.worker < workers; scope.worker++) {
        trc_faults found = {.others = room, .most = most};
        if (scope.worker == job->scope.worker || !trc_is_given(job, "worker"))
            TRC_GATHER(job->trial->traits->has_common_steps ? trc_find_faults_by_step(job, scope, &found)
                                                            : trc_find_faults_by_clock(job, scope, &found));
        if (found.fatal.part != NULL)
            insert(job, all, &found.fatal);
        for (size_t i = 0; i < found.count; i++)
            insert(job, all, &found.others[i]);
        all->has_more |= found.has_more;
    }
    return trc_job_wait(job);
}

/* Gives the number of other workers that had the first event too. */
static size_t remove_echoes(events *all) {
    size_t kept = 0;
    size_t sharers = 0;
    for (size_t i = 0; i < all->count; i++) {
        const trc_fault *fault = &all->items[i];
        size_t first = 0;
        while (first < kept && !is_echo(fault, &all->items[first]))
            first++;
        sharers += first == 0 && kept > 0 &&
                   (fault->aftermath == TRC_FATAL) == (all->items[0].aftermath == TRC_FATAL);
        if (first == kept)
            all->items[kept++] = *fault;
    }
    all->has_more |= kept > MOST_EVENTS + 1;
    all->count = kept < MOST_EVENTS + 1 ? kept : MOST_EVENTS + 1;
    return sharers;
}

static const trc_step_part *end_of_previous_event(const events *all) {
    const trc_step_part *start = all->items[0].part;
    const trc_step_part *end = NULL;
    for (const trc_fault *each = all->items + 1; each < all->items + all->count; each++)
        if (each->part->worker == start->worker && each->part->step.mode == start->step.mode &&
            each->aftermath != TRC_BATCH_DROPPED && each->last < start && (end == NULL || each->last > end))
            end = each->last;
    return end;
}

static trc_status examine(trc_job *job) {
    if (job->scope.worker == TRC_NO_ID)
        return trc_skip(job);
    trc_scope scope = job->scope;
    scope.mode = trc_is_given(job, "mode") ? scope.mode : TRC_GLOBAL;
    if (job->trial->traits->traces_ops)
        return trc_tell_of_faulty_op(job, scope);
    events all;
    TRC_TRY(gather_events(job, scope, &all));
    if (all.count == 0)
        return trc_tell_of_spoiled_state(job, scope, NULL, 1);
    const size_t sharers = remove_echoes(&all);
    const trc_fault *gravest = &all.items[0];
    TRC_TRY(trc_tell_of_fault(job, gravest, end_of_previous_event(&all)));
    for (size_t i = 1; i < all.count; i++)
        trc_tell_of_lesser_fault(job, &all.items[i], i + 1);
    TRC_TRY(trc_tell_of_spoiled_state(job, scope, gravest->aftermath == TRC_FATAL ? gravest->part : NULL,
                                      all.count + 1));
    if (sharers > 0)
        trc_note(job, "It is also in %s, at that step or later.", trc_counted(sharers, "other worker").text);
    if (all.has_more)
        trc_note(job, "There were more separate events than are listed, none of them fatal. Set start_step "
                      "to see later ones.");
    if (gravest->aftermath == TRC_FATAL && job->trial->traits->has_common_steps)
        job->check->last_sound_step = gravest->part->step.global - 1;
    return TRC_OK;
}

const trc_rule trc_rule_first_non_finite = {
    .name = "FirstNonFinite",
    .summary = "a NaN or an infinity reaches a loss, a gradient, a weight or the model's output",
    .why = "One NaN spreads to every weight within a step or two. Only the first tensor that held it points "
           "at the cause.",
    .condition =
        "The rule searches all modes and workers, and fires in any of these cases:\n"
        "- A loss or a gradient holds a NaN or an infinity. Steps that a loss scaler skipped do not count. "
        "If no scaler was recorded, a gradient counts only when the weights then turn non-finite, or the run "
        "ends there.\n"
        "- A weight, the model's output or a tensor of unknown role holds a NaN or +inf. So a mask's -inf "
        "does not count. Nor does a NaN in a metric, or one that the model treats as a missing value.\n"
        "- A buffer holds a NaN, or optimizer state holds a NaN or an infinity. This gets a finding of its "
        "own.",
    .needs = "Record any tensors, as with watch.",
    .advice = "Look at the operation that made the first such tensor, and at the range of its inputs.",
    .is_fact = true,
    .examine = examine,
};
