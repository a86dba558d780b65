/* A segment lies by tensor and a digest writer takes steps, so each is turned around in waves of steps. */
#include "packing/digest_copy.h"

#include "base/endian.h"
#include "base/prose.h"
#include "base/text.h"
#include "catalog/find_meanings.h"
#include "catalog/lookup.h"
#include "digest/journal.h"
#include "fetch/attachment_task.h"
#include "fetch/segment_task.h"
#include "indexing/digest_update.h"
#include "packing/ops_copy.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_WAVE_ROWS = 1 << 19 };

/* Some steps of a segment. */
typedef struct {
    trc_trial *trial;
    const trc_segment *segment;
    size_t first;
    TRC_ARRAY(trc_step_draft) drafts;
    trc_names made_names;
} wave;

typedef struct {
    trc_query query;
    trc_digest_copy *copy;
    uint32_t worker;
    trc_worker_digest *digest; /* or NULL */
    bool needs_change;         /* the segment after those that need none */
    size_t next_segment;
    wave wave;
} copy_query;

/* What is safe */

static trc_role role_of(const trc_trial *trial, const trc_track *track) {
    uint32_t kind = 0;
    const char *name = trc_entry_classify(track->label.name, &kind);
    if (kind != TRC_ENTRY_VALUE || track->label.shape_only)
        return TRC_ROLE_METRIC;
    const uint32_t tensor = trc_names_find(&trial->catalog.tensor_names, name);
    const trc_role role = tensor != TRC_NO_ID ? trc_role_find(trial, tensor) : TRC_ROLE_INPUT;
    return role == TRC_ROLE_BUFFER ? TRC_ROLE_OTHER : role; /* a model may keep anything in one */
}

/* The gradient at a model's output follows from the labels. */
static bool may_be_data(trc_role role) {
    return trc_role_is_forward(role) || role == TRC_ROLE_OUTPUT_GRADIENT || role == TRC_ROLE_OTHER;
}

/* A lone number of no known role is one that the job logged: a batch has an axis. */
static bool gives_data_away(trc_role role, const trc_rows *rows, const trc_row *row) {
    if (!may_be_data(role) || row->dtype == TRC_STRING || (role == TRC_ROLE_OTHER && row->rank == 0))
        return false;
    const trc_stats stats = trc_row_stats(rows, row);
    const uint64_t finite = stats.count - stats.nan - stats.positive_inf - stats.negative_inf;
    return stats.count <= TRC_MOST_RECOVERABLE && finite > 0;
}

/* Waves */

/* A saved reduction tells that the tensor was not finite, and nothing else about it. */
static trc_status add_fault(wave *self, trc_step_draft *draft, trc_label label, const trc_stats *stats,
                            uint64_t order) {
    const bool is_below = stats->nan + stats->positive_inf == 0;
    const double number = stats->nan > 0 ? (double)NAN : copysign(HUGE_VAL, is_below ? -1 : 1);
    trc_prose name = {0};
    trc_prose_add(&name, "smdebug/reductions/%s/%s", is_below ? "min" : "max", label.name);
    uint32_t id = 0;
    const trc_status status =
        name.failed ? TRC_NO_MEMORY : trc_names_add(&self->made_names, trc_prose_text(&name), &id);
    free(name.bytes.items);
    TRC_TRY(status);
    label.name = self->made_names.texts.items[id];
    trc_row row = {.order = order, .dtype = TRC_FLOAT64};
    trc_store_u64(row.element, trc_bits_of_double(number));
    return trc_step_draft_add(draft, &label, &row, &(trc_shape){0}, NULL);
}

static trc_status add_shape(wave *self, trc_step_draft *draft, trc_label label, const trc_rows *rows,
                            const trc_row *row) {
    const trc_stats stats = trc_row_stats(rows, row);
    if (stats.nan + stats.positive_inf + stats.negative_inf > 0)
        TRC_TRY(add_fault(self, draft, label, &stats, row->order));
    trc_shape shape;
    trc_row_shape(rows, row, &shape);
    label.shape_only = true;
    return trc_step_draft_add(draft, &label, &(trc_row){.order = row->order}, &shape, NULL);
}

