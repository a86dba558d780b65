#include "writer/digest_recorder.h"

#include "base/endian.h"
#include "digest/digest_writer.h"
#include "digest/journal.h"
#include "system/folder_store.h"
#include "system/wall_time.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct trc_digest_recorder {
    trc_write_queue *queue;
    const trc_crc32c *crc;
    const char *worker;

    /* The write queue's thread's */
    trc_folder_store store;
    trc_digest_writer *digest_writer;
    const trc_manifest *first_manifest; /* while opening */
    double copy_seconds, last_copy_time;

    /* The caller's thread's */
    uint32_t attempt;
    int64_t attempt_start;
    trc_step_draft draft;
    trc_bytes record;
    trc_stats_state state;
    trc_histogram histogram;
};

/* Jobs for the write queue's thread */

static trc_status publish_roster(trc_digest_recorder *recorder, const trc_bytes *listing, trc_names *workers,
                                 bool *has_grown, trc_error *error) {
    const size_t count_before = workers->texts.count;
    trc_worker_name worker;
    trc_error unused;
    for (size_t at = 0; at < listing->count; at += strlen((const char *)listing->items + at) + 1) {
        bool has_journal = false;
        if (trc_parse_worker_folder((const char *)listing->items + at, &worker) &&
            trc_worker_check(worker.text, &unused) == TRC_OK)
            TRC_TRY(trc_folder_has(recorder->store.folder, trc_path_in_digest(worker.text, TRC_JOURNAL).text,
                                   &has_journal, error));
        if (has_journal)
            TRC_TRY(trc_names_add(workers, worker.text, NULL));
    }
    *has_grown = workers->texts.count > count_before;
    return *has_grown ? trc_digest_writer_write_roster(recorder->digest_writer, workers, error) : TRC_OK;
}

/* Workers that start together overwrite each other's rosters. Each looks again after writing, so the last one
 * to be written has them all. */
static trc_status join_roster(trc_digest_recorder *recorder, trc_error *error) {
    trc_names workers = {0};
    trc_bytes listing = {0};
    trc_status status = TRC_OK;
    for (bool has_grown = true; status == TRC_OK && has_grown;) {
        listing.count = 0;
        status = trc_folder_list(recorder->store.folder, TRC_DIGEST_WORKERS_FOLDER, &listing, error);
        if (status == TRC_OK)
            status = publish_roster(recorder, &listing, &workers, &has_grown, error);
    }
    free(listing.items);
    trc_names_release(&workers);
    return status;
}

static trc_status open_digest_writer(void *context, trc_span nothing, trc_error *error) {
    (void)nothing;
    trc_digest_recorder *recorder = context;
    TRC_TRY(trc_digest_writer_open(&recorder->store.store, recorder->crc, recorder->worker,
                                   recorder->first_manifest, &recorder->digest_writer, error));
    return join_roster(recorder, error);
}

static trc_status restart(void *context, trc_span step_bytes, trc_error *error) {
    int64_t step = 0;
    memcpy(&step, step_bytes.bytes, sizeof step);
    return trc_digest_writer_restart(((trc_digest_recorder *)context)->digest_writer, step, error);
}

static trc_status add_in_batches(trc_digest_recorder *recorder, trc_span record, trc_error *error) {
    trc_digest_writer *writer = recorder->digest_writer;
    TRC_TRY(trc_write_queue_may_hold(recorder->queue, trc_digest_writer_held_size(writer) + record.size)
                ? trc_digest_writer_add_from_backlog(writer, record, error)
                : trc_digest_writer_add(writer, record, error));
    trc_write_queue_note_held(recorder->queue, trc_digest_writer_held_size(writer));
    return TRC_OK;
}

static trc_status add_step(void *context, trc_span record, trc_error *error) {
    trc_digest_recorder *recorder = context;
    if (recorder->copy_seconds <= 0)
        return add_in_batches(recorder, record, error);
    TRC_TRY(trc_digest_writer_add(recorder->digest_writer, record, error));
    const double now = trc_wall_time();
    const double pause = recorder->copy_seconds * (record.size >= TRC_LARGE_STEP ? TRC_LARGE_STEP_ROUNDS : 1);
    if (fabs(now - recorder->last_copy_time) < pause && /* the clock may be set back */
        !trc_digest_writer_is_sealed(recorder->digest_writer))
        return TRC_OK;
    recorder->last_copy_time = now;
    return trc_digest_writer_prepare_copy(recorder->digest_writer, error);
}

typedef struct {
    uint64_t max_bytes;
    int64_t step;
} exhaustion;

