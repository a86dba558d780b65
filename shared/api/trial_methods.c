/* Methods about the trial as a whole. */
#include "api/methods.h"

#include "catalog/cost.h"
#include "catalog/steps.h"
#include "load/load.h"
#include "load/runs.h"

#include <inttypes.h>
#include <stdlib.h>

/* Takes ownership of the list, and passes on the status of making it. */
static trc_status add_list(trc_json *json, const char *key, trc_texts *texts, trc_status status) {
    trc_json_add_texts(json, json->root, key, texts);
    free(texts->items);
    return status;
}

/* findRuns {parts}, which needs no refresh before it */

static trc_status start_find_runs(trc_call *call) {
    return trc_call_set_query(call, trc_runs_query_new(call->trial));
}

static trc_status add_runs(trc_json *json, const char *key, const trc_names *all,
                           const trc_loader *const *loaders) {
    cJSON *runs = trc_json_add_array(json, json->root, key);
    trc_texts paths = {0};
    const trc_status status = trc_names_sorted(all, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        cJSON *run = trc_json_add_object(json, runs, NULL);
        trc_json_add_text(json, run, "path", paths.items[i]);
        trc_json_add_text(json, run, "format", loaders[trc_names_find(all, paths.items[i])]->name);
    }
    free(paths.items);
    return status;
}

static trc_status answer_find_runs(trc_call *call, trc_json *json) {
    const trc_runs *found = trc_runs_query_answer(call->query);
    trc_json_add_text(json, json->root, "location", call->trial->location);
    if (found->warning.message[0] != '\0')
        trc_json_add_text(json, json->root, "warning", found->warning.message);
    if (trc_call_flag(call, "parts"))
        TRC_TRY(add_runs(json, "parts", &found->parts, found->part_loaders.items));
    return add_runs(json, "runs", &found->paths, found->loaders.items);
}

/* refresh {attempt, notLogs, isLog} and reload {}; the arguments are given on opening, or never */

static trc_status start_load(trc_call *call, trc_load_kind kind) {
    call->is_load = true;
    if (trc_call_flag(call, "isLog"))
        return trc_load_likely_log(call->trial, &call->query);
    return trc_load(call->trial, kind, trc_call_flag(call, "notLogs"), &call->query);
}

trc_status trc_call_start_refresh(trc_call *call) {
    const cJSON *given = trc_json_member(call->arguments, "attempt");
    int64_t attempt = 0;
    if (given != NULL && !trc_json_read_integer(given, &attempt))
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "An attempt must be a whole number, 0 or more.");
    if (given != NULL)
        call->trial->attempts_shown = attempt + 1;
    return start_load(call, TRC_LOAD_AFRESH);
}

/* One will do for all the calls that were outdated before it. */
trc_status trc_call_start_reload(trc_call *call) {
    trc_reloads *reloads = &call->trial->reloads;
    if (!reloads->is_due)
        return TRC_OK;
    reloads->is_due = false;
    reloads->has_failed = true; /* until it has ended */
    return start_load(call, TRC_LOAD_FOR_RETRY);
}

void trc_call_end_reload(trc_call *call) {
    call->trial->reloads.has_failed = false;
    call->trial->reloads.count++;
}

static trc_status answer_reload(trc_call *call, trc_json *json) {
    (void)json;
    if (call->query != NULL)
        trc_call_end_reload(call);
    return TRC_OK;
}

/* A check should also find steps that were copied in beside a closed digest, which opening does not look for.
 */
static trc_status require_listed_steps(trc_call *call) {
    if (!call->trial->trusts_closing_marks || !trc_call_may_reload(call))
        return TRC_OK;
    call->trial->doubts_closing_marks = true;
    return TRC_OUTDATED;
}

/* info {checkFiles} */

static trc_status start_info(trc_call *call) {
    trc_query_phase *check_files = trc_loader_of(call->trial)->check_files;
    if (!trc_call_flag(call, "checkFiles") || check_files == NULL)
        return TRC_OK;
    TRC_TRY(require_listed_steps(call));
    return trc_call_set_query(call, trc_query_new(call->trial, sizeof(trc_query), check_files));
}