static trc_status add_statistics(trc_step_draft *draft, const trc_label *label, const trc_rows *rows,
                                 const trc_bin_rows *bins, size_t index) {
    trc_row row = rows->rows.items[index];
    trc_shape shape;
    trc_row_shape(rows, &row, &shape);
    row.offset = row.size = row.crc = 0; /* a few labels could be guessed from their checksum */
    TRC_TRY(TRC_ARRAY_ADD(&draft->tracks, *label));
    TRC_TRY(trc_rows_add(&draft->rows, &row, shape.rank, shape.sizes));
    return bins != NULL ? trc_bin_rows_add_from(&draft->bins, bins, index)
                        : trc_bin_rows_add(&draft->bins, NULL);
}

static trc_status add_track(wave *self, const trc_track *track, const trc_rows *rows,
                            const trc_bin_rows *bins) {
    const trc_role role = role_of(self->trial, track);
    for (size_t step = 0, next_row = 0; step < self->first + self->drafts.count; step++) {
        if (trc_track_letter(track, step) == TRC_NOT_RECORDED)
            continue;
        const size_t index = next_row++;
        if (step < self->first)
            continue;
        trc_step_draft *draft = &self->drafts.items[step - self->first];
        const trc_row *row = &rows->rows.items[index];
        TRC_TRY(gives_data_away(role, rows, row) ? add_shape(self, draft, track->label, rows, row)
                                                 : add_statistics(draft, &track->label, rows, bins, index));
    }
    return TRC_OK;
}

static void clear_wave(wave *self) {
    for (size_t i = 0; i < self->drafts.count; i++)
        trc_step_draft_release(&self->drafts.items[i]);
    self->drafts.count = 0;
}

static void release_wave(wave *self) {
    clear_wave(self);
    free(self->drafts.items);
    trc_names_release(&self->made_names);
}

/* It takes in the tracks whose rows are in memory. */
static trc_status begin_wave(wave *self, const trc_segment *segment, size_t first) {
    clear_wave(self);
    self->segment = segment;
    self->first = first;
    const size_t most_steps = MOST_WAVE_ROWS / (segment->tracks.count + 1) + 1;
    for (size_t step = first; step < segment->steps.count && step - first < most_steps; step++)
        TRC_TRY(TRC_ARRAY_ADD(&self->drafts, (trc_step_draft){.step = segment->steps.items[step]}));
    for (size_t i = 0; i < segment->tracks.count; i++) {
        const trc_track *track = &segment->tracks.items[i];
        if (track->data != NULL)
            TRC_TRY(add_track(self, track, &track->data->rows, &track->data->bins));
    }
    return TRC_OK;
}

static trc_status write_step(trc_digest_copy *copy, trc_step_draft *draft, trc_error *error) {
    if (draft->tracks.count == 0)
        return TRC_OK;
    draft->step.events_size = draft->step.events_mark = 0;
    trc_bytes record = {0};
    trc_status status = trc_step_draft_encode(draft, &copy->trial->crc, &record);
    if (status == TRC_OK)
        status = trc_digest_writer_add(copy->writer, trc_span_of(&record), error);
    free(record.items);
    return status;
}

trc_status trc_digest_copy_add_step(trc_digest_copy *copy, trc_span record, trc_error *error) {
    trc_segment segment = {0};
    trc_journal_progress progress;
    wave one = {.trial = copy->trial};
    trc_status status = trc_journal_read(&copy->trial->crc, record, &segment, &progress);
    if (status == TRC_OK)
        status = begin_wave(&one, &segment, 0);
    if (status == TRC_OK && one.drafts.count > 0)
        status = write_step(copy, one.drafts.items, error);
    release_wave(&one);
    trc_segment_release(&segment);
    return status;
}

/* The segments that change, and then the journal */

static size_t sealed_count(const copy_query *self) {
    return self->digest != NULL ? self->digest->journal.manifest.segments.count : 0;
}

static trc_loaded_segment *segment_at(const copy_query *self, size_t index) {
    return index < sealed_count(self) ? self->digest->segments.items[index] : &self->digest->journal.steps;
}

