/* The phases: the event files' starts and sizes; the segments, one at a time, with their steps' attachments;
 * the index files that the digest hides; and the records, a few parts at a time. */
#include "load/smdebug/verify.h"

#include "fetch/attachment_task.h"
#include "fetch/digest_audit.h"
#include "fetch/file_sizes.h"
#include "fetch/sample_reader.h"
#include "fetch/segment_task.h"
#include "format/index.h"

#include <stdlib.h>

enum { WAVE_PARTS = 1024, WAVE_TENSORS = 32 };

typedef struct {
    trc_verify_query base;
    trc_verify_scope scope;
    size_t next_segment, next_part;
    uint32_t worker, next_tensor;
    trc_ids parts;         /* that are being read */
    trc_names attachments; /* the paths that have been asked for */
    trc_sample_reader readers[WAVE_TENSORS];
} verifier;

/* Records */

static trc_status ignore_content(trc_record_task *record, const uint8_t *bytes, size_t size) {
    (void)record;
    (void)bytes;
    (void)size;
    return TRC_OK;
}

static trc_status count_record(trc_record_task *record, const trc_error *failure) {
    trc_record_counts *counts = &((trc_verify_query *)record->task.query)->counts;
    if (failure != NULL)
        counts->damaged++;
    else if (record->has_checksum)
        counts->sound++;
    else
        counts->unchecked++;
    return TRC_OK;
}

static const trc_record_consumer counter = {.content = ignore_content, .end = count_record};

static trc_status visit(trc_sample_reader *reader, const trc_fetched_sample *fetched) {
    if (fetched->record.place.size == 0)
        return TRC_OK;
    return trc_record_task_for(reader->query, sizeof(trc_record_task), &fetched->record, &counter) != NULL
               ? TRC_OK
               : TRC_NO_MEMORY;
}

static bool has_events(const trc_catalog *catalog, const trc_step_part *part) {
    return part->segment == TRC_NO_ID || trc_catalog_step_row(catalog, part)->events_size > 0;
}

/* Of one worker, so that they lie in few segments. */
static trc_status take_parts(verifier *self) {
    const trc_catalog *catalog = &self->base.query.trial->catalog;
    self->parts.count = self->next_tensor = 0;
    while (self->parts.count == 0 && self->worker < catalog->workers.texts.count) {
        for (; self->next_part < catalog->parts.count && self->parts.count < WAVE_PARTS; self->next_part++) {
            const trc_step_part *part = &catalog->parts.items[self->next_part];
            if (part->worker == self->worker && has_events(catalog, part))
                TRC_TRY(TRC_ARRAY_ADD(&self->parts, (uint32_t)self->next_part));
        }
        if (self->next_part == catalog->parts.count) {
            self->next_part = 0;
            self->worker++;
        }
    }
    return TRC_OK;
}

static trc_status check_records(trc_query *query) {
    verifier *self = (verifier *)query;
    const size_t tensor_count = query->trial->catalog.tensors.count;
    if (self->parts.count == 0 || self->next_tensor == tensor_count)
        TRC_TRY(take_parts(self));
    if (self->parts.count == 0)
        return TRC_OK;
    query->next_phase = check_records;
    for (size_t i = 0; i < WAVE_TENSORS && self->next_tensor < tensor_count; i++) {
        self->readers[i] = (trc_sample_reader){
            query, self->next_tensor++, self->parts, TRC_HAS_VALUE | TRC_HAS_REDUCTIONS, false, visit};
        TRC_TRY(trc_samples_read(&self->readers[i]));
    }
    return TRC_OK;
}

/* Index files. One that is missing does no harm. */

static trc_status receive_index(trc_task *task, const trc_reply *reply) {
    if (reply->outcome != TRC_REPLY_OK)
        return reply->outcome == TRC_REPLY_MISSING ? TRC_OK : trc_task_note_failure(task, reply);
    trc_index index;
    trc_error cause;
    const trc_status status = trc_index_decode(reply->bytes, reply->size, &index, &cause);
    trc_index_release(&index);
    return trc_task_note_if_damaged(task, status, &cause,
                                    "The digest is read in its place. Copy it again, or delete it.");
}

static trc_status check_indexes(trc_query *query) {
    const trc_catalog *catalog = &query->trial->catalog;
    query->next_phase = check_records;
    for (const trc_step_part *part = catalog->parts.items; part < catalog->parts.items + catalog->parts.count;
         part++)
        if (part->file == TRC_NO_ID && has_events(catalog, part))
            TRC_TRY(trc_query_request(
                query, TRC_REQUEST_READ,
                trc_path_of_index(part->step.global, catalog->workers.texts.items[part->worker]).text,
                receive_index, NULL));
    return TRC_OK;
}

/* Segments */

/* The records of the steps that count are reached through the catalog, and those of retired ones from here.
 */
