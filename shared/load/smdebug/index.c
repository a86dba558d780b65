#include "load/smdebug/index.h"

#include "format/index.h"
#include "load/common/limits.h"
#include "load/smdebug/scan.h"

#include <stdio.h>

typedef struct {
    trc_task task;
    int64_t step;
    bool falls_back;
    trc_worker_name worker;
} index_task;

static trc_status add_index(trc_trial *trial, int64_t step, const char *worker, const trc_index *index) {
    if (index->records.count + index->shapes.count > 0) {
        trc_catalog *catalog = &trial->catalog;
        uint32_t part = 0;
        TRC_TRY(trc_catalog_list_part(catalog, (trc_step){step, index->mode_step, index->mode}, worker,
                                      index->events_path, &part));
        for (size_t i = 0; i < index->records.count; i++) {
            const trc_index_record *record = &index->records.items[i];
            TRC_TRY(trc_catalog_add_record(catalog, part, record->name, record->offset, record->size));
        }
        for (size_t i = 0; i < index->shapes.count; i++)
            TRC_TRY(trc_catalog_add_shape(catalog, part, index->shapes.items[i].name,
                                          &index->shapes.items[i].shape));
        TRC_TRY(trc_trial_set_file_progress(trial, index->events_path, TRC_FILE_INDEXED));
    }
    return trc_trial_set_file_progress(trial, trc_path_of_events(step, worker).text, TRC_FILE_INDEXED);
}

static trc_file_progress progress_of(const trc_query *query, int64_t step, const char *worker) {
    return trc_trial_file_progress(query->trial, trc_path_of_events(step, worker).text);
}

static trc_status decode(index_task *self, const trc_reply *reply) {
    trc_index index;
    trc_error cause;
    trc_status status = trc_index_decode(reply->bytes, reply->size, &index, &cause);
    if (status == TRC_OK)
        status = add_index(self->task.query->trial, self->step, self->worker.text, &index);
    trc_index_release(&index);
    TRC_TRY(trc_check_tensor_count(self->task.query));
    return trc_task_note_if_damaged(&self->task, status, &cause, TRC_REMEDY_INDEX);
}

static trc_status receive_index(trc_task *task, const trc_reply *reply) {
    index_task *self = (index_task *)task;
    if (reply->outcome == TRC_REPLY_OK)
        TRC_TRY(decode(self, reply));
    else if (reply->outcome != TRC_REPLY_MISSING || !self->falls_back)
        TRC_TRY(trc_task_note_failure(task, reply));
    return self->falls_back && progress_of(task->query, self->step, self->worker.text) == TRC_FILE_UNREAD
               ? trc_smdebug_scan(task->query, self->step, self->worker.text)
               : TRC_OK;
}

static trc_status request_index(trc_query *query, int64_t step, const char *worker, bool falls_back) {
    if (progress_of(query, step, worker) == TRC_FILE_INDEXED)
        return TRC_OK;
    const trc_path path = trc_path_of_index(step, worker);
    index_task *task = trc_task_new(
        query, sizeof *task, (trc_request){TRC_REQUEST_READ, path.text, 0, TRC_TO_THE_END}, receive_index);
    if (task == NULL)
        return TRC_NO_MEMORY;
    task->step = step;
    task->falls_back = falls_back;
    snprintf(task->worker.text, sizeof task->worker.text, "%s", worker);
    return TRC_OK;
}

trc_status trc_smdebug_read_index(trc_query *query, int64_t step, const char *worker) {
    return request_index(query, step, worker, false);
}

trc_status trc_smdebug_load_step(trc_query *query, int64_t step, const char *worker) {
    return request_index(query, step, worker, true);
}
