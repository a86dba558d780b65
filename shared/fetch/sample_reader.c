#include "fetch/sample_reader.h"

#include "fetch/segment_task.h"

#include <stdlib.h>

static const trc_step_part *part_at(const trc_sample_reader *reader, size_t index) {
    return &reader->query->trial->catalog.parts.items[reader->parts.items[index]];
}

static trc_fetched_sample fetched_at(const trc_sample_reader *reader, size_t index, uint32_t kind) {
    return (trc_fetched_sample){
        .index = index,
        .record = {.part = reader->parts.items[index], .tensor = reader->tensor, .kind = kind}};
}

/* Sets *found if it visits any. */
static trc_status visit_entries(trc_sample_reader *reader, size_t index, uint32_t kinds, bool *found) {
    size_t count = 0;
    const trc_entry *entries =
        trc_catalog_entries(&reader->query->trial->catalog, reader->tensor, part_at(reader, index), &count);
    for (size_t i = 0; i < count; i++) {
        if ((kinds >> entries[i].kind & 1) == 0)
            continue;
        trc_fetched_sample fetched = fetched_at(reader, index, entries[i].kind);
        fetched.entry = &entries[i];
        fetched.order = entries[i].order;
        if (entries[i].kind != TRC_ENTRY_SHAPE)
            fetched.record.place = (trc_place){entries[i].offset, entries[i].size};
        *found = true;
        TRC_TRY(reader->visit(reader, &fetched));
    }
    return TRC_OK;
}

static trc_status visit_point(trc_sample_reader *reader, size_t index) {
    trc_fetched_sample fetched = fetched_at(reader, index, TRC_ENTRY_VALUE);
    fetched.ref =
        trc_catalog_sample(&reader->query->trial->catalog, reader->tensor, part_at(reader, index)).ref;
    fetched.order = fetched.ref.detail != NULL ? fetched.ref.detail->order : 0;
    return fetched.ref.point != NULL && (reader->kinds & TRC_HAS_VALUE) ? reader->visit(reader, &fetched)
                                                                        : TRC_OK;
}

static bool is_part_at(const trc_sample_reader *reader, size_t index, uint32_t segment, size_t step_index) {
    return index < reader->parts.count && part_at(reader, index)->segment == segment &&
           part_at(reader, index)->step_index == step_index;
}

/* The index of the part that is this step of the segment, or SIZE_MAX. */
static size_t find_part(const trc_sample_reader *reader, uint32_t segment, size_t step_index, size_t likely) {
    if (is_part_at(reader, likely, segment, step_index))
        return likely;
    const trc_loaded_segment *loaded = reader->query->trial->catalog.segments.items[segment];
    const int64_t step = loaded->content.steps.items[step_index].global;
    size_t at = 0;
    TRC_SEEK(at, reader->parts.count,
             part_at(reader, at)->step.global < step ||
                 (part_at(reader, at)->step.global == step && part_at(reader, at)->worker < loaded->worker));
    return is_part_at(reader, at, segment, step_index) ? at : SIZE_MAX;
}

static trc_status visit_row(trc_sample_reader *reader, trc_fetched_sample *fetched, size_t row_index,
                            const trc_bin_rows *bins, trc_histogram *histogram) {
    const trc_row *row = fetched->row = &fetched->rows->rows.items[row_index];
    fetched->order = (uint32_t)row->order;
    fetched->record.place = (trc_place){row->offset, row->size};
    fetched->record.is_in_digest = true;
    fetched->record.crc = (uint32_t)row->crc;
    fetched->record.chunk_crcs = trc_row_chunk_crcs(fetched->rows, row, &fetched->record.chunk_crc_count);
    if (bins != NULL) {
        TRC_TRY(trc_bin_rows_read(bins, fetched->rows, row_index, histogram));
        fetched->histogram = histogram;
    }
    return reader->visit(reader, fetched);
}

static trc_status visit_stand_in(trc_sample_reader *reader, trc_fetched_sample *fetched,
                                 const trc_loaded_segment *segment) {
    bool found = false;
    TRC_TRY(visit_entries(reader, fetched->index, 1U << fetched->record.kind, &found));
    fetched->lost_in = segment;
    fetched->order = UINT32_MAX;
    return found ? TRC_OK : reader->visit(reader, fetched);
}

