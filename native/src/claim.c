#include "claim.h"

#include <cJSON.h>

trc_status trc_claim_folder(const trc_folder *folder, trc_error *error) {
    return trc_folder_share(folder)
               ? TRC_OK
               : TRC_FAIL(error, TRC_EXISTS,
                          "%s: \"trialscope index\" is at work here. Start the job when it has finished.",
                          folder->path);
}

static bool is_taken(const trc_folder *folder, const char *worker, int64_t worker_count) {
    if (trc_folder_has(folder, TRC_END_MARKER) ||
        trc_folder_has(folder, trc_path_of_collections(worker).text) ||
        trc_folder_count(folder, trc_path_in_digest(worker, "").text) > 0)
        return true;
    /* Other workers' files are expected only if there are other workers. */
    return worker_count == 1 && (trc_folder_count(folder, TRC_EVENTS_FOLDER) > 0 ||
                                 trc_folder_count(folder, TRC_COLLECTIONS_FOLDER) > 0);
}

/* A worker's collections file is its claim. */
trc_status trc_claim_new(const trc_folder *folder, const char *worker, const trc_collections *collections,
                         trc_error *error) {
    trc_status status = TRC_EXISTS;
    if (!is_taken(folder, worker, collections->worker_count)) {
        char *text = NULL;
        TRC_TRY(trc_collections_encode(collections, &text));
        status = trc_folder_write_new(folder, trc_path_of_collections(worker).text, text, error);
        cJSON_free(text);
    }
    if (status == TRC_EXISTS)
        trc_error_set(
            error,
            "%s already holds a recording, which %s will not overwrite. Choose a new folder, delete this "
            "one, or carry on in it with TRS_RESUME. Workers that share a folder need the same worker_count "
            "and names of their own.",
            folder->path, worker);
    return status;
}

trc_status trc_claim_lock(const trc_folder *folder, const char *worker, int *descriptor, trc_error *error) {
    const trc_status status = trc_folder_lock(folder, trc_path_in_digest(worker, "").text, descriptor, error);
    if (status == TRC_EXISTS)
        trc_error_set(
            error, "%s: another writer is still recording here as %s. Stop that job, or choose a new folder.",
            folder->path, worker);
    return status;
}

/* The end marker makes every step complete, so only the last worker to close may write it. Each leaves its
 * own mark before counting, so at least one of them counts all. */
trc_status trc_claim_close(const trc_folder *folder, const char *worker, size_t worker_count,
                           trc_error *error) {
    if (worker_count > 1) {
        TRC_TRY(trc_folder_append(folder, trc_path_of_closed_marker(worker).text, NULL, 0, error));
        if (trc_folder_count(folder, TRC_CLOSED_FOLDER) < worker_count)
            return TRC_OK;
    }
    return trc_folder_append(folder, TRC_END_MARKER, NULL, 0, error);
}

void trc_claim_reopen(const trc_folder *folder, const char *worker) {
    trc_folder_remove(folder, trc_path_of_closed_marker(worker).text);
    trc_folder_remove(folder, TRC_END_MARKER);
}
