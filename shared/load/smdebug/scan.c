#include "load/smdebug/scan.h"

#include "fetch/file_sizes.h"
#include "fetch/record_task.h"
#include "format/paths.h"
#include "format/record.h"
#include "load/common/limits.h"

#include <inttypes.h>
#include <stdio.h>

enum { WINDOW_SIZE = 256 << 10 };

/* Passes from task to task as the scan moves through the file. */
typedef struct {
    int64_t step;
    trc_worker_name worker;
    uint32_t part; /* TRC_NO_ID until the first record gives the mode */
    bool lost;     /* looking for the next header, after a damaged one */
} scan_state;

typedef struct {
    trc_task task;
    scan_state state;
} window_task;

typedef struct {
    trc_record_task record;
    scan_state state;
} large_record_task;

static trc_status scan_from(trc_query *query, const char *path, uint64_t offset, const scan_state *state);

static trc_status add_record(trc_task *task, scan_state *state, const trc_event *event, uint64_t offset,
                             uint64_t size) {
    trc_trial *trial = task->query->trial;
    if (state->part == TRC_NO_ID) {
        /* As with an index, the file's name gives the step and its first record the mode. */
        trc_step step = {state->step, event->step.in_mode, event->step.mode};
        if (step.mode == TRC_GLOBAL && step.in_mode == event->step.global)
            step.in_mode = state->step;
        TRC_TRY(trc_catalog_list_part(&trial->catalog, step, state->worker.text, task->request.path,
                                      &state->part));
    }
    TRC_TRY(trc_catalog_add_record(&trial->catalog, state->part, event->name, offset, size));
    return trc_check_tensor_count(task->query);
}

static trc_status note_damage(window_task *window, uint64_t offset, const char *phrase) {
    return trc_record_note_damage(window->task.query->trial, window->task.request.path, offset, phrase);
}

static trc_status begin_large_record(trc_record_task *record, const trc_event *event) {
    return add_record(&record->task, &((large_record_task *)record)->state, event, record->offset,
                      record->size);
}

static trc_status end_large_record(trc_record_task *record, const trc_error *failure) {
    scan_state *state = &((large_record_task *)record)->state;
    (void)failure; /* it has been noted */
    return scan_from(record->task.query, record->task.request.path, record->offset + record->size, state);
}

static trc_status hand_over_large_record(window_task *window, uint64_t offset, uint64_t size) {
    static const trc_record_consumer consumer = {.begin = begin_large_record, .end = end_large_record};
    large_record_task *large = trc_record_task_at(window->task.query, sizeof *large,
                                                  window->task.request.path, offset, size, &consumer);
    if (large == NULL)
        return TRC_NO_MEMORY;
    large->state = window->state;
    return TRC_OK;
}

static trc_status scan_record(window_task *window, const uint8_t *record, uint64_t offset, size_t size) {
    trc_event event;
    trc_error phrase;
    trc_status status = trc_record_decode(&window->task.query->trial->crc, record, size, &event, &phrase);
    if (status != TRC_OK)
        return status == TRC_DAMAGED ? note_damage(window, offset, phrase.message) : status;
    status = add_record(&window->task, &window->state, &event, offset, size);
    trc_event_release(&event);
    return status;
}

static trc_status finish_file(window_task *window, uint64_t offset, size_t bytes_left) {
    trc_trial *trial = window->task.query->trial;
    trc_error cause;
    if (offset + bytes_left == 0)
        trc_error_set(&cause, "the file is empty");
    else if (bytes_left > 0 && !window->state.lost)
        trc_error_set(&cause, "the file is cut short, within the record at byte %" PRIu64, offset);
    else
        return trc_trial_set_file_progress(trial, window->task.request.path, TRC_FILE_SCANNED);
    return trc_file_note_problem(trial, window->task.request.path, cause.message, TRC_REMEDY_COPY_AGAIN);
}

static trc_status receive_window(trc_task *task, const trc_reply *reply) {
    if (reply->outcome != TRC_REPLY_OK)
        return trc_task_note_failure(task, reply);
    window_task *window = (window_task *)task;
    const trc_crc32c *crc = &task->query->trial->crc;
    const uint64_t start = task->request.offset;
    const bool reaches_end = reply->size < task->request.size;

    size_t at = 0;
    while (reply->size - at >= TRC_RECORD_HEADER_SIZE) {
        uint64_t size = 0;
        if (!trc_record_decode_header(crc, reply->bytes + at, &size)) {
            if (!window->state.lost)
                TRC_TRY(note_damage(window, start + at, "has a damaged header"));
            window->state.lost = true;
            at++;
            continue;
        }
        window->state.lost = false;
        if (size > reply->size - at) {
            if (size > WINDOW_SIZE && !reaches_end)
                return hand_over_large_record(window, start + at, size);
            break;
        }
        TRC_TRY(scan_record(window, reply->bytes + at, start + at, (size_t)size));
        at += (size_t)size;
    }
    if (reaches_end)
        return finish_file(window, start + at, reply->size - at);
    trc_task_read_more(task, start + at, WINDOW_SIZE);
    return TRC_OK;
}

static trc_status scan_from(trc_query *query, const char *path, uint64_t offset, const scan_state *state) {
    const trc_request request = {TRC_REQUEST_READ, path, offset, WINDOW_SIZE};
    window_task *window = trc_task_new(query, sizeof *window, request, receive_window);
    if (window == NULL)
        return TRC_NO_MEMORY;
    window->state = *state;
    return TRC_OK;
}

trc_status trc_smdebug_scan(trc_query *query, int64_t step, const char *worker) {
    scan_state state = {.step = step, .part = TRC_NO_ID};
    snprintf(state.worker.text, sizeof state.worker.text, "%s", worker);
    query->trial->is_scanning = true;
    return scan_from(query, trc_path_of_events(step, worker).text, 0, &state);
}