static void add_problems(trc_json *json, cJSON *list, const trc_problems *problems) {
    for (size_t i = 0; i < problems->list.count; i++) {
        const trc_problem *problem = &problems->list.items[i];
        if (problem->cause == NULL)
            continue;
        cJSON *entry = trc_json_add_object(json, list, NULL);
        trc_json_add_text(json, entry, "file", problem->file);
        trc_json_add_text(json, entry, "cause", problem->cause);
        trc_json_add_text(json, entry, "remedy", problem->remedy);
    }
}

static size_t parts_in_digest(const trc_catalog *catalog) {
    size_t count = 0;
    for (size_t i = 0; i < catalog->parts.count; i++)
        count += catalog->parts.items[i].segment != TRC_NO_ID;
    return count;
}

static const char *digest_coverage(const trc_trial *trial) {
    const size_t covered = parts_in_digest(&trial->catalog);
    bool is_whole = covered == trial->catalog.parts.count && trial->catalog.segments.count > 0;
    for (size_t i = 0; i < trial->digest.workers.count; i++) {
        const trc_worker_digest *digest = trial->digest.workers.items[i];
        if (digest->is_on_roster || digest->journal.state != TRC_JOURNAL_ABSENT)
            is_whole &= trc_worker_digest_is_whole(digest);
    }
    if (is_whole)
        return "whole";
    return covered > 0 ? "partial" : "none";
}

static void add_unshown(trc_json *json, const trc_metadata *metadata) {
    cJSON *list = trc_json_add_array(json, json->root, "notShown");
    for (size_t i = 0; i < metadata->unshown.count; i++) {
        cJSON *entry = trc_json_add_object(json, list, NULL);
        trc_json_add_text(json, entry, "kind", metadata->unshown_kinds.texts.items[i]);
        trc_json_add_names(json, entry, "names", &metadata->unshown.items[i]);
    }
}

static cJSON *add_cost_sum(trc_json *json, cJSON *parent, const char *key, trc_cost_sum sum) {
    cJSON *object = trc_json_add_object(json, parent, key);
    trc_json_add_number(json, object, "seconds", sum.seconds);
    trc_json_add_number(json, object, "runSeconds", sum.run_seconds);
    trc_json_add_number(json, object, "steps", sum.steps);
    return object;
}

static trc_status add_cost(trc_json *json, const trc_trial *trial) {
    trc_run_cost cost;
    TRC_TRY(trc_trial_cost(trial, &cost));
    if (cost.whole.steps == 0)
        return TRC_OK;
    cJSON *object = add_cost_sum(json, json->root, "cost", cost.whole);
    trc_json_add_text(json, object, "worker", trial->catalog.workers.texts.items[cost.worker]);
    if (cost.after_start.steps > 0)
        add_cost_sum(json, object, "afterStart", cost.after_start);
    return TRC_OK;
}

static trc_status answer_info(trc_call *call, trc_json *json) {
    const trc_trial *trial = call->trial;
    const trc_loader *loader = trc_loader_of(trial);
    trc_json_add_text(json, json->root, "format", loader->name);
    trc_json_add_bool(json, json->root, "ended", trial->ended);
    trc_texts workers = {0};
    TRC_TRY(add_list(json, "workers", &workers, trc_names_sorted(&trial->catalog.workers, &workers)));

    cJSON *modes = trc_json_add_array(json, json->root, "modes");
    for (trc_mode mode = TRC_TRAIN; mode < TRC_GLOBAL; mode++)
        if (trc_steps_have_mode(trial, mode))
            trc_json_add_text(json, modes, NULL, trc_mode_name(mode));

    trc_json_add_text(json, json->root, "digest", digest_coverage(trial));
    trc_json_add_integer(json, json->root, "attempts", trc_trial_attempt_count(trial));
    const uint64_t replaced = trial->metadata.replaced.count + trial->catalog.replaced_steps;
    if (replaced > 0)
        trc_json_add_integer(json, json->root, "replaced", (int64_t)replaced);
    if (loader->add_info != NULL)
        loader->add_info(trial, json);
    add_unshown(json, &trial->metadata);
    if (trial->collections.omissions.texts.count > 0)
        trc_json_add_names(json, json->root, "omissions", &trial->collections.omissions);
    TRC_TRY(add_cost(json, trial));
    if (trc_trial_lacks_values(trial))
        trc_json_add_bool(json, json->root, "valuesLeftOut", true);
    cJSON *problems = trc_json_add_array(json, json->root, "problems");
    TRC_TRY(trc_note_loader_problems(trial, &call->problems));
    add_problems(json, problems, &call->problems);
    add_problems(json, problems, &trial->problems);
    return TRC_OK;
}

