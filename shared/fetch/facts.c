#include "fetch/facts.h"

#include "fetch/segment_task.h"

#include <stdlib.h>

static const trc_part *part_at(const trc_fact_reader *reader, size_t index) {
    return &reader->query->trial->catalog.parts.items[reader->parts.items[index]];
}

static trc_fact fact_at(const trc_fact_reader *reader, size_t index, uint32_t kind) {
    return (trc_fact){.index = index,
                      .record = {.part = reader->parts.items[index], .tensor = reader->tensor, .kind = kind}};
}

/* Sets *found if it visits any. */
static trc_status visit_entries(trc_fact_reader *reader, size_t index, uint32_t kinds, bool *found) {
    size_t count = 0;
    const trc_entry *entries =
        trc_catalog_entries(&reader->query->trial->catalog, reader->tensor, part_at(reader, index), &count);
    for (size_t i = 0; i < count; i++) {
        if ((kinds >> entries[i].kind & 1) == 0)
            continue;
        trc_fact fact = fact_at(reader, index, entries[i].kind);
        fact.entry = &entries[i];
        fact.order = entries[i].order;
        if (entries[i].kind != TRC_ENTRY_SHAPE)
            fact.record.place = (trc_place){entries[i].offset, entries[i].size};
        *found = true;
        TRC_TRY(reader->visit(reader, &fact));
    }
    return TRC_OK;
}

static bool is_part_at(const trc_fact_reader *reader, size_t index, uint32_t segment, size_t step_index) {
    return index < reader->parts.count && part_at(reader, index)->segment == segment &&
           part_at(reader, index)->step_index == step_index;
}

/* The index of the part that is this step of the segment, or SIZE_MAX. */
static size_t find_part(const trc_fact_reader *reader, uint32_t segment, size_t step_index, size_t likely) {
    if (is_part_at(reader, likely, segment, step_index))
        return likely;
    const trc_held_segment *held = reader->query->trial->catalog.segments.items[segment];
    const int64_t step = held->content.steps.items[step_index].global;
    size_t at = 0;
    TRC_SEEK(at, reader->parts.count,
             part_at(reader, at)->step.global < step ||
                 (part_at(reader, at)->step.global == step && part_at(reader, at)->worker < held->worker));
    return is_part_at(reader, at, segment, step_index) ? at : SIZE_MAX;
}

static trc_status visit_row(trc_fact_reader *reader, trc_fact *fact, size_t row_index,
                            const trc_bin_rows *bins, trc_histogram *histogram) {
    const trc_row *row = fact->row = &fact->rows->rows.items[row_index];
    fact->order = (uint32_t)row->order;
    fact->record.place = (trc_place){row->offset, row->size};
    fact->record.is_in_digest = true;
    fact->record.crc = (uint32_t)row->crc;
    fact->record.chunk_crcs = trc_row_chunk_crcs(fact->rows, row, &fact->record.chunk_crc_count);
    if (bins != NULL) {
        TRC_TRY(trc_bin_rows_read(bins, fact->rows, row_index, histogram));
        fact->histogram = histogram;
    }
    return reader->visit(reader, fact);
}

static trc_status visit_stand_in(trc_fact_reader *reader, trc_fact *fact, const trc_held_segment *segment) {
    bool found = false;
    TRC_TRY(visit_entries(reader, fact->index, 1U << fact->record.kind, &found));
    fact->lost_in = segment;
    fact->order = UINT32_MAX;
    return found ? TRC_OK : reader->visit(reader, fact);
}

static trc_status visit_track(trc_fact_reader *reader, trc_stretch stretch, const trc_rows *rows,
                              const trc_bin_rows *bins) {
    const trc_held_segment *segment = reader->query->trial->catalog.segments.items[stretch.segment];
    const trc_track *track = &segment->content.tracks.items[stretch.track];
    trc_histogram histogram = {0};
    trc_status status = TRC_OK;
    size_t index = SIZE_MAX;
    for (size_t step = 0, next_row = 0; status == TRC_OK && step < track->schedule.size; step++) {
        if (trc_track_letter(track, step) == TRC_NOT_RECORDED)
            continue;
        const size_t row = next_row++;
        index = find_part(reader, stretch.segment, step, index + 1);
        if (index == SIZE_MAX)
            continue;
        trc_fact fact = fact_at(reader, index, stretch.kind);
        fact.rows = rows;
        status = rows != NULL ? visit_row(reader, &fact, row, bins, &histogram)
                              : visit_stand_in(reader, &fact, segment);
    }
    free(histogram.bins.items);
    return status;
}