static trc_status check_retired_records(trc_track_task *task, const trc_rows *rows,
                                        const trc_bin_rows *bins) {
    (void)bins;
    const trc_trial *trial = task->task.query->trial;
    const trc_worker_digest *digest =
        trc_loaded_digest_find(&trial->digest, trial->catalog.workers.texts.items[task->segment->worker]);
    if (rows == NULL || digest->retired_steps.count == 0 || digest->journal.manifest.indexed ||
        trial->attempts_shown > 0 || ((verifier *)task->task.query)->scope != TRC_VERIFY_EVERYTHING)
        return TRC_OK;
    const trc_row *next_row = rows->rows.items;
    for (size_t i = 0; i < task->segment->content.steps.count; i++) {
        const trc_step_row *step = &task->segment->content.steps.items[i];
        const trc_row *row = trc_track_letter(task->track, i) != TRC_NOT_RECORDED ? next_row++ : NULL;
        if (row == NULL || row->size == 0 || !trc_manifest_retires(&digest->journal.manifest, step))
            continue;
        const trc_path path = trc_path_set_aside((uint32_t)step->attempt,
                                                 trc_path_of_events(step->global, digest->worker).text);
        trc_record_task *record =
            trc_record_task_at(task->task.query, sizeof *record, path.text, row->offset, row->size, &counter);
        if (record == NULL)
            return TRC_NO_MEMORY;
        trc_record_task_expect_crc(record, (uint32_t)row->crc);
    }
    return TRC_OK;
}

typedef struct {
    trc_task task;
    trc_loaded_segment *segment;
    trc_grain grain;
} summary_task;

static trc_status receive_summary(trc_task *task, const trc_reply *reply) {
    const summary_task *asked = (summary_task *)task;
    trc_extents summary = {0};
    const trc_status status = trc_segment_take_summary(task, asked->segment, asked->grain, reply, &summary);
    free(summary.items);
    return status == TRC_DAMAGED ? TRC_OK : status;
}

static trc_status check_segment(trc_query *query, trc_loaded_segment *segment) {
    for (size_t i = 0; i < segment->content.tracks.count; i++)
        if (trc_track_task_new(query, segment, &segment->content.tracks.items[i], true,
                               check_retired_records) == NULL)
            return TRC_NO_MEMORY;
    for (trc_grain grain = 0; grain < TRC_GRAINS; grain++) {
        const trc_place *places = segment->content.summaries[grain];
        for (size_t i = 0; i < TRC_STATISTICS && places[i].size > 0; i++) {
            summary_task *task =
                trc_segment_task_new(query, sizeof *task, segment, places[i], receive_summary);
            if (task == NULL)
                return TRC_NO_MEMORY;
            task->segment = segment;
            task->grain = grain;
        }
    }
    return TRC_OK;
}

/* Of retired steps too. A step that was written again may name the same files. */
static trc_status check_attachments(verifier *self, const char *worker, const trc_step_row *step) {
    for (trc_attachment_kind kind = 0; kind < TRC_ATTACHMENT_KINDS; kind++) {
        if (step->attached[kind].size == 0)
            continue;
        const trc_path path = trc_step_attachment_path(step, worker, kind);
        if (trc_names_find(&self->attachments, path.text) != TRC_NO_ID)
            continue;
        TRC_TRY(trc_names_add(&self->attachments, path.text, NULL));
        if (trc_attachment_task_new(&self->base.query, worker, step, kind, NULL) == NULL)
            return TRC_NO_MEMORY;
    }
    return TRC_OK;
}

static trc_status check_segments(trc_query *query) {
    verifier *self = (verifier *)query;
    const trc_catalog *catalog = &query->trial->catalog;
    if (self->next_segment == catalog->segments.count) {
        query->next_phase = self->scope == TRC_VERIFY_EVERYTHING ? check_indexes : NULL;
        return TRC_OK;
    }
    query->next_phase = check_segments;
    trc_loaded_segment *segment = catalog->segments.items[self->next_segment++];
    for (size_t i = 0; self->scope == TRC_VERIFY_EVERYTHING && i < segment->content.steps.count; i++)
        TRC_TRY(check_attachments(self, catalog->workers.texts.items[segment->worker],
                                  &segment->content.steps.items[i]));
    return segment->is_sealed ? check_segment(query, segment) : TRC_OK;
}

static trc_status check_files(trc_query *query) {
    query->next_phase = check_segments;
    return ((verifier *)query)->scope == TRC_VERIFY_EVERYTHING ? trc_file_sizes_check(query)
                                                               : trc_audit_all(query);
}

static void release(trc_query *query) {
    free(((verifier *)query)->parts.items);
    trc_names_release(&((verifier *)query)->attachments);
}

trc_query *trc_smdebug_verify(trc_trial *trial, trc_verify_scope scope) {
    verifier *self = trc_query_new(trial, sizeof *self, check_files);
    if (self == NULL)
        return NULL;
    self->base.query.release = release;
    self->scope = scope;
    return &self->base.query;
}