/* revision {} */

static trc_status answer_revision(trc_call *call, trc_json *json) {
    trc_json_add_integer(json, json->root, "fingerprint", trc_run_fingerprint(call->trial));
    trc_json_add_integer(json, json->root, "replacements", call->trial->replacements);
    return TRC_OK;
}

/* traits {} */

static trc_status answer_traits(trc_call *call, trc_json *json) {
    const trc_loader *loader = trc_loader_of(call->trial);
    trc_json_add_bool(json, json->root, "hasEndMarker", loader->traits->has_end_marker);
    trc_json_add_bool(json, json->root, "hasCommonSteps", loader->traits->has_common_steps);
    trc_json_add_bool(json, json->root, "hasCollections", loader->traits->has_collections);
    trc_json_add_bool(json, json->root, "observesPasses", loader->traits->observes_passes);
    trc_json_add_bool(json, json->root, "tracesOps", loader->traits->traces_ops);
    trc_json_add_bool(json, json->root, "takesDigest", loader->takes_digest);
    if (loader->traits->how_to_keep_values != NULL)
        trc_json_add_text(json, json->root, "howToKeepValues", loader->traits->how_to_keep_values);
    return TRC_OK;
}

/* hyperparameters {} */

static trc_status answer_hyperparameters(trc_call *call, trc_json *json) {
    const cJSON *values = call->trial->metadata.hyperparameters.root;
    if (values != NULL)
        trc_json_add_copy(json, json->root, "values", values);
    if (call->trial->metadata.environment.root != NULL)
        trc_json_add_copy(json, json->root, "environment", call->trial->metadata.environment.root);
    return TRC_OK;
}

/* verify {digestOnly} */

static trc_status start_verify(trc_call *call) {
    TRC_TRY(require_listed_steps(call));
    return trc_call_set_query(call, trc_loader_of(call->trial)
                                        ->verify(call->trial, trc_call_flag(call, "digestOnly")
                                                                  ? TRC_VERIFY_DIGEST
                                                                  : TRC_VERIFY_EVERYTHING));
}

static trc_status answer_verify(trc_call *call, trc_json *json) {
    const trc_record_counts *counts = &((const trc_verify_query *)call->query)->counts;
    cJSON *records = trc_json_add_object(json, json->root, "records");
    trc_json_add_integer(json, records, "sound", counts->sound);
    trc_json_add_integer(json, records, "unchecked", counts->unchecked);
    trc_json_add_integer(json, records, "damaged", counts->damaged);
    trc_json_add_integer(json, json->root, "digestSteps", (int64_t)parts_in_digest(&call->trial->catalog));
    return TRC_OK;
}

/* steps {mode, incomplete} */

static trc_status answer_steps(trc_call *call, trc_json *json) {
    trc_step_numbers numbers = {0};
    const trc_status status =
        trc_steps_numbers(call->trial, call->filter.mode, trc_call_flag(call, "incomplete"), &numbers);
    double *column = trc_call_open_columns(call, json, (const char *[]){"step"}, 1, numbers.count);
    for (size_t row = 0; column != NULL && row < numbers.count; row++)
        column[row] = (double)numbers.items[row];
    free(numbers.items);
    return column != NULL ? status : TRC_NO_MEMORY;
}

/* timeline {worker}; a mode is its place in "modes", and a first non-finite tensor its place in "tensors", or
 * -1 */

