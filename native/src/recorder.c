#include "recorder.h"

#include "base/endian.h"
#include "base/text.h"
#include "crc32c_hardware.h"
#include "format/collections.h"
#include "format/index.h"
#include "format/record.h"
#include "format/reduction.h"
#include "spool.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct trc_recorder {
    trc_worker_name worker;
    bool checksums;
    trc_crc32c crc;
    trc_folder folder;
    trc_spool *spool;

    trc_collections collections;
    bool collections_changed;
    trc_names tensor_names;
    TRC_ARRAY(int64_t) step_after_last_write; /* by tensor; 0 if never written */
    int64_t next_step;
    int64_t next_mode_steps[TRC_GLOBAL + 1];

    bool in_step;
    trc_step step;
    trc_index index;      /* of the open step */
    uint64_t events_size; /* of the open step */
    trc_bytes head, tail; /* reused for each record */
};

void trc_recorder_free(trc_recorder *recorder) {
    trc_spool_free(recorder->spool);
    trc_folder_close(&recorder->folder);
    trc_collections_release(&recorder->collections);
    trc_names_release(&recorder->tensor_names);
    trc_index_release(&recorder->index);
    free(recorder->step_after_last_write.items);
    free(recorder->head.items);
    free(recorder->tail.items);
    free(recorder);
}

static bool is_taken(const trc_recorder *recorder, const char *collections_path) {
    const trc_folder *folder = &recorder->folder;
    if (trc_folder_has(folder, TRC_END_MARKER) || trc_folder_has(folder, collections_path))
        return true;
    /* Other workers' files are expected only if there are other workers. */
    return recorder->collections.worker_count == 1 && (trc_folder_count(folder, TRC_EVENTS_FOLDER) > 0 ||
                                                       trc_folder_count(folder, TRC_COLLECTIONS_FOLDER) > 0);
}

/* A worker's collections file is its claim on the folder. */
static trc_status claim_folder(trc_recorder *recorder, trc_error *error) {
    const trc_folder *folder = &recorder->folder;
    const trc_path path = trc_path_of_collections(recorder->worker.text);
    trc_status status = TRC_EXISTS;
    if (!is_taken(recorder, path.text)) {
        char *text = NULL;
        TRC_TRY(trc_collections_encode(&recorder->collections, &text));
        status = trc_folder_write_new(folder, path.text, text, error);
        cJSON_free(text);
    }
    if (status == TRC_EXISTS)
        trc_error_set(error,
                      "%s already holds a recording, which %s will not overwrite. Choose a new folder, "
                      "or delete this one. Workers that share a folder need the same worker_count and names "
                      "of their own.",
                      folder->path, recorder->worker.text);
    return status;
}

static trc_status start(trc_recorder *recorder, const char *directory, size_t queue_size_bytes,
                        trc_error *error) {
    TRC_TRY(trc_folder_open(&recorder->folder, directory, error));
    trc_collection *always_present = NULL;
    TRC_TRY(trc_collections_get(&recorder->collections, TRC_DEFAULT_COLLECTION, &always_present));
    TRC_TRY(trc_spool_new(&recorder->folder, queue_size_bytes, &recorder->spool, error));
    return claim_folder(recorder, error);
}

trc_status trc_recorder_open(const char *directory, const trc_recorder_options *options,
                             trc_recorder **recorder, trc_error *error) {
    TRC_TRY(trc_worker_check(options->worker, error));
    trc_recorder *opened = calloc(1, sizeof *opened);
    if (opened == NULL)
        return TRC_NO_MEMORY;
    snprintf(opened->worker.text, sizeof opened->worker.text, "%s", options->worker);
    opened->checksums = options->checksums;
    opened->collections.worker_count = (int64_t)options->worker_count;
    trc_crc32c_init(&opened->crc);
    trc_crc32c_use_hardware(&opened->crc);

    const trc_status status = start(opened, directory, options->queue_size_bytes, error);
    if (status == TRC_OK)
        *recorder = opened;
    else
        trc_recorder_free(opened);
    return status;
}

