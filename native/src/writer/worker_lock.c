/* A worker's collections file is its place in the run, and a lease shows that it is alive. */
#include "writer/worker_lock.h"

#include "format/collections.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static trc_status refuse_as_taken(const trc_worker_lock *worker_lock, trc_error *error) {
    return TRC_FAIL(
        error, TRC_EXISTS,
        "%s already holds a recording, which %s will not overwrite. Choose a new folder, delete this "
        "one, or carry on in it with TRS_RESUME. Workers that share a folder need the same worker_count "
        "and names of their own.",
        worker_lock->folder->path, worker_lock->worker);
}

static trc_status require_vacancy(const trc_worker_lock *worker_lock, trc_error *error) {
    bool has_ended = false;
    size_t digest_files = 0;
    size_t steps = 0;
    TRC_TRY(trc_folder_has(worker_lock->folder, TRC_END_MARKER, &has_ended, error));
    TRC_TRY(trc_folder_count(worker_lock->folder, trc_path_in_digest(worker_lock->worker, "").text,
                             &digest_files, error));
    if (worker_lock->worker_count == 1) /* or they may be other workers' */
        TRC_TRY(trc_folder_count(worker_lock->folder, TRC_EVENTS_FOLDER, &steps, error));
    return has_ended || digest_files + steps > 0 ? refuse_as_taken(worker_lock, error) : TRC_OK;
}

/* The workers that have a place already. */
typedef struct {
    size_t count;
    bool has_this_worker;
    int64_t stated_count; /* 0 if unknown */
} company;

static trc_path folder_of_collections(void) {
    trc_path path = trc_path_of_collections("");
    strrchr(path.text, '/')[1] = '\0';
    return path;
}

static trc_status read_stated_count(const trc_folder *folder, const char *worker, int64_t *count,
                                    trc_error *error) {
    trc_bytes text = {0};
    trc_collections collections = {0};
    trc_status status =
        trc_folder_read(folder, trc_path_of_collections(worker).text, 0, SIZE_MAX, &text, error);
    if (status == TRC_OK)
        status = trc_collections_decode(text.items, text.count, &collections, error);
    *count = collections.worker_count;
    trc_collections_release(&collections);
    free(text.items);
    return status == TRC_DAMAGED ? TRC_OK : status;
}

static trc_status find_company(const trc_worker_lock *worker_lock, company *found, trc_error *error) {
    trc_bytes listing = {0};
    trc_status status = trc_folder_list(worker_lock->folder, folder_of_collections().text, &listing, error);
    trc_worker_name worker;
    for (size_t at = 0; status == TRC_OK && at < listing.count;
         at += strlen((const char *)listing.items + at) + 1) {
        if (!trc_parse_collections_file((const char *)listing.items + at, &worker))
            continue;
        found->count++;
        found->has_this_worker |= strcmp(worker.text, worker_lock->worker) == 0;
        if (found->stated_count == 0)
            status = read_stated_count(worker_lock->folder, worker.text, &found->stated_count, error);
    }
    free(listing.items);
    return status;
}

/* A stranger would make the run's steps wait for it, or end the run when it closed. */
static trc_status require_place(const trc_worker_lock *worker_lock, const company *found, trc_error *error) {
    const bool counts_differ =
        found->stated_count > 0 && found->stated_count != (int64_t)worker_lock->worker_count;
    const bool is_full = found->count >= worker_lock->worker_count;
    if (!worker_lock->resumes)
        return counts_differ || is_full || found->has_this_worker ? refuse_as_taken(worker_lock, error)
                                                                  : TRC_OK;
    if (counts_differ)
        return TRC_FAIL(error, TRC_BAD_ARGUMENT,
                        "%s was recorded with a worker_count of %" PRId64
                        ", and cannot be resumed with %zu. Choose a new folder.",
                        worker_lock->folder->path, found->stated_count, worker_lock->worker_count);
    if (is_full && !found->has_this_worker)
        return TRC_FAIL(error, TRC_BAD_ARGUMENT,
                        "%s has all its workers, and %s is not one of them. Resume under the names that they "
                        "had, or choose a new folder.",
                        worker_lock->folder->path, worker_lock->worker);
    return TRC_OK;
}

static trc_status take_lease(trc_worker_lock *worker_lock, trc_error *error) {
    const trc_folder *folder = worker_lock->folder;
    const trc_path path = trc_path_of_lease(worker_lock->worker);
    trc_finding rival;
    const trc_status status =
        trc_lease_take(&worker_lock->own, folder, path.text, worker_lock->keeps_digest, &rival, error);
    if (status != TRC_EXISTS)
        return status;
    if (!worker_lock->resumes)
        return refuse_as_taken(worker_lock, error);
    trc_error_set(error,
                  "%s: another writer is still recording here as %s, in process %" PRId64
                  " on %s. Stop that job, or choose a new folder.",
                  folder->path, worker_lock->worker, rival.holder.process, rival.holder.host);
    if (rival.is_only_locked)
        trc_error_append(error, " If that machine is down, delete %s/%s.", folder->path, path.text);
    return status;
}

