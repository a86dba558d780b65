#include "check/non_finite/growth.h"
#include "check/non_finite/spoiled_state.h"
#include "check/non_finite/unlogged_nan.h"

#include <string.h>

/* Besides the fatal one. Each costs a few reads, so many workers get fewer each. */
enum { MOST_EVENTS = 20, MOST_EVENTS_OF_ALL_WORKERS = 80 };

static bool is_backward(const trc_fault *fault) {
    return trc_role_is_backward(fault->suspects[fault->origin].role);
}

/* By a stage of a pipeline, from the stage before. */
static bool is_received(const trc_job *job, uint32_t tensor) {
    return strcmp(job->trial->catalog.tensors.items[tensor].said.op, "receive") == 0;
}

static bool is_pipeline(const trc_job *job) {
    for (uint32_t tensor = 0; tensor < trc_tensor_count(job); tensor++)
        if (is_received(job, tensor))
            return true;
    return false;
}

/* A NaN flows from its stage to the later ones, and then back through their gradients. */
static int64_t place_in_pipeline(const trc_job *job, const trc_fault *fault) {
    const trc_catalog *catalog = &job->trial->catalog;
    if (!is_backward(fault))
        return is_received(job, fault->tensors[fault->origin]);
    return 1 + (int64_t)catalog->workers.texts.count - catalog->worker_ranks.items[fault->part->worker];
}

