#include "base/text.h"
#include "check/engine/job.h"
#include "check/observed/replicas.h"
#include "load/loaders.h"
#include "load/tensorboard/side_files.h"

#include <inttypes.h>

#define NOWHERE TRC_FINDING(TRC_NO_ID, NULL, TRC_UNSET, TRC_UNSET)

static bool is_all_indexed(const trc_trial *trial) {
    for (size_t i = 0; i < trial->digest.workers.count; i++)
        if (!trial->digest.workers.items[i]->journal.manifest.indexed)
            return false;
    return true;
}

/* A run that went on after `index` has all that its digest lacks in the event files. */
static bool is_harmless(const trc_trial *trial, const trc_problem *problem) {
    return trc_text_after(problem->file, "collections/") != NULL ||
           (trc_text_after(problem->cause, "the digest lacks ") != NULL && is_all_indexed(trial));
}

/* Gives how many are not harmless. */
static size_t report_problems(trc_job *job, const trc_problems *problems) {
    size_t count = 0;
    for (size_t i = 0; i < problems->list.count; i++) {
        const trc_problem *problem = &problems->list.items[i];
        if (problem->cause == NULL)
            continue;
        if (trc_is_side_file(problem->file)) {
            trc_note(job, "%s: %s. %s", problem->file, problem->cause, problem->remedy);
            continue;
        }
        trc_fire(job, NOWHERE, "%s: %s. %s", problem->file, problem->cause, problem->remedy);
        count += !is_harmless(job->trial, problem);
    }
    return count;
}

/* Gives how many have nothing at all. */
static trc_status report_workers(trc_job *job, size_t *absent) {
    const trc_catalog *catalog = &job->trial->catalog;
    const size_t count = catalog->workers.texts.count;
    const trc_step_part **last = trc_job_allocate(job, count, sizeof(const trc_step_part *));
    const trc_step_part **in_mode =
        trc_job_allocate(job, count * (TRC_GLOBAL + 1), sizeof(const trc_step_part *));
    if (last == NULL || in_mode == NULL)
        return TRC_NO_MEMORY;
    size_t present = 0;
    bool expects_rise = job->trial->traits->has_common_steps;
    for (const trc_step_part *part = catalog->parts.items; part < catalog->parts.items + catalog->parts.count;
         part++) {
        const trc_step_part **before = &in_mode[part->worker * (TRC_GLOBAL + 1) + part->step.mode];
        if (expects_rise && *before != NULL && part->step.mode == TRC_TRAIN &&
            part->step.in_mode <= (*before)->step.in_mode) {
            trc_fire(job, TRC_FINDING(TRC_NO_ID, part, TRC_UNSET, TRC_UNSET),
                     "The steps go backwards: %s comes after step %" PRId64
                     ", as when a job restarts without its state.",
                     trc_when(job, part).text, (*before)->step.in_mode);
            expects_rise = false;
        }
        present += last[part->worker] == NULL;
        *before = part;
        last[part->worker] = part;
    }
    const trc_step end = catalog->parts.items[catalog->parts.count - 1].step;
    for (size_t worker = 0; !job->check->follows && worker < count; worker++) {
        const bool lacks_training = last[worker] != NULL && last[worker]->step.global + 1 < end.global &&
                                    (end.mode == TRC_TRAIN || end.mode == TRC_GLOBAL);
        trc_replica_calls calls = {0};
        if (lacks_training) {
            trc_scope scope = job->scope;
            scope.worker = (uint32_t)worker;
            TRC_TRY(trc_need_replica_calls(job, scope, &calls));
        }
        if (lacks_training && !calls.may_join)
            trc_fire(job, TRC_FINDING(TRC_NO_ID, last[worker], TRC_UNSET, TRC_UNSET),
                     "A worker's recording stops at %s, and others go on to step %" PRId64 ".",
                     trc_when(job, last[worker]).text, trc_step_number(end, end.mode));
    }
    const size_t expected = (size_t)trc_trial_worker_count(job->trial);
    *absent = present < expected && !job->check->follows ? expected - present : 0;
    if (*absent > 0)
        trc_fire(job, NOWHERE, "Only %zu of the run's %zu workers recorded anything.", present, expected);
    return TRC_OK;
}

static void report_spent_budget(trc_job *job) {
    const trc_manifest *first = NULL;
    const trc_step_part *part = NULL;
    for (size_t i = 0; i < job->trial->digest.workers.count; i++) {
        const trc_loaded_journal *journal = &job->trial->digest.workers.items[i]->journal;
        const trc_manifest *manifest = &journal->manifest;
        const trc_step_part *found =
            trc_catalog_find_part(&job->trial->catalog, manifest->spent_at, journal->steps.worker);
        if (manifest->spent_max_bytes > 0 && found != NULL &&
            (first == NULL || manifest->spent_at < first->spent_at)) {
            first = manifest;
            part = found;
        }
    }
    if (first != NULL)
        trc_fire(job, TRC_FINDING(TRC_NO_ID, part, TRC_UNSET, (double)first->spent_max_bytes),
                 "max_bytes (%" PRIu64
                 ") ran out at %s. From there on the trial has statistics, and no stored values.",
                 first->spent_max_bytes, trc_when(job, part).text);
}

