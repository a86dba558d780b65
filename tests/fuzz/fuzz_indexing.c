/* What `trialscope index` does to a folder: it reads events, and seals and merges whatever digest is there.
 */
#include "host.h"

#include "indexing/digest_update.h"
#include "indexing/step_digest.h"
#include "load/loaders.h"

/* A step that cannot be read is left out. */
static trc_status add_step(fuzz_host *host, const trc_digest_update *update, int64_t step,
                           trc_digest_writer *writer, bool *is_whole) {
    const uint32_t attempt = trc_manifest_attempt_at(&update->manifest, step);
    trc_query *query = trc_step_digest_query_new(host->trial, update->worker, step, attempt,
                                                 trc_manifest_attempt_start(&update->manifest, attempt));
    trc_status status = fuzz_run(host, query);
    REQUIRE(status != TRC_NO_MEMORY);
    *is_whole &= status == TRC_OK;
    trc_error error;
    status = status == TRC_OK ? trc_digest_writer_add(writer, trc_step_digest_query_answer(query), &error)
                              : TRC_OK;
    trc_query_free(query);
    return status;
}

static trc_status carry_out(fuzz_host *host, const trc_digest_update *update, trc_digest_writer **writer) {
    trc_error error;
    TRC_TRY(trc_worker_check(update->worker, &error));
    TRC_TRY(trc_digest_update_begin(host->trial, update, &host->folder->store, writer, &error));
    bool is_whole = true;
    for (size_t i = 0; i < update->steps.count; i++)
        TRC_TRY(add_step(host, update, update->steps.items[i], *writer, &is_whole));
    const trc_ending ending = {.closed = host->trial->ended,
                               .whole_below = is_whole ? trc_digest_update_end_step(host->trial) : 0};
    return trc_digest_writer_finish(*writer, ending, &error);
}

static void index_worker(fuzz_host *host, uint32_t worker) {
    trc_digest_update update;
    trc_digest_writer *writer = NULL;
    if (trc_digest_update_prepare(host->trial, worker, 1, &update) == TRC_OK &&
        update.kind != TRC_UPDATE_BLOCKED)
        REQUIRE(carry_out(host, &update, &writer) != TRC_NO_MEMORY);
    trc_digest_writer_free(writer);
    trc_digest_update_release(&update);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_folder folder = fuzz_folder_of((trc_span){data, size});
    fuzz_host host;
    if (fuzz_open(&host, &folder) && trc_loader_of(host.trial)->takes_digest) {
        fuzz_ask(&host, "verify", "\"digestOnly\":true");
        for (uint32_t worker = 0; worker < host.trial->catalog.workers.texts.count; worker++)
            index_worker(&host, worker);
        fuzz_ask(&host, "refresh", " ");
        fuzz_ask(&host, "verify", " ");
    }
    fuzz_close(&host);
    fuzz_folder_release(&folder);
    return 0;
}