static trc_status receive_track(trc_track_task *task, const trc_rows *rows, const trc_bin_rows *bins) {
    return visit_track(task->task.context, task->tag, rows, bins);
}

static trc_status read_stretch(trc_fact_reader *reader, trc_stretch stretch) {
    trc_held_segment *segment = reader->query->trial->catalog.segments.items[stretch.segment];
    const trc_track *track = &segment->content.tracks.items[stretch.track];
    const bool with_bins = reader->with_histograms && stretch.kind == TRC_ENTRY_VALUE;
    const trc_track_data *data = track->data;
    if (data != NULL)
        return visit_track(reader, stretch, &data->rows,
                           with_bins && trc_bin_rows_fit(&data->bins, &data->rows) ? &data->bins : NULL);
    trc_track_task *task = trc_track_task_new(reader->query, segment, track, with_bins, receive_track);
    if (task == NULL)
        return TRC_NO_MEMORY;
    task->task.context = reader;
    task->tag = stretch;
    return TRC_OK;
}

static trc_status read_parts(trc_fact_reader *reader, bool *is_segment_read) {
    for (size_t index = 0; index < reader->parts.count; index++) {
        const uint32_t segment = part_at(reader, index)->segment;
        bool found = false;
        if (segment == TRC_NO_ID) {
            TRC_TRY(visit_entries(reader, index, reader->kinds, &found));
        } else if (!is_segment_read[segment]) {
            is_segment_read[segment] = true;
            size_t count = 0;
            const trc_stretch *stretches =
                trc_catalog_stretches(&reader->query->trial->catalog, reader->tensor, segment, &count);
            for (size_t i = 0; i < count; i++)
                if (reader->kinds >> stretches[i].kind & 1)
                    TRC_TRY(read_stretch(reader, stretches[i]));
        }
    }
    return TRC_OK;
}

static trc_status read_logged(trc_fact_reader *reader) {
    for (size_t index = 0; (reader->kinds & TRC_HAS_VALUE) != 0 && index < reader->parts.count; index++) {
        trc_fact fact = fact_at(reader, index, TRC_ENTRY_VALUE);
        fact.logged =
            trc_catalog_sample(&reader->query->trial->catalog, reader->tensor, part_at(reader, index)).logged;
        fact.order = fact.logged.detail != NULL ? fact.logged.detail->order : 0;
        if (fact.logged.point != NULL)
            TRC_TRY(reader->visit(reader, &fact));
    }
    return TRC_OK;
}

trc_status trc_facts_read(trc_fact_reader *reader) {
    if (reader->query->trial->catalog.is_of_log)
        return read_logged(reader);
    bool *is_segment_read = calloc(reader->query->trial->catalog.segments.count + 1, sizeof(bool));
    const trc_status status = is_segment_read != NULL ? read_parts(reader, is_segment_read) : TRC_NO_MEMORY;
    free(is_segment_read);
    return status;
}

void trc_fact_shape(const trc_catalog *catalog, const trc_fact *fact, trc_shape *shape) {
    if (fact->row != NULL)
        trc_row_shape(fact->rows, fact->row, shape);
    else
        trc_catalog_read_shape(catalog, fact->entry, shape);
}

trc_status trc_fact_fail_as_lost(trc_query *query, const trc_fact *fact) {
    return TRC_FAIL(&query->error, TRC_DAMAGED, "%s/%s: %s. " TRC_REMEDY_COPY_AGAIN, query->trial->location,
                    fact->lost_in->path.text, fact->lost_in->failure);
}