/* False for a step that a later record has replaced, or that is stale. */
static bool counts(const copy_query *self, size_t step_index) {
    const trc_catalog *catalog = &self->query.trial->catalog;
    const trc_step_row *step = &self->wave.segment->steps.items[step_index];
    const trc_step_part *part = trc_catalog_find_part(catalog, step->global, self->worker);
    return trc_manifest_retires(&self->digest->journal.manifest, step) ||
           (part != NULL && trc_catalog_step_row(catalog, part) == step);
}

static trc_status receive_track(trc_track_task *task, const trc_rows *rows, const trc_bin_rows *bins) {
    return rows != NULL ? add_track(&((copy_query *)task->task.query)->wave, task->track, rows, bins)
                        : TRC_OK;
}

static trc_status receive_json(trc_attachment_task *task, trc_status outcome, const trc_error *failure) {
    (void)failure;
    if (outcome != TRC_OK)
        return TRC_OK;
    trc_digest_copy *copy = ((copy_query *)task->task.query)->copy;
    trc_step_row *step = task->task.context;
    trc_ops_leave_out_data(task->json);
    char *text = cJSON_PrintUnformatted(task->json);
    if (text == NULL)
        return TRC_NO_MEMORY;
    const trc_span bytes = trc_span_of_text(text);
    const uint32_t crc = trc_crc32c_extend(&copy->trial->crc, 0, bytes.bytes, bytes.size);
    const trc_path path = trc_path_of_attachment(task->kind, step->global, copy->worker, crc);
    step->attached[task->kind] = (trc_attachment){bytes.size, crc};
    copy->has_source_lines = true;
    copy->store->remove(copy->store, path.text); /* another attempt may have had the same */
    const trc_status status = copy->store->append(copy->store, path.text, bytes, &task->task.query->error);
    cJSON_free(text);
    return status;
}

/* A step of the copy names only the attachments that have been read, and written anew. */
static trc_status read_wave_attachments(copy_query *self) {
    for (size_t i = 0; i < self->wave.drafts.count; i++) {
        trc_step_row *step = &self->wave.drafts.items[i].step;
        for (trc_attachment_kind kind = 0; kind < TRC_ATTACHMENT_KINDS; kind++) {
            if (kind != TRC_ATTACHED_REPLAY && step->attached[kind].size > 0 &&
                counts(self, self->wave.first + i)) {
                trc_attachment_task *task =
                    trc_attachment_task_new(&self->query, self->copy->worker, step, kind, receive_json);
                if (task == NULL)
                    return TRC_NO_MEMORY;
                task->task.context = step;
            }
            step->attached[kind] = (trc_attachment){0};
        }
    }
    return TRC_OK;
}

static trc_query_phase write_wave;

static trc_status read_wave(copy_query *self, size_t first) {
    if (self->digest == NULL || self->next_segment > sealed_count(self))
        return TRC_OK;
    self->query.next_phase = write_wave;
    trc_loaded_segment *held = segment_at(self, self->next_segment);
    TRC_TRY(begin_wave(&self->wave, &held->content, first));
    for (size_t i = 0; held->is_sealed && i < held->content.tracks.count; i++)
        if (trc_track_task_new(&self->query, held, &held->content.tracks.items[i], true, receive_track) ==
            NULL)
            return TRC_NO_MEMORY;
    return read_wave_attachments(self);
}

static trc_status write_wave(trc_query *query) {
    copy_query *self = (copy_query *)query;
    const wave *done = &self->wave;
    for (size_t i = 0; i < done->drafts.count; i++)
        if (counts(self, done->first + i))
            TRC_TRY(write_step(self->copy, &done->drafts.items[i], &query->error));
    const size_t next = done->first + done->drafts.count;
    if (next < done->segment->steps.count)
        return read_wave(self, next);
    self->next_segment++;
    return read_wave(self, 0);
}

