#include "trial/file_sizes.h"

#include "base/endian.h"

#include <inttypes.h>

static trc_file *find_file(trc_trial *trial, const char *path) {
    const uint32_t id = trc_names_find(&trial->catalog.file_paths, path);
    return id != TRC_NO_ID ? &trial->catalog.files.items[id] : NULL;
}

trc_status trc_file_note_problem(trc_trial *trial, const char *path, const char *cause, const char *remedy) {
    trc_file *file = find_file(trial, path);
    if (file != NULL)
        file->size_confirmed = false;
    return trc_problems_note(&trial->problems, path, TRC_WHOLE_FILE, cause, remedy);
}

static trc_status receive_size(trc_task *task, const trc_reply *reply) {
    if (reply->outcome != TRC_REPLY_OK || reply->size != sizeof(uint64_t))
        return trc_task_note_failure(task, reply);
    trc_trial *trial = task->query->trial;
    const char *path = task->request.path;
    trc_file *file = find_file(trial, path);
    const uint64_t size = trc_load_u64(reply->bytes);
    if (size >= file->needed_size) {
        file->size_confirmed = true;
        trc_problems_clear(&trial->problems, path, TRC_WHOLE_FILE);
        return TRC_OK;
    }
    trc_error cause;
    trc_error_set(&cause,
                  "the file is cut short: it has %" PRIu64 " bytes, and its index points up to byte %" PRIu64,
                  size, file->needed_size);
    return trc_file_note_problem(trial, path, cause.message, TRC_REMEDY_CUT_SHORT);
}

static trc_status request_sizes(trc_query *query) {
    const trc_catalog *catalog = &query->trial->catalog;
    for (size_t id = 0; id < catalog->files.count; id++) {
        const char *path = catalog->file_paths.texts.items[id];
        const trc_file *file = &catalog->files.items[id];
        /* A scan has seen for itself where a file ends. */
        if (!file->size_confirmed && file->needed_size > 0 &&
            trc_trial_file_progress(query->trial, path) == TRC_FILE_INDEXED)
            TRC_TRY(trc_query_request(query, TRC_REQUEST_SIZE, path, receive_size));
    }
    return TRC_OK;
}

trc_query *trc_file_sizes_query_new(trc_trial *trial) {
    return trc_query_new(trial, sizeof(trc_query), request_sizes);
}