trc_status trc_recorder_begin_step(trc_recorder *recorder, trc_step step, trc_error *error) {
    if (recorder->in_step)
        return TRC_FAIL(error, TRC_BAD_ARGUMENT,
                        "Step %" PRId64 " is still open. Call trs_writer_end_step first.",
                        recorder->step.global);
    if (step.global < 0)
        step.global = recorder->next_step;
    if (step.mode == TRC_GLOBAL)
        step.in_mode = step.global;
    if (step.in_mode < 0)
        step.in_mode = recorder->next_mode_steps[step.mode];
    if (step.global > TRC_MAX_INTEGER || step.in_mode > TRC_MAX_INTEGER)
        return TRC_FAIL(error, TRC_BAD_ARGUMENT, "A step's numbers must be below 2^53.");
    if (step.global < recorder->next_step)
        return TRC_FAIL(error, TRC_BAD_ARGUMENT,
                        "Step %" PRId64 " does not come after step %" PRId64
                        ". The step counts across modes; "
                        "pass a mode's own count as mode_step.",
                        step.global, recorder->next_step - 1);
    recorder->next_step = step.global + 1;
    recorder->next_mode_steps[step.mode] = step.in_mode + 1;
    recorder->in_step = true;
    recorder->step = step;
    recorder->index.records.count = 0;
    recorder->events_size = 0;
    return TRC_OK;
}

trc_status trc_recorder_add_member(trc_recorder *recorder, const char *collection, trc_member_kind kind,
                                   const char *text) {
    trc_collection *found = NULL;
    TRC_TRY(trc_collections_get(&recorder->collections, collection, &found));
    trc_names *members = kind == TRC_MEMBER_BY_NAME ? &found->tensors : &found->patterns;
    const size_t count_before = members->texts.count;
    TRC_TRY(trc_names_add(members, text, NULL));
    recorder->collections_changed |= members->texts.count != count_before;
    return TRC_OK;
}

static trc_status require_open_step(const trc_recorder *recorder, trc_error *error) {
    if (!recorder->in_step)
        return TRC_FAIL(error, TRC_BAD_ARGUMENT, "No step is open. Call trs_writer_begin_step first.");
    return TRC_OK;
}