static trc_status write_first_collections(const trc_worker_lock *worker_lock, trc_error *error) {
    const trc_path path = trc_path_of_collections(worker_lock->worker);
    trc_collections collections = {.worker_count = (int64_t)worker_lock->worker_count};
    trc_collection *always_present = NULL;
    char *text = NULL;
    trc_status status = trc_collections_get(&collections, TRC_DEFAULT_COLLECTION, &always_present);
    if (status == TRC_OK)
        status = trc_collections_encode(&collections, &text);
    if (status == TRC_OK)
        status = trc_folder_write_new(worker_lock->folder, path.text, text, error);
    cJSON_free(text);
    trc_collections_release(&collections);
    if (status != TRC_EXISTS)
        return status;
    /* The draft is that of a rival on another machine, or of an earlier attempt that was killed. */
    return worker_lock->resumes ? TRC_OK : refuse_as_taken(worker_lock, error);
}

static trc_status find_place(const trc_worker_lock *worker_lock, company *found, trc_error *error) {
    *found = (company){0};
    TRC_TRY(find_company(worker_lock, found, error));
    return require_place(worker_lock, found, error);
}

/* Where neither lock reaches its machine, `trialscope index` gives way when it sees the lease. */
static trc_status keep_index_out(trc_worker_lock *worker_lock, trc_error *error) {
    const trc_folder *folder = worker_lock->folder;
    const trc_status status = trc_lock_take(&worker_lock->against_index, folder, ".", TRC_LOCK_SHARED, error);
    trc_sighting seen;
    if (status == TRC_EXISTS ||
        (status == TRC_OK && trc_sight(folder, TRC_INDEX_LOCK, &seen) == 0 && seen.is_locked))
        return TRC_FAIL(error, TRC_EXISTS,
                        "%s: \"trialscope index\" is at work here. Start the job when it has finished.",
                        folder->path);
    return status;
}

trc_status trc_worker_lock_take(trc_worker_lock *worker_lock, trc_error *error) {
    if (worker_lock->keeps_digest)
        TRC_TRY(keep_index_out(worker_lock, error));
    if (!worker_lock->resumes)
        TRC_TRY(require_vacancy(worker_lock, error));
    company found;
    TRC_TRY(find_place(worker_lock, &found, error)); /* so that a job that is refused displaces no other */
    TRC_TRY(take_lease(worker_lock, error));
    if (found.has_this_worker)
        return TRC_OK;
    /* A machine's workers come one at a time, so that each finds all who came before it. */
    trc_lock turn;
    trc_status status =
        trc_lock_take(&turn, worker_lock->folder, TRC_COLLECTIONS_FOLDER, TRC_LOCK_ALONE_IN_TURN, error);
    if (status == TRC_OK)
        status = find_place(worker_lock, &found, error);
    if (status == TRC_OK && !found.has_this_worker)
        status = write_first_collections(worker_lock, error);
    trc_lock_release(&turn);
    return status;
}

/* The end marker makes every step complete, so only the last worker to close may write it. Each leaves its
 * own mark before counting, so at least one of them counts all. */
trc_status trc_worker_lock_close(trc_worker_lock *worker_lock, trc_error *error) {
    TRC_TRY(trc_lease_check(&worker_lock->own, error));
    size_t closed = 1;
    if (worker_lock->worker_count > 1) {
        TRC_TRY(
            trc_folder_mark(worker_lock->folder, trc_path_of_closed_marker(worker_lock->worker).text, error));
        TRC_TRY(trc_folder_count(worker_lock->folder, TRC_CLOSED_FOLDER, &closed, error));
    }
    return closed < worker_lock->worker_count ? TRC_OK
                                              : trc_folder_mark(worker_lock->folder, TRC_END_MARKER, error);
}

trc_status trc_worker_lock_reopen(const trc_worker_lock *worker_lock, trc_error *error) {
    TRC_TRY(
        trc_folder_remove(worker_lock->folder, trc_path_of_closed_marker(worker_lock->worker).text, error));
    return trc_folder_remove(worker_lock->folder, TRC_END_MARKER, error);
}

void trc_worker_lock_release(trc_worker_lock *worker_lock) {
    trc_lease_release(&worker_lock->own);
    trc_lock_release(&worker_lock->against_index);
}