static trc_status open_digest_writer(copy_query *self) {
    trc_digest_copy *copy = self->copy;
    trc_digest_update update;
    trc_status status = trc_digest_update_prepare(copy->trial, self->worker, copy->now, &update);
    update.set_aside.count = update.manifest.spot_check_count = 0;
    update.manifest.segments.count = self->next_segment = self->copy->unchanged.texts.count;
    update.manifest.closing_mark = 0;
    update.manifest.values_left_out = true;
    if (status == TRC_OK)
        status =
            trc_digest_update_begin(copy->trial, &update, copy->store, &copy->writer, &self->query.error);
    trc_digest_update_release(&update);
    TRC_TRY(status);
    return read_wave(self, 0);
}

/* The segments that need no change, which in a watched run are nearly all */

static trc_status probe_track(trc_track_task *task, const trc_rows *rows, const trc_bin_rows *bins) {
    (void)bins;
    copy_query *self = (copy_query *)task->task.query;
    const trc_role role = role_of(self->query.trial, task->track);
    self->needs_change |= rows == NULL;
    for (size_t i = 0; !self->needs_change && i < rows->rows.count; i++)
        self->needs_change = gives_data_away(role, rows, &rows->rows.items[i]);
    return TRC_OK;
}

static bool may_stay(const copy_query *self, size_t index) {
    if (index >= sealed_count(self))
        return false;
    const trc_loaded_segment *held = segment_at(self, index);
    for (size_t i = 0; i < held->content.steps.count; i++)
        if (held->content.steps.items[i].events_size > 0 ||
            trc_step_has_attachments(&held->content.steps.items[i]))
            return false;
    return held->failure == NULL && trc_digest_writer_leaves_alone(held->content.steps.count);
}

static trc_query_phase judge_segment;

static trc_status probe_segment(trc_query *query) {
    copy_query *self = (copy_query *)query;
    if (!may_stay(self, self->copy->unchanged.texts.count))
        return open_digest_writer(self);
    query->next_phase = judge_segment;
    trc_loaded_segment *held = segment_at(self, self->copy->unchanged.texts.count);
    for (size_t i = 0; i < held->content.tracks.count; i++) {
        const trc_track *track = &held->content.tracks.items[i];
        if (may_be_data(role_of(query->trial, track)) &&
            trc_track_task_new(query, held, track, false, probe_track) == NULL)
            return TRC_NO_MEMORY;
    }
    return TRC_OK;
}

static trc_status judge_segment(trc_query *query) {
    copy_query *self = (copy_query *)query;
    if (self->needs_change)
        return open_digest_writer(self);
    trc_names *unchanged = &self->copy->unchanged;
    TRC_TRY(trc_names_add(unchanged, segment_at(self, unchanged->texts.count)->path.text, NULL));
    return probe_segment(query);
}

static void release(trc_query *query) {
    release_wave(&((copy_query *)query)->wave);
}

trc_status trc_digest_copy_start(trc_digest_copy *copy, trc_query **query, trc_error *error) {
    trc_trial *trial = copy->trial;
    uint32_t worker = 0;
    TRC_TRY(trc_worker_check(copy->worker, error));
    TRC_TRY(trc_lookup_worker(trial, copy->worker, &worker, error));
    /* An earlier try may have been overtaken by the job. */
    trc_digest_copy_release(copy);
    copy->store->remove(copy->store, trc_path_in_digest(copy->worker, TRC_JOURNAL).text);
    copy_query *self = trc_query_new(trial, sizeof *self, probe_segment);
    if (self == NULL)
        return TRC_NO_MEMORY;
    self->query.release = release;
    self->copy = copy;
    self->worker = worker;
    self->digest = trc_loaded_digest_find(&trial->digest, copy->worker);
    self->wave.trial = trial;
    *query = &self->query;
    return TRC_OK;
}

trc_status trc_digest_copy_finish(trc_digest_copy *copy, trc_error *error) {
    const trc_ending ending = {.closed = copy->trial->ended,
                               .whole_below = trc_digest_update_end_step(copy->trial)};
    return trc_digest_writer_finish(copy->writer, ending, error);
}

void trc_digest_copy_release(trc_digest_copy *copy) {
    trc_digest_writer_free(copy->writer);
    trc_names_release(&copy->unchanged);
    copy->writer = NULL;
    copy->unchanged = (trc_names){0};
}