static void report_idle_collections(trc_job *job) {
    static const char *const built_in[] = {"all",
                                           "weights",
                                           "biases",
                                           "gradients",
                                           "losses",
                                           "metrics",
                                           "sm_metrics",
                                           "optimizer_variables",
                                           "inputs",
                                           "outputs",
                                           "layers",
                                           "hyperparameters",
                                           "predictions",
                                           "labels",
                                           "feature_importance",
                                           "average_shap",
                                           "full_shap",
                                           "trees",
                                           "tensorflow_summaries"};
    const trc_collections *collections = &job->trial->collections;
    for (size_t id = 0; id < collections->members.count; id++) {
        const char *name = collections->names.texts.items[id];
        const trc_names *patterns = &collections->members.items[id].patterns;
        bool is_idle = patterns->texts.count > 0;
        for (size_t i = 0; i < TRC_COUNT_OF(built_in); i++)
            is_idle = is_idle && !trc_text_is_alike(name, built_in[i]);
        for (uint32_t tensor = 0; is_idle && tensor < trc_tensor_count(job); tensor++)
            is_idle = !trc_is_in_collection(job, name, tensor);
        if (is_idle)
            trc_fire(job, NOWHERE, "The collection \"%s\" is empty: its pattern \"%s\" matched nothing.",
                     name, patterns->texts.items[0]);
    }
}

static void note_replaced_fault(trc_job *job) {
    const trc_replaced_points *replaced = &job->trial->metadata.replaced;
    if (replaced->non_finite_name != NULL)
        trc_note(job,
                 "%s was not finite at step %" PRId64 " of attempt %" PRIu32 ", which a restart replaced.",
                 replaced->non_finite_name, replaced->non_finite_step, replaced->non_finite_attempt);
}

/* People open a writer only to draw a graph or to note their settings, and any writer leaves a file at once.
 */
static void report_no_steps(trc_job *job, size_t faults) {
    const trc_run_traits *traits = job->trial->traits;
    const trc_metadata *metadata = &job->trial->metadata;
    const bool is_log = !traits->has_common_steps && !traits->traces_ops;
    const trc_names *kinds = &metadata->unshown_kinds;
    if (is_log && kinds->texts.count > 0)
        trc_note(job, "The %s has no steps to check. It holds %s.", traits->noun, kinds->texts.items[0]);
    else if (is_log && metadata->hyperparameters.root != NULL)
        trc_note(job, "The %s has no steps to check. It holds hyperparameters.", traits->noun);
    else
        trc_fire(job, NOWHERE, "The %s has no steps. %s", traits->noun, traits->if_no_steps);
    job->outcome.is_uncertain = is_log && faults == 0;
}

static trc_status examine(trc_job *job) {
    const trc_run_traits *traits = job->trial->traits;
    const bool is_running = trc_is_running(job);
    trc_problems of_loader = {0};
    const trc_status status = trc_note_loader_problems(job->trial, &of_loader);
    size_t faults = report_problems(job, &of_loader) + report_problems(job, &job->trial->problems);
    trc_problems_release(&of_loader);
    TRC_TRY(status);
    note_replaced_fault(job);
    const trc_names *omissions = &job->trial->collections.omissions;
    for (size_t i = 0; i < omissions->texts.count; i++)
        trc_note(job, "%s", omissions->texts.items[i]);
    if (job->trial->catalog.parts.count == 0) {
        if (!is_running)
            report_no_steps(job, faults);
        return TRC_OK;
    }
    if (job->trial->ops.lacks_health != NULL && !is_running) {
        trc_fire(job, NOWHERE, "%s", job->trial->ops.lacks_health);
        faults++;
    }
    size_t absent = 0;
    TRC_TRY(report_workers(job, &absent));
    report_spent_budget(job);
    if (traits->has_collections && !is_running)
        report_idle_collections(job);
    if (traits->has_end_marker && !job->trial->ended && !is_running)
        trc_note(job, "The run has not ended: it is still going, or it stopped early. Only its steps so far "
                      "were checked.");
    faults += absent;
    job->outcome.is_uncertain = faults == 0 && job->outcome.findings.count > 0;
    return TRC_OK;
}

const trc_rule trc_rule_recording_health = {
    .name = "RecordingHealth",
    .trouble = "had a faulty recording",
    .summary = "the trial is empty, lacks a worker, or has damage where the check read it",
    .why = "A check of an incomplete recording can miss a fault.",
    .condition = "Damage, a missing worker or a trial with no steps is an error. These are only warnings: a "
                 "TensorBoard log with nothing in it, a "
                 "worker that stops early, steps that go backwards, a collection that matched nothing, and a "
                 "max_bytes that ran out.",
    .needs = "Any trial will do.",
    .advice = "The other rules can judge only what is there. \"trialscope verify\" reads every file.",
    .is_fact = true,
    .examine = examine,
};
