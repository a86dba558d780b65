#include "check/analysis/replica_survey.h"
#include "check/analysis/replicated.h"
#include "check/observed/replicas.h"

enum { FIRST_BATCH = 8, MOST_READ_WHILE_RUNNING = 32, LONGEST_LOCAL_ROUND = 512 };

static bool suits(const trc_job *job, uint32_t tensor) {
    return trc_role_is_parameter(trc_role_of(job, tensor)) &&
           !trc_has_trait(job, tensor, TRC_DIFFERS_BY_WORKER);
}

/* The odd one is that which agrees with the fewest. */
static void report(trc_job *job, uint32_t tensor, const trc_replicas *all, const trc_step_part *at) {
    const uint32_t *ranks = job->trial->catalog.worker_ranks.items; /* ids go by the host's listing */
    size_t odd = 0;
    size_t most = 0;
    size_t other = 0;
    for (size_t worker = 0; worker < all->worker_count; worker++) {
        size_t disagreements = 0;
        size_t with = 0;
        for (size_t each = 0; each < all->worker_count; each++) {
            if (trc_replicas_differ(all, worker, each, at, trc_number(job, "rtol"))) {
                with = disagreements == 0 || ranks[each] < ranks[with] ? each : with;
                disagreements++;
            }
        }
        if (disagreements > most || (disagreements == most && most > 0 && ranks[worker] > ranks[odd])) {
            most = disagreements;
            odd = worker;
            other = with;
        }
    }
    const size_t row = trc_replica_row(all, odd, at);
    const trc_step_part *part = trc_part_at(all->histories[odd], row);
    const double norm = trc_figure_at(all->histories[odd], TRC_STAT_L2, row);
    const double other_norm =
        trc_figure_at(all->histories[other], TRC_STAT_L2, trc_replica_row(all, other, at));
    trc_fire(job, TRC_FINDING(tensor, part, norm, other_norm),
             "%s differs from %s at %s: its L2 norm is %s, against %s on %s.", trc_name(job, tensor),
             trc_counted(most, "other replica").text, trc_when(job, part).text, trc_shown_to(norm, 7).text,
             trc_shown_to(other_norm, 7).text, job->trial->catalog.workers.texts.items[other]);
}

static trc_status compare_rows(trc_job *job, trc_replica_survey *self, trc_scope scope) {
    trc_replicas all;
    TRC_TRY(trc_need_replicas(job, scope, &all));
    const trc_history *own = all.histories[all.reference];
    size_t row = 0;
    while (row < own->series.row_count &&
           !trc_any_replica_differs(&all, trc_part_at(own, row), trc_number(job, "rtol")))
        row++;
    if (row == own->series.row_count)
        return TRC_OK;
    report(job, scope.tensor, &all, trc_part_at(own, row));
    while (!self->have_met_again && ++row < own->series.row_count)
        self->have_met_again = trc_replicas_agree(&all, trc_part_at(own, row));
    return TRC_OK;
}

/* Replicas part together, and reading all of them would take long. So it reads in growing batches. */
static trc_status compare_all(trc_job *job, trc_replica_survey *self, trc_kinship wanted) {
    size_t doubted = 0;
    size_t batch_end = FIRST_BATCH;
    bool is_pending = false;
    trc_scope scope = job->scope;
    for (scope.tensor = 0; scope.tensor < trc_tensor_count(job); scope.tensor++) {
        if (self->kinships[scope.tensor] != wanted)
            continue;
        if (doubted++ == batch_end) {
            if (is_pending || job->outcome.findings.count > 0 ||
                (trc_is_running(job) && batch_end >= MOST_READ_WHILE_RUNNING))
                break;
            batch_end *= 2;
        }
        scope.worker = self->references[scope.tensor];
        scope.first_step = self->doubts[scope.tensor];
        const trc_status status = compare_rows(job, self, scope);
        TRC_GATHER(status);
        is_pending |= status == TRC_PENDING;
    }
    return trc_job_wait(job);
}

typedef enum { UNKNOWN, SAME, DIFFERENT } likeness;

/* Of the gradients in the last recorded update before a finding's step. */
static trc_status compare_gradients(trc_job *job, const trc_finding *finding, likeness *found) {
    trc_scope scope = job->scope;
    scope.tensor = trc_meaning_of(job, finding->tensor)->gradient;
    scope.worker = finding->part->worker;
    *found = UNKNOWN;
    if (scope.tensor == TRC_NO_ID)
        return TRC_OK;
    trc_replicas all;
    TRC_TRY(trc_need_replicas(job, scope, &all));
    const size_t row = trc_replica_row(&all, scope.worker, finding->part);
    if (row == 0 || row == SIZE_MAX)
        return TRC_OK;
    const trc_step_part *before = trc_part_at(all.histories[scope.worker], row - 1);
    *found = trc_any_replica_differs(&all, before, trc_number(job, "rtol")) ? DIFFERENT
             : trc_replicas_agree(&all, before)                             ? SAME
                                                                            : UNKNOWN;
    return TRC_OK;
}

