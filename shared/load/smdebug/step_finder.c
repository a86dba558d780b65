#include "load/smdebug/step_finder.h"

#include "fetch/listing.h"
#include "load/smdebug/index.h"
#include "load/smdebug/scan.h"

#include <stdlib.h>

/* As a step that counts, or as one that has been retired. */
static bool is_in_digest(const trc_step_finder *finder, int64_t step, const char *worker) {
    const trc_catalog *catalog = &finder->query->trial->catalog;
    const trc_step_part *part =
        trc_catalog_find_part(catalog, step, trc_names_find(&catalog->workers, worker));
    if (part != NULL && part->segment != TRC_NO_ID)
        return true;
    const trc_worker_digest *digest = trc_loaded_digest_find(&finder->query->trial->digest, worker);
    return digest != NULL && trc_worker_digest_disowns(digest, step);
}

static int64_t workers_in_digest(const trc_step_finder *finder, int64_t step) {
    const trc_catalog *catalog = &finder->query->trial->catalog;
    int64_t count = 0;
    for (size_t i = trc_catalog_seek_step(catalog, step);
         i < catalog->parts.count && catalog->parts.items[i].step.global == step; i++)
        count += catalog->parts.items[i].segment != TRC_NO_ID;
    return count;
}

static trc_file_progress progress_of(const trc_step_finder *finder, int64_t step, const char *worker) {
    return is_in_digest(finder, step, worker)
               ? TRC_FILE_INDEXED
               : trc_trial_file_progress(finder->query->trial, trc_path_of_events(step, worker).text);
}

/* Listings */

static trc_status receive_index_files(trc_task *task, const trc_reply *reply) {
    trc_step_finder *finder = task->context;
    size_t cursor = 0;
    trc_index_file file;
    trc_worker_name worker;
    for (const char *name; (name = trc_reply_next_name(reply, &cursor)) != NULL;) {
        if (!trc_parse_step_file(name, TRC_INDEX_SUFFIX, &file.step, &worker))
            continue;
        finder->has_found_any = true;
        TRC_TRY(trc_names_add(&finder->worker_names, worker.text, &file.worker));
        TRC_TRY(TRC_ARRAY_ADD(&finder->index_files, file));
    }
    return trc_task_check_listing(task, reply);
}

static trc_status receive_index_folders(trc_task *task, const trc_reply *reply) {
    return trc_task_list_numbered_folders(task, reply, receive_index_files);
}

static trc_status receive_event_folders(trc_task *task, const trc_reply *reply) {
    trc_step_finder *finder = task->context;
    size_t cursor = 0;
    int64_t step = 0;
    for (const char *name; (name = trc_reply_next_name(reply, &cursor)) != NULL;)
        if (trc_parse_numbered_folder(name, &step))
            TRC_TRY(TRC_ARRAY_ADD(&finder->event_steps, step));
    return trc_task_check_listing(task, reply);
}

trc_status trc_finder_list_folders(trc_step_finder *finder) {
    if (finder->has_index_folder && !finder->has_digest_folder)
        TRC_TRY(trc_query_request(finder->query, TRC_REQUEST_LIST, TRC_INDEX_FOLDER, receive_index_folders,
                                  finder));
    return finder->has_events_folder ? trc_query_request(finder->query, TRC_REQUEST_LIST, TRC_EVENTS_FOLDER,
                                                         receive_event_folders, finder)
                                     : TRC_OK;
}

size_t trc_finder_listed_count(const trc_step_finder *finder) {
    return finder->event_steps.count + (finder->has_digest_folder ? 0 : finder->index_files.count);
}

/* Keeps only the step folders that may hold something that the digest lacks, which with a whole digest is
 * none. */
static size_t keep_uncovered(const trc_step_finder *finder) {
    const int64_t worker_count = trc_trial_worker_count(finder->query->trial);
    int64_t *steps = finder->event_steps.items;
    size_t kept = 0;
    for (size_t i = 0; i < finder->event_steps.count; i++) {
        const int64_t digested = workers_in_digest(finder, steps[i]);
        if (digested == 0 || digested < worker_count)
            steps[kept++] = steps[i];
    }
    if (kept > 1)
        qsort(steps, kept, sizeof *steps, trc_steps_compare);
    return kept;
}

