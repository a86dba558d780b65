#include "command/pack/without_data.h"

#include "command/framework/output.h"
#include "command/index/indexer.h"
#include "command/pack/files.h"
#include "format/paths.h"
#include "load/loaders.h"
#include "packing/digest_copy.h"

/* A call, and not a bare query, so that it is tried again if a running job merges its segments meanwhile. */
typedef struct {
    trc_method method;
    trc_digest_copy *copy;
} copying;

static trc_status start_digest(trc_call *call) {
    return trc_digest_copy_start(((const copying *)call->method)->copy, &call->query, &call->error);
}

static trc_status add_step(void *copy, trc_span record, trc_error *error) {
    return trc_digest_copy_add_step(copy, record, error);
}

/* Those that the digest lacks. It counts in *lost those that cannot be read. */
static trc_status add_steps(trc_reader *run, trc_digest_copy *copy, size_t *lost) {
    trc_command *command = run->command;
    TRC_SCOPED(trc_digest_update) update = {0};
    TRC_SCOPED(trc_reader) measurer = {0};
    TRC_TRY(trc_digest_update_prepare(run->trial, trc_names_find(&run->trial->catalog.workers, copy->worker),
                                      copy->now, &update));
    TRC_TRY(trc_reader_new(command, run->source, &measurer));
    TRC_SCOPED(trc_indexer) indexer = {.reader = &measurer, .needed = update.steps.count};
    TRC_SCOPED(trc_progress) progress = trc_progress_begin(command, "Indexing", "steps");
    TRC_TRY(trc_indexer_add_steps(&indexer, &update, &progress, add_step, copy));
    for (const cJSON *warning = indexer.warnings.root != NULL ? indexer.warnings.root->child : NULL;
         warning != NULL; warning = warning->next)
        trc_tell(command, "warning: %s", warning->valuestring);
    *lost += indexer.skipped;
    return TRC_OK;
}

static trc_status copy_worker(trc_reader *run, trc_overlay *overlay, const char *worker,
                              trc_copy_outcome *outcome) {
    trc_error *error = &run->command->error;
    trc_store *store = &overlay->scratch.store;
    TRC_SCOPED(trc_digest_copy)
    copy = {.trial = run->trial, .store = store, .worker = worker, .now = trc_host_now(run->command->host)};
    TRC_TRY(trc_reader_call(run, &(copying){{.start = start_digest}, &copy}.method));
    TRC_TRY(add_steps(run, &copy, &outcome->problems));
    outcome->has_source_lines |= copy.has_source_lines;
    TRC_TRY(trc_digest_copy_finish(&copy, error));
    for (size_t i = 0; i < copy.unchanged.texts.count; i++)
        TRC_TRY(trc_overlay_borrow(overlay, copy.unchanged.texts.items[i], error));

    const trc_path path = trc_path_of_collections(worker);
    TRC_SCOPED(trc_bytes) collections = {0};
    bool is_found = false;
    TRC_TRY(trc_files_fetch((trc_files){run->command, run->source},
                            (trc_request){TRC_REQUEST_READ, path.text, 0, TRC_TO_THE_END}, &collections,
                            &is_found));
    return is_found ? store->append(store, path.text, trc_span_of(&collections), error) : TRC_OK;
}

static trc_status copy_trial(trc_reader *run, trc_overlay *overlay, trc_copy_outcome *outcome) {
    TRC_SCOPED(trc_answer) info = {0};
    TRC_TRY(TRC_ASK(run, &info, "info", {0}));
    for (const cJSON *worker = trc_json_first(info.json, "workers"); worker != NULL; worker = worker->next)
        TRC_TRY(copy_worker(run, overlay, worker->valuestring, outcome));
    trc_store *store = &overlay->scratch.store;
    return trc_json_member_is_true(info.json, "ended")
               ? store->append(store, TRC_END_MARKER, (trc_span){0}, &run->command->error)
               : TRC_OK;
}

static trc_status copy_log(trc_reader *run, trc_overlay *overlay) {
    trc_query *query = trc_loader_of(run->trial)->copy_without_data(run->trial, &overlay->scratch.store);
    const trc_status status = query != NULL ? trc_reader_run(run, query) : TRC_NO_MEMORY;
    trc_query_free(query);
    return status;
}

trc_status trc_pack_without_data(trc_reader *run, trc_overlay *copy, trc_copy_outcome *outcome) {
    outcome->problems = 0;
    TRC_TRY(trc_loader_of(run->trial)->takes_digest ? copy_trial(run, copy, outcome) : copy_log(run, copy));
    TRC_SCOPED(trc_answer) info = {0};
    TRC_TRY(TRC_ASK(run, &info, "info", {0}));
    outcome->problems += (size_t)cJSON_GetArraySize(trc_json_member(info.json, "problems"));
    return TRC_OK;
}