static void drop_findings(trc_job *job) {
    const bool met_damage = job->outcome.met_damage;
    trc_outcome_release(&job->outcome);
    job->outcome = (trc_outcome){.is_evaluated = true, .met_damage = met_damage};
}

/* The finding that a report shows first becomes the latest, which details go with. */
static trc_finding bring_earliest_last(trc_job *job) {
    trc_finding *last = &job->outcome.findings.items[job->outcome.findings.count - 1];
    for (trc_finding *each = job->outcome.findings.items; each < last; each++) {
        const trc_finding held = *each;
        if (held.part->step.global < last->part->step.global ||
            (held.part->step.global == last->part->step.global && held.order < last->order)) {
            *each = *last;
            *last = held;
        }
    }
    return *last;
}

/* If of the scope's worker and another, only one was seen to clip. */
static trc_status blame_lone_clip(trc_job *job, trc_scope scope, const trc_replica_calls *calls) {
    const trc_names *workers = &job->trial->catalog.workers;
    const uint32_t own = scope.worker;
    scope.worker = own != job->scope.worker ? job->scope.worker : own == 0;
    trc_replica_calls others;
    TRC_TRY(trc_need_replica_calls(job, scope, &others));
    if (!others.is_wrapped || (calls->clip == NULL) == (others.clip == NULL))
        return TRC_OK;
    const trc_observation *clip = calls->clip != NULL ? calls->clip : others.clip;
    trc_blame_observed(job, clip, clip->facts);
    trc_detail(job, "%s clips its gradients there, and %s was not seen to.",
               workers->texts.items[clip->part->worker],
               workers->texts.items[clip == calls->clip ? scope.worker : own]);
    return TRC_OK;
}

static void tell_cause(trc_job *job, const trc_replica_survey *self, const trc_replica_calls *calls,
                       likeness gradients) {
    if (gradients == SAME) {
        trc_detail(job, "Its gradients had been the same on every worker after the backward pass.");
        trc_advise(job,
                   "Clip, set the learning rate and call optimizer.step() in the same way on every rank, "
                   "outside any test of the rank or of a local value.");
    } else if (calls->bypass != NULL) {
        trc_blame_observed(job, calls->bypass, calls->bypass->facts);
        trc_detail(job, "This call went around DistributedDataParallel, which then averages no gradients.");
        trc_advise(job, "Call the wrapper itself, as in model(inputs), and not the module within it.");
    } else if (calls->no_sync != NULL) {
        trc_blame_observed(job, calls->no_sync, calls->no_sync->facts);
        trc_detail(job, "The last call before the update was under no_sync, so no gradients were averaged.");
        trc_advise(job, "Leave no_sync for the last forward and backward pass before each update.");
    } else if (gradients == DIFFERENT) {
        trc_detail(job, "Its gradients had differed between the workers too.");
        if (self->counts[TRC_APART] > 0 && !calls->is_wrapped)
            trc_advise(job, "If this layer is replicated beside shards, all_reduce its gradients before the "
                            "update, and give its dropout the same seed on every rank.");
    }
}

/* Replicas that were once the same have parted. */
static trc_status judge_parting(trc_job *job, const trc_replica_survey *self, const trc_step_part *newest) {
    const trc_finding first = bring_earliest_last(job);
    trc_scope scope = job->scope;
    scope.worker = first.part->worker;
    scope.last_step = first.part->step.global - 1;
    trc_replica_calls calls;
    likeness gradients = UNKNOWN;
    TRC_TRY(trc_need_replica_calls(job, scope, &calls));
    TRC_TRY(compare_gradients(job, &first, &gradients));
    const bool has_no_shards = self->counts[TRC_APART] == 0;
    const bool may_be_local_sgd = gradients == DIFFERENT && calls.bypass == NULL && has_no_shards;
    const int64_t age =
        trc_step_number(newest->step, scope.mode) - trc_step_number(first.part->step, scope.mode);
    if (self->have_met_again && gradients != SAME && calls.bypass == NULL && !job->is_chosen) {
        drop_findings(job);
        trc_note(job, "The workers' weights part and become the same again, as in local SGD.");
    } else if (may_be_local_sgd && trc_is_running(job) && age < LONGEST_LOCAL_ROUND && !job->is_requested) {
        drop_findings(job);
    } else {
        /* Shards that were made from one seed begin the same, beside replicas that stay so. */
        const bool may_be_shards = self->counts[TRC_TOGETHER] > 0 && !calls.is_wrapped;
        job->outcome.is_uncertain = may_be_local_sgd && !job->is_chosen &&
                                    (calls.no_sync != NULL || calls.has_own_averaging || may_be_shards);
        if (gradients == SAME && calls.is_wrapped)
            TRC_TRY(blame_lone_clip(job, scope, &calls));
        tell_cause(job, self, &calls, gradients);
    }
    return TRC_OK;
}