static trc_status visit_track(trc_sample_reader *reader, trc_track_ref track_ref, const trc_rows *rows,
                              const trc_bin_rows *bins) {
    const trc_loaded_segment *segment = reader->query->trial->catalog.segments.items[track_ref.segment];
    const trc_track *track = &segment->content.tracks.items[track_ref.track];
    trc_histogram histogram = {0};
    trc_status status = TRC_OK;
    size_t index = SIZE_MAX;
    for (size_t step = 0, next_row = 0; status == TRC_OK && step < track->schedule.size; step++) {
        if (trc_track_letter(track, step) == TRC_NOT_RECORDED)
            continue;
        const size_t row = next_row++;
        index = find_part(reader, track_ref.segment, step, index + 1);
        if (index == SIZE_MAX)
            continue;
        trc_fetched_sample fetched = fetched_at(reader, index, track_ref.kind);
        fetched.rows = rows;
        status = rows != NULL ? visit_row(reader, &fetched, row, bins, &histogram)
                              : visit_stand_in(reader, &fetched, segment);
    }
    free(histogram.bins.items);
    return status;
}

static trc_status receive_track(trc_track_task *task, const trc_rows *rows, const trc_bin_rows *bins) {
    return visit_track(task->task.context, task->tag, rows, bins);
}

static trc_status read_track(trc_sample_reader *reader, trc_track_ref track_ref) {
    trc_loaded_segment *segment = reader->query->trial->catalog.segments.items[track_ref.segment];
    const trc_track *track = &segment->content.tracks.items[track_ref.track];
    const bool with_bins = reader->with_histograms && track_ref.kind == TRC_ENTRY_VALUE;
    const trc_track_data *data = track->data;
    if (data != NULL)
        return visit_track(reader, track_ref, &data->rows,
                           with_bins && trc_bin_rows_fit(&data->bins, &data->rows) ? &data->bins : NULL);
    trc_track_task *task = trc_track_task_new(reader->query, segment, track, with_bins, receive_track);
    if (task == NULL)
        return TRC_NO_MEMORY;
    task->task.context = reader;
    task->tag = track_ref;
    return TRC_OK;
}

static trc_status read_parts(trc_sample_reader *reader, bool *is_segment_read) {
    for (size_t index = 0; index < reader->parts.count; index++) {
        const uint32_t segment = part_at(reader, index)->segment;
        bool found = false;
        if (trc_part_holds_points(part_at(reader, index))) {
            TRC_TRY(visit_point(reader, index));
        } else if (segment == TRC_NO_ID) {
            TRC_TRY(visit_entries(reader, index, reader->kinds, &found));
        } else if (!is_segment_read[segment]) {
            is_segment_read[segment] = true;
            size_t count = 0;
            const trc_track_ref *track_refs =
                trc_catalog_track_refs(&reader->query->trial->catalog, reader->tensor, segment, &count);
            for (size_t i = 0; i < count; i++)
                if (reader->kinds >> track_refs[i].kind & 1)
                    TRC_TRY(read_track(reader, track_refs[i]));
        }
    }
    return TRC_OK;
}

trc_status trc_samples_read(trc_sample_reader *reader) {
    bool *is_segment_read = calloc(reader->query->trial->catalog.segments.count + 1, sizeof(bool));
    const trc_status status = is_segment_read != NULL ? read_parts(reader, is_segment_read) : TRC_NO_MEMORY;
    free(is_segment_read);
    return status;
}

void trc_fetched_sample_shape(const trc_catalog *catalog, const trc_fetched_sample *fetched,
                              trc_shape *shape) {
    if (fetched->row != NULL)
        trc_row_shape(fetched->rows, fetched->row, shape);
    else
        trc_catalog_read_shape(catalog, fetched->entry, shape);
}

trc_status trc_fetched_sample_fail_as_lost(trc_query *query, const trc_fetched_sample *fetched) {
    return TRC_FAIL(&query->error, TRC_DAMAGED, "%s/%s: %s. " TRC_REMEDY_COPY_AGAIN, query->trial->location,
                    fetched->lost_in->path.text, fetched->lost_in->failure);
}