static bool is_earlier(const trc_job *job, const trc_fault *a, const trc_fault *b) {
    if (a->part->step.global != b->part->step.global)
        return a->part->step.global < b->part->step.global;
    if (place_in_pipeline(job, a) != place_in_pipeline(job, b) && is_pipeline(job))
        return place_in_pipeline(job, a) < place_in_pipeline(job, b);
    if (trc_is_reproduced(a->facts) != trc_is_reproduced(b->facts))
        return trc_is_reproduced(a->facts);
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

static trc_status insert(trc_job *job, events *all, trc_fault *fault) {
    TRC_GATHER(trc_need_facts(job, fault->part, &fault->facts));
    size_t at = all->count++;
    for (; at > 0 && comes_first(job, fault, &all->items[at - 1]); at--)
        all->items[at] = all->items[at - 1];
    all->items[at] = *fault;
    return TRC_OK;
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
            TRC_TRY(insert(job, all, &found.fatal));
        for (size_t i = 0; i < found.count; i++)
            TRC_TRY(insert(job, all, &found.others[i]));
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

/* A diverging run's loss overflows some steps before its gradients do. Those are no recovery, and the ruin
 * that follows is no separate event. */
static trc_status join_divergence(trc_job *job, events *all) {
    trc_fault *const gravest = all->items;
    trc_fault *const end = all->items + all->count;
    trc_fault *onset = gravest;
    while (onset < end && (onset->part->step.mode == TRC_EVAL || (onset->aftermath != TRC_FINITE_GRADIENTS &&
                                                                  onset->aftermath != TRC_FINITE_WEIGHTS)))
        onset++;
    trc_growth growth = {0};
    if (onset < end)
        TRC_TRY(trc_need_growth(job, onset->part, &growth));
    if (growth.level != TRC_DIVERGED)
        return TRC_OK;
    onset->persists = true;
    if (gravest->aftermath != TRC_FATAL)
        return TRC_OK;
    onset->aftermath = TRC_FATAL;
    onset->later_tensors = gravest->later_tensors;
    *gravest = *onset;
    all->count = 1;
    for (const trc_fault *each = gravest + 1; each < end; each++)
        if (each->part->step.global < gravest->part->step.global)
            all->items[all->count++] = *each;
    return TRC_OK;
}

/* A step has one trace. Where a dropped batch and another event share a step, it is of the graver. */
static void give_each_trace_once(events *all) {
    for (size_t i = 1; i < all->count; i++)
        for (size_t earlier = 0; earlier < i; earlier++)
            if (all->items[earlier].part == all->items[i].part)
                all->items[i].facts = NULL;
}

static bool is_only_evaluation(const trc_job *job, const events *all) {
    bool is_so = all->count > 0 && !all->has_more && job->trial->traits->has_common_steps;
    for (const trc_fault *each = all->items; each < all->items + all->count; each++)
        is_so &= trc_may_be_of_evaluation_alone(job, each->part, each->facts) &&
                 !trc_role_is_parameter(trc_origin_role(each));
    return is_so;
}

/* Whether it looks at all that a plain check does, as trialscope.replay does to choose its step. */
static bool is_whole_check(const trc_job *job) {
    return cJSON_GetArraySize(job->parameters) == (trc_is_given(job, "level") ? 1 : 0);
}

static void offer_replay(trc_job *job, const trc_step_part *part, const trc_facts *facts) {
    trc_offer_replay(job, part, facts, trc_trial_address(job->trial),
                     job->outcome.findings.count == 1 && is_whole_check(job));
}

static trc_status tell_of_state(trc_job *job, const trc_spoilage *spoilage, size_t event) {
    TRC_TRY(trc_tell_of_spoiled_state(job, spoilage, event));
    offer_replay(job, spoilage->first.part, spoilage->facts);
    return TRC_OK;
}

/* Spoiled state comes last, unless the gravest event only came of it. */
static trc_status tell_of_events(trc_job *job, const events *all, trc_spoilage spoilage) {
    const trc_fault *gravest = &all->items[0];
    const bool state_leads = trc_spoilage_explains(job, &spoilage, gravest);
    if (state_leads) {
        TRC_TRY(tell_of_state(job, &spoilage, 1));
    } else {
        TRC_TRY(trc_tell_of_fault(job, gravest, end_of_previous_event(all)));
        offer_replay(job, gravest->part, gravest->facts);
    }
    if (is_whole_check(job) && is_only_evaluation(job, all))
        trc_detail(job, TRC_ONLY_EVALUATION);
    if (!state_leads)
        trc_tell_of_first_nan(job, gravest);
    for (size_t i = state_leads ? 0 : 1; i < all->count; i++) {
        TRC_TRY(trc_tell_of_lesser_fault(job, &all->items[i], i + 1 + state_leads, i == 0));
        offer_replay(job, all->items[i].part, all->items[i].facts);
    }
    if (state_leads || spoilage.first.part == NULL)
        return TRC_OK;
    if (spoilage.first.part == gravest->part)
        spoilage.facts = NULL; /* they have been told */
    return tell_of_state(job, &spoilage, all->count + 1);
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
    const size_t sharers = remove_echoes(&all);
    TRC_TRY(join_divergence(job, &all));
    give_each_trace_once(&all);
    const trc_step_part *ruin =
        all.count > 0 && all.items[0].aftermath == TRC_FATAL ? all.items[0].part : NULL;
    trc_spoilage spoilage;
    TRC_TRY(trc_find_spoiled_state(job, scope, ruin, &spoilage));
    if (all.count == 0 && is_whole_check(job))
        trc_tell_of_unlogged_nan(job);
    if (all.count == 0)
        return spoilage.first.part != NULL ? tell_of_state(job, &spoilage, 1) : TRC_OK;
    TRC_TRY(tell_of_events(job, &all, spoilage));
    if (sharers > 0)
        trc_note(job, "It is also in %s, at that step or later.", trc_counted(sharers, "other worker").text);
    if (all.has_more)
        trc_note(job, "There were more separate events than are listed, none of them fatal. Set start_step "
                      "to see later ones.");
    /* Skipped steps leave the weights sound, and other rules have something to say of them. */
    if (ruin != NULL && trc_is_of_skipped_steps(&all.items[0]))
        ruin = all.items[0].proof;
    if (ruin != NULL && job->trial->traits->has_common_steps)
        job->check->last_sound_step = ruin->step.global - 1;
    return TRC_OK;
}

const trc_rule trc_rule_first_non_finite = {
    .name = "FirstNonFinite",
    .trouble = "turned non-finite",
    .summary = "a NaN or an infinity reaches a loss, a gradient, a weight or the model's output",
    .why = "One NaN spreads to every weight within a step or two. Only the op that made it points at the "
           "cause, so the finding names that op and its line wherever watch has traced the step.",
    .condition =
        "The rule searches all modes and workers, and fires in any of these cases:\n"
        "- A loss or a gradient holds a NaN or an infinity. A step that a loss scaler skipped counts only "
        "if it failed again when watch ran it without the scale. watch tries that once skips keep coming, so "
        "a lone one does not count. "
        "If no scaler was recorded, a gradient counts only when the weights then turn non-finite, or the run "
        "ends there.\n"
        "- A weight, the model's output or a tensor of unknown role holds a NaN or +inf. So a mask's -inf "
        "does not count. Nor does a NaN in a metric, or one that the model treats as a missing value.\n"
        "- An update turns a weight to -inf. One that the program sets to -inf counts only if a fault comes "
        "with it.\n"
        "- A buffer holds a NaN, or had been finite and holds +inf; or optimizer state holds a NaN or an "
        "infinity. This gets a finding of its own. A mask, or the infinity at which an observer starts, does "
        "not count.",
    .needs = "Record any tensors, as with watch.",
    .advice = "Look at the operation that made the first such tensor, and at the range of its inputs.",
    .is_fact = true,
    .members = (const char *const[]){"op", "pass", "source", "library", "snippet", "replay", NULL},
    .examine = examine,
};