/* Shards differ from the start, and are told by replicas beside them that learn and stay the same. */
static trc_status judge_apart(trc_job *job, trc_replica_survey *self) {
    trc_replica_calls calls;
    TRC_TRY(trc_need_replica_calls(job, job->scope, &calls));
    const bool are_shards = self->counts[TRC_TOGETHER] > 0 && !calls.is_wrapped && !job->is_chosen;
    /* The replicas that tell of shards may have yet to move. */
    if (!are_shards && (calls.is_wrapped || job->is_requested || !trc_is_running(job)))
        TRC_TRY(compare_all(job, self, TRC_APART));
    job->outcome.is_uncertain = job->outcome.findings.count > 0 && !job->is_chosen;
    if (are_shards)
        trc_note(job, "It took %s for shards, since they differ from the first step on while others do not.",
                 trc_counted(self->counts[TRC_APART], "parameter").text);
    else if (job->outcome.is_uncertain)
        trc_note(
            job,
            "They differ from the first step on, as shards do too. Leave shards out with exclude_regex.");
    return TRC_OK;
}

/* A worker that never updates has a single step, in which it still agrees. */
static trc_status find_idle_worker(trc_job *job) {
    const trc_names *workers = &job->trial->catalog.workers;
    trc_scope scope = job->scope;
    for (scope.worker = 0; scope.worker < workers->texts.count && job->outcome.findings.count == 0;
         scope.worker++) {
        trc_parts parts;
        const trc_observation *update = NULL;
        TRC_TRY(trc_parts_in(job, scope, &parts));
        if (parts.count == 1 && scope.worker != job->scope.worker)
            TRC_TRY(trc_need_lone_update(job, scope.worker, &update));
        if (update == NULL)
            continue;
        trc_fire(job, TRC_OBSERVED(update),
                 "%s updates its weights, while %s makes the same backward passes and no update.",
                 workers->texts.items[job->scope.worker], workers->texts.items[scope.worker]);
        trc_blame_observed(job, update, update->facts);
        trc_advise(job, "Call optimizer.step() on every rank.");
    }
    return TRC_OK;
}

static trc_status examine(trc_job *job) {
    trc_parts parts;
    if (job->trial->catalog.workers.texts.count < 2)
        return trc_skip(job);
    TRC_TRY(trc_parts_in(job, job->scope, &parts));
    if (parts.count == 0)
        return trc_skip(job);
    TRC_TRY(find_idle_worker(job));
    if (job->outcome.findings.count > 0)
        return TRC_OK;
    trc_replica_survey self;
    TRC_TRY(trc_need_replica_survey(job, parts.items[0], &self));
    TRC_TRY(compare_all(job, &self, TRC_PARTING));
    if (job->outcome.findings.count > 0)
        return judge_parting(job, &self, parts.items[parts.count - 1]);
    if (self.counts[TRC_APART] > 0)
        return judge_apart(job, &self);
    return self.counts[TRC_UNSHARED] < trc_tensor_count(job) ? TRC_OK : trc_skip(job);
}

const trc_rule trc_rule_worker_divergence = {
    .name = "WorkerDivergence",
    .trouble = "had workers that disagreed",
    .summary = "a weight that is not a shard differs between workers at one step",
    .why = "In data-parallel training, all workers must hold the same weights.",
    .condition =
        "A weight's statistics differ between two workers by more than `rtol`. Running statistics are "
        "ignored. The report says whether the gradients differed too, and names a call that went around "
        "DistributedDataParallel. A replica that never updates also counts. There are these exceptions:\n"
        "- Weights that become the same again, as in local SGD, pass. While a job runs, they get 512 steps "
        "to do so.\n"
        "- Weights that never agreed pass as shards, if others learn and stay the same. If not, they warn.\n"
        "- It only warns after no_sync or a communication hook, and where an unwrapped model's other weights "
        "stay the same.",
    .needs = "Record the weights on two workers or more, as with include_workers=\"all\".",
    .advice =
        "Check that every forward pass goes through the distributed wrapper. After the gradients are "
        "averaged, no update may depend on a local value, such as one worker's loss or a random number.",
    .is_fact = true,
    .is_announced = true,
    .parameters =
        (const trc_parameter[]){{"rtol", TRC_NON_NEGATIVE_NUMBER, 1e-6, "The relative tolerance", NULL}, {0}},
    .suits = suits,
    .examine = examine,
};