static trc_status answer_timeline(trc_call *call, trc_json *json) {
    trc_add_mode_names(json);
    trc_json_add_names(json, json->root, "tensors", &call->trial->catalog.tensor_names);

    trc_timeline timeline = {0};
    const trc_status status = trc_steps_timeline(call->trial, call->filter.worker, &timeline);
    const char *names[] = {"step",    "mode",       "modeStep",   "complete",      "wallTime",
                           "attempt", "nanTensors", "infTensors", "firstNonFinite"};
    const size_t rows = timeline.count;
    double *columns =
        trc_call_open_columns(call, json, names, TRC_COUNT_OF(names), TRC_COUNT_OF(names) * rows);
    for (size_t row = 0; columns != NULL && row < rows; row++) {
        const trc_step_state *state = &timeline.items[row];
        const double cells[TRC_COUNT_OF(names)] = {
            (double)state->step.global,
            state->step.mode - TRC_TRAIN,
            (double)state->step.in_mode,
            state->complete,
            state->wall_time,
            state->attempt,
            state->nan_tensors,
            state->inf_tensors,
            state->first_non_finite != TRC_NO_ID ? state->first_non_finite : -1.0};
        for (size_t column = 0; column < TRC_COUNT_OF(names); column++)
            columns[column * rows + row] = cells[column];
    }
    free(timeline.items);
    return columns != NULL ? status : TRC_NO_MEMORY;
}

/* stepMode {step} */

static trc_status answer_step_mode(trc_call *call, trc_json *json) {
    trc_step step;
    if (!trc_steps_find(call->trial, call->filter.step, &step))
        return TRC_FAIL(&call->error, TRC_NOT_FOUND,
                        "%s has no global step %" PRId64 ". List its steps to see which were saved.",
                        call->trial->location, call->filter.step);
    trc_json_add_text(json, json->root, "mode", trc_mode_name(step.mode));
    trc_json_add_integer(json, json->root, "modeStep", step.in_mode);
    return TRC_OK;
}

/* collections {}: each one's settings, and its names and patterns for the host to match */

static trc_status answer_collections(trc_call *call, trc_json *json) {
    const trc_collections *collections = &call->trial->collections;
    cJSON *list = trc_json_add_array(json, json->root, "collections");
    trc_texts names = {0};
    const trc_status status = trc_names_sorted(&collections->names, &names);
    for (size_t i = 0; i < names.count; i++) {
        const trc_collection *collection =
            &collections->members.items[trc_names_find(&collections->names, names.items[i])];
        cJSON *entry = trc_json_add_object(json, list, NULL);
        trc_json_add_text(json, entry, "name", names.items[i]);
        trc_json_add_names(json, entry, "tensors", &collection->tensors);
        trc_json_add_names(json, entry, "patterns", &collection->patterns);
        trc_collection_add_settings(json, entry, collection);
    }
    free(names.items);
    return status;
}

/* defineCollection {name, tensors, patterns}: a reader's own members for it, which only this reader sees */

static trc_status replace_names(trc_call *call, const char *key, trc_names *names) {
    trc_names_release(names);
    for (const cJSON *item = trc_json_first(call->arguments, key); item != NULL; item = item->next) {
        if (!cJSON_IsString(item))
            return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "A collection's %s must be strings.", key);
        TRC_TRY(trc_names_add(names, item->valuestring, NULL));
    }
    return TRC_OK;
}

static trc_status start_define_collection(trc_call *call) {
    const char *name = trc_json_member_text(call->arguments, "name");
    if (name == NULL)
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "A collection's name is needed, as a string.");
    trc_collection *collection = NULL;
    TRC_TRY(trc_collections_get(&call->trial->collections, name, &collection));
    TRC_TRY(replace_names(call, "tensors", &collection->tensors));
    return replace_names(call, "patterns", &collection->patterns);
}

/* tensorNames {step, mode, worker} */

static trc_status answer_tensor_names(trc_call *call, trc_json *json) {
    trc_texts names = {0};
    return add_list(json, "names", &names, trc_lookup_tensor_names(call->trial, call->filter, &names));
}

const trc_method trc_trial_methods[] = {
    {"findRuns", start_find_runs, answer_find_runs},
    {"refresh", trc_call_start_refresh, NULL},
    {"reload", trc_call_start_reload, answer_reload},
    {"verify", start_verify, answer_verify},
    {"info", start_info, answer_info},
    {"revision", NULL, answer_revision},
    {"traits", NULL, answer_traits},
    {"hyperparameters", NULL, answer_hyperparameters},
    {"steps", NULL, answer_steps},
    {"timeline", NULL, answer_timeline},
    {"stepMode", trc_call_require_step, answer_step_mode},
    {"collections", NULL, answer_collections},
    {"defineCollection", start_define_collection, NULL},
    {"tensorNames", NULL, answer_tensor_names},
    {NULL, NULL, NULL},
};