static trc_status note_exhaustion(void *context, trc_span bytes, trc_error *error) {
    exhaustion noted;
    memcpy(&noted, bytes.bytes, sizeof noted);
    return trc_digest_writer_note_spent_budget(((trc_digest_recorder *)context)->digest_writer,
                                               noted.max_bytes, noted.step, error);
}

static trc_status close_digest_writer(void *context, trc_span mark, trc_error *error) {
    const trc_ending ending = {.closed = true, .closing_mark = trc_load_u32(mark.bytes)};
    return trc_digest_writer_finish(((trc_digest_recorder *)context)->digest_writer, ending, error);
}

/* The caller's thread */

trc_status trc_digest_recorder_open(const trc_folder *folder, trc_write_queue *queue, const trc_crc32c *crc,
                                    const char *worker, const trc_manifest *manifest, double copy_seconds,
                                    trc_digest_recorder **recorder, trc_error *error) {
    trc_digest_recorder *opened = *recorder = calloc(1, sizeof *opened);
    if (opened == NULL)
        return TRC_NO_MEMORY;
    opened->queue = queue;
    opened->crc = crc;
    opened->worker = worker;
    opened->store = trc_folder_store_of(folder);
    opened->first_manifest = manifest;
    opened->copy_seconds = copy_seconds;
    opened->attempt = (uint32_t)manifest->restarts.count;
    return trc_write_queue_run(queue, open_digest_writer, opened, (trc_span){0}, error);
}

trc_status trc_digest_recorder_restart(trc_digest_recorder *recorder, int64_t step, trc_error *error) {
    recorder->attempt++;
    recorder->attempt_start = step;
    return trc_write_queue_run(recorder->queue, restart, recorder,
                               (trc_span){(const uint8_t *)&step, sizeof step}, error);
}

trc_status trc_digest_recorder_note_spent_budget(trc_digest_recorder *recorder, uint64_t max_bytes,
                                                 int64_t step, trc_error *error) {
    const exhaustion noted = {max_bytes, step};
    return trc_write_queue_send(recorder->queue, note_exhaustion, recorder,
                                (trc_span){(const uint8_t *)&noted, sizeof noted}, error);
}

void trc_digest_recorder_begin_tensor(trc_digest_recorder *recorder) {
    recorder->state = (trc_stats_state){0};
    recorder->histogram.zeros = recorder->histogram.bins.count = 0;
}

trc_status trc_digest_recorder_measure(trc_digest_recorder *recorder, trc_dtype dtype, trc_span piece) {
    return trc_stats_add(trc_kernel_best(), &recorder->state, &recorder->histogram, dtype, piece.bytes,
                         piece.size / trc_dtype_size(dtype));
}

trc_status trc_digest_recorder_add_row(trc_digest_recorder *recorder, const trc_label *label, trc_row *row,
                                       const trc_shape *shape, const trc_histogram *histogram) {
    row->order = recorder->draft.tracks.count;
    return trc_step_draft_add(&recorder->draft, label, row, shape, histogram);
}

trc_status trc_digest_recorder_add_tensor(trc_digest_recorder *recorder, const trc_event *event,
                                          const void *content, const trc_label *label, trc_row place,
                                          const trc_ids *chunk_crcs) {
    const trc_stats stats = trc_stats_finish(&recorder->state);
    trc_row_describe(&place, event->dtype, &stats, content);
    TRC_TRY(trc_digest_recorder_add_row(recorder, label, &place, &event->shape, &recorder->histogram));
    return trc_rows_add_chunk_crcs(&recorder->draft.rows, chunk_crcs->items, chunk_crcs->count);
}

trc_status trc_digest_recorder_end_step(trc_digest_recorder *recorder, const trc_step_row *step,
                                        trc_error *error) {
    trc_step_draft *draft = &recorder->draft;
    if (draft->tracks.count == 0)
        return TRC_OK;
    draft->step = *step;
    draft->step.attempt = recorder->attempt;
    draft->step.attempt_start = recorder->attempt_start;
    recorder->record.count = 0;
    TRC_TRY(trc_step_draft_encode(draft, recorder->crc, &recorder->record));
    return trc_write_queue_send(recorder->queue, add_step, recorder, trc_span_of(&recorder->record), error);
}

trc_status trc_digest_recorder_finish(trc_digest_recorder *recorder, uint32_t closing_mark,
                                      trc_error *error) {
    return trc_write_queue_run(recorder->queue, close_digest_writer, recorder,
                               (trc_span){(const uint8_t *)&closing_mark, sizeof closing_mark}, error);
}

void trc_digest_recorder_free(trc_digest_recorder *recorder) {
    if (recorder == NULL)
        return;
    trc_digest_writer_free(recorder->digest_writer);
    trc_step_draft_release(&recorder->draft);
    free(recorder->record.items);
    free(recorder->histogram.bins.items);
    free(recorder);
}