trc_status trc_finder_list_indexes(trc_step_finder *finder) {
    finder->event_steps.count = keep_uncovered(finder);
    trc_path listed = {0};
    for (size_t i = 0; finder->has_digest_folder && finder->has_index_folder && i < finder->event_steps.count;
         i++) {
        const trc_path folder = trc_path_of_index_folder(finder->event_steps.items[i]);
        if (strcmp(folder.text, listed.text) != 0)
            TRC_TRY(
                trc_query_request(finder->query, TRC_REQUEST_LIST, folder.text, receive_index_files, finder));
        listed = folder;
    }
    return TRC_OK;
}

/* Steps */

trc_status trc_finder_read_indexes(trc_step_finder *finder) {
    _Static_assert(offsetof(trc_index_file, step) == 0, "trc_steps_compare reads the step at the start");
    if (finder->index_files.count > 1)
        qsort(finder->index_files.items, finder->index_files.count, sizeof(trc_index_file),
              trc_steps_compare);
    for (size_t i = 0; i < finder->index_files.count; i++) {
        const trc_index_file file = finder->index_files.items[i];
        const char *worker = finder->worker_names.texts.items[file.worker];
        if (!is_in_digest(finder, file.step, worker))
            TRC_TRY(trc_smdebug_read_index(finder->query, file.step, worker));
    }
    return TRC_OK;
}

static trc_status receive_event_files(trc_task *task, const trc_reply *reply) {
    trc_step_finder *finder = task->context;
    size_t cursor = 0;
    int64_t step = 0;
    trc_worker_name worker;
    for (const char *name; (name = trc_reply_next_name(reply, &cursor)) != NULL;) {
        if (!trc_parse_step_file(name, TRC_EVENTS_SUFFIX, &step, &worker))
            continue;
        finder->has_found_any = true;
        if (progress_of(finder, step, worker.text) == TRC_FILE_UNREAD)
            TRC_TRY(trc_smdebug_scan(task->query, step, worker.text));
    }
    return trc_task_check_listing(task, reply);
}

/* Below this step, every worker's digest has all that it wrote. */
static int64_t digest_is_whole_below(const trc_trial *trial) {
    int64_t step = INT64_MAX;
    int64_t whole_count = 0;
    for (size_t i = 0; i < trial->digest.workers.count; i++) {
        const trc_worker_digest *digest = trial->digest.workers.items[i];
        const trc_manifest *manifest = &digest->journal.manifest;
        whole_count += trc_worker_digest_is_whole(digest);
        if (manifest->indexed && manifest->whole_below < step)
            step = manifest->whole_below;
    }
    return whole_count > 0 && whole_count >= trc_trial_worker_count(trial) ? step : 0;
}

/* Lists only the step folders that could hold a file with no index, which in a sound trial is none. */
trc_status trc_finder_scan_the_rest(trc_step_finder *finder) {
    const int64_t worker_count = trc_trial_worker_count(finder->query->trial);
    const int64_t whole_below = digest_is_whole_below(finder->query->trial);
    size_t next_index = 0;
    for (size_t i = 0; i < finder->event_steps.count; i++) {
        const int64_t step = finder->event_steps.items[i];
        int64_t indexed = 0;
        bool has_bad_index = false;
        for (; next_index < finder->index_files.count && finder->index_files.items[next_index].step <= step;
             next_index++) {
            const trc_index_file file = finder->index_files.items[next_index];
            if (file.step == step) {
                indexed++;
                has_bad_index |= progress_of(finder, step, finder->worker_names.texts.items[file.worker]) !=
                                 TRC_FILE_INDEXED;
            }
        }
        /* Often one worker records for all, and then only the digest can say that the others wrote nothing.
         */
        if (indexed == 0 || has_bad_index || (indexed < worker_count && step >= whole_below))
            TRC_TRY(trc_query_request(finder->query, TRC_REQUEST_LIST, trc_path_of_step_folder(step).text,
                                      receive_event_files, finder));
    }
    return TRC_OK;
}

void trc_finder_release(trc_step_finder *finder) {
    trc_names_release(&finder->worker_names);
    free(finder->index_files.items);
    free(finder->event_steps.items);
    *finder = (trc_step_finder){0};
}