static double seconds_since_1970(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static trc_status spool_record(trc_recorder *recorder, const trc_event *event, const void *content,
                               uint64_t *record_size, trc_error *error) {
    recorder->head.count = recorder->tail.count = 0;
    TRC_TRY(trc_event_encode(event, &recorder->head, &recorder->tail));
    const struct {
        const uint8_t *bytes;
        size_t size;
    } payload[] = {
        {recorder->head.items, recorder->head.count},
        {content, (size_t)trc_event_content_size(event)},
        {recorder->tail.items, recorder->tail.count},
    };
    const uint64_t payload_size = (uint64_t)payload[0].size + payload[1].size + payload[2].size;
    *record_size = payload_size + TRC_RECORD_FRAMING_SIZE;

    uint8_t header[TRC_RECORD_HEADER_SIZE];
    trc_record_encode_header(&recorder->crc, payload_size, header);
    TRC_TRY(trc_spool_append(recorder->spool, header, sizeof header, error));
    uint32_t crc = 0;
    for (size_t i = 0; i < TRC_COUNT_OF(payload); i++) {
        TRC_TRY(trc_spool_append(recorder->spool, payload[i].bytes, payload[i].size, error));
        if (recorder->checksums)
            crc = trc_crc32c_extend(&recorder->crc, crc, payload[i].bytes, payload[i].size);
    }
    uint8_t footer[TRC_RECORD_FOOTER_SIZE];
    trc_store_u32(footer, recorder->checksums ? trc_record_checked_footer(crc) : TRC_RECORD_UNCHECKED_FOOTER);
    return trc_spool_append(recorder->spool, footer, sizeof footer, error);
}

trc_status trc_recorder_write(trc_recorder *recorder, trc_event *event, const void *content,
                              const char *collection, trc_error *error) {
    TRC_TRY(require_open_step(recorder, error));
    uint32_t id = 0;
    TRC_TRY(
        TRC_NAMES_ADD_WITH_ITEM(&recorder->tensor_names, &recorder->step_after_last_write, event->name, &id));
    if (recorder->step_after_last_write.items[id] == recorder->next_step)
        return TRC_FAIL(error, TRC_BAD_ARGUMENT,
                        "\"%s\" has already been written in step %" PRId64
                        ". Give each tensor of a step its own name.",
                        event->name, recorder->step.global);
    recorder->step_after_last_write.items[id] = recorder->next_step;

    trc_reduction reduction = 0;
    const char *described = trc_reduction_parse(event->name, &reduction);
    TRC_TRY(trc_recorder_add_member(recorder, collection, TRC_MEMBER_BY_NAME,
                                    described != NULL ? described : event->name));

    if (recorder->index.records.count == 0)
        trc_spool_begin(recorder->spool,
                        trc_path_of_events(recorder->step.global, recorder->worker.text).text);
    trc_index_record *record = TRC_ARRAY_PUSH(&recorder->index.records);
    if (record == NULL)
        return TRC_NO_MEMORY;
    *record =
        (trc_index_record){.name = recorder->tensor_names.texts.items[id], .offset = recorder->events_size};
    event->step = recorder->step;
    event->wall_time = seconds_since_1970();
    TRC_TRY(spool_record(recorder, event, content, &record->size, error));
    recorder->events_size += record->size;
    return TRC_OK;
}

/* Takes ownership of `text`. */
static trc_status spool_json(trc_recorder *recorder, const char *path, char *text, trc_error *error) {
    trc_spool_begin(recorder->spool, path);
    const trc_status status = trc_spool_append(recorder->spool, text, strlen(text), error);
    cJSON_free(text);
    return status == TRC_OK ? trc_spool_publish(recorder->spool, error) : status;
}

static trc_status spool_collections_if_changed(trc_recorder *recorder, trc_error *error) {
    if (!recorder->collections_changed)
        return TRC_OK;
    recorder->collections_changed = false;
    char *text = NULL;
    TRC_TRY(trc_collections_encode(&recorder->collections, &text));
    return spool_json(recorder, trc_path_of_collections(recorder->worker.text).text, text, error);
}

trc_status trc_recorder_end_step(trc_recorder *recorder, trc_error *error) {
    TRC_TRY(require_open_step(recorder, error));
    recorder->in_step = false;
    if (recorder->index.records.count == 0)
        return TRC_OK;

    /* The index comes last: a reader that sees it must find all that it points to. */
    TRC_TRY(trc_spool_publish(recorder->spool, error));
    TRC_TRY(spool_collections_if_changed(recorder, error));
    const trc_step step = recorder->step;
    const trc_path events_path = trc_path_of_events(step.global, recorder->worker.text);
    trc_index index = recorder->index;
    index.mode = step.mode;
    index.mode_step = step.in_mode;
    index.events_path = events_path.text;
    char *text = NULL;
    TRC_TRY(trc_index_encode(&index, &text));
    return spool_json(recorder, trc_path_of_index(step.global, recorder->worker.text).text, text, error);
}

trc_status trc_recorder_flush(trc_recorder *recorder, trc_error *error) {
    if (!recorder->in_step)
        TRC_TRY(spool_collections_if_changed(recorder, error));
    return trc_spool_drain(recorder->spool, error);
}

/* The end marker makes every step complete, so only the last worker to close may write it. Each leaves its
 * own mark before counting, so at least one of them counts all. */
static trc_status mark_closed(trc_recorder *recorder, trc_error *error) {
    const trc_folder *folder = &recorder->folder;
    const size_t worker_count = (size_t)recorder->collections.worker_count;
    if (worker_count > 1) {
        TRC_TRY(trc_folder_touch(folder, trc_path_of_closed_marker(recorder->worker.text).text, error));
        if (trc_folder_count(folder, TRC_CLOSED_FOLDER) < worker_count)
            return TRC_OK;
    }
    return trc_folder_touch(folder, TRC_END_MARKER, error);
}

trc_status trc_recorder_finish(trc_recorder *recorder, trc_error *error) {
    if (recorder->in_step)
        TRC_TRY(trc_recorder_end_step(recorder, error));
    TRC_TRY(trc_recorder_flush(recorder, error));
    return mark_closed(recorder, error);
}
