#include "query/series.h"

#include "fetch/buckets_task.h"

#include <math.h>
#include <stdlib.h>

struct trc_reduced_row {
    bool lacks_value;
    trc_saved_reductions saved;
};

typedef struct {
    trc_record_task record;
    size_t row;
    trc_dtype dtype;
    uint64_t element_count;
    trc_stats_state state;
    trc_histogram histogram; /* kept apart until the record has proved sound */
} row_task;

const char *trc_column_name(trc_column column) {
    static const char *const names[TRC_COLUMNS] = {[TRC_COLUMN_STEP] = "step",
                                                   [TRC_COLUMN_GLOBAL_STEP] = "globalStep",
                                                   [TRC_COLUMN_VALUE] = "value",
                                                   [TRC_COLUMN_ORDER] = "order"};
    return names[column] != NULL ? names[column]
                                 : trc_statistic_name((trc_statistic)(column - TRC_COLUMN_STATISTICS));
}

static void set_figures(const trc_series *series, size_t row, const trc_figures *figures) {
    for (trc_statistic statistic = 0; statistic < TRC_STATISTICS; statistic++)
        *trc_series_statistic(series, statistic, row) = figures->of[statistic];
}

static void flag_unreadable(const trc_series *series, size_t row) {
    double *flags = trc_series_statistic(series, TRC_STAT_FLAGS, row);
    *flags = (unsigned)*flags | TRC_ROW_UNREADABLE;
}

/* `histogram` may be NULL. */
static trc_status set_row(trc_series_reader *reader, size_t row, trc_dtype dtype, const trc_stats *stats,
                          const trc_histogram *histogram) {
    const trc_series *series = &reader->series;
    const trc_figures figures = trc_figures_of(dtype, stats);
    set_figures(series, row, &figures);
    reader->lacks_number |= dtype == TRC_STRING;
    if (series->histogram_count == 0 || histogram == NULL)
        return TRC_OK;
    return trc_histogram_merge(&series->histograms[trc_series_histogram_of(series, row)], histogram);
}

static bool has_several_rows(const trc_series *series, size_t histogram) {
    const uint64_t first = (uint64_t)histogram * series->row_count / series->histogram_count;
    return first + 1 < series->row_count && trc_series_histogram_of(series, (size_t)first + 1) == histogram;
}

trc_status trc_series_intervals(const trc_series *series, size_t histogram, trc_intervals *intervals) {
    if (series->buckets == NULL)
        return trc_histogram_intervals(&series->histograms[histogram], intervals);
    trc_intervals *buckets = &series->buckets[histogram];
    if (has_several_rows(series, histogram))
        TRC_TRY(trc_buckets_merge(buckets));
    for (size_t i = 0; i < buckets->count; i++)
        TRC_TRY(TRC_ARRAY_ADD(intervals, buckets->items[i]));
    return TRC_OK;
}

static trc_status take_point(trc_series_reader *reader, size_t row, trc_point_ref ref) {
    const trc_series *series = &reader->series;
    const trc_figures figures = trc_point_figures(ref);
    set_figures(series, row, &figures);
    reader->lacks_number |= ref.track->dtype == TRC_STRING || !trc_point_has_value(ref);
    if (!reader->samples.with_histograms)
        return TRC_OK;
    return trc_point_read_buckets(reader->samples.query, ref,
                                  &series->buckets[trc_series_histogram_of(series, row)],
                                  trc_series_statistic(series, TRC_STAT_FLAGS, row));
}

/* Rows from values */

static trc_status begin_row(trc_record_task *record, const trc_event *event) {
    row_task *task = (row_task *)record;
    task->dtype = event->dtype;
    task->element_count = event->element_count;
    return TRC_OK;
}

static trc_status add_to_row(trc_record_task *record, const uint8_t *bytes, size_t size) {
    row_task *task = (row_task *)record;
    const trc_series_reader *reader = record->task.context;
    return trc_stats_add(trc_kernel_best(), &task->state,
                         reader->samples.with_histograms ? &task->histogram : NULL, task->dtype, bytes,
                         size / trc_dtype_size(task->dtype));
}

static trc_status end_row(trc_record_task *record, const trc_error *failure) {
    const row_task *task = (row_task *)record;
    trc_series_reader *reader = record->task.context;
    if (failure != NULL) {
        flag_unreadable(&reader->series, task->row);
        return TRC_OK;
    }
    trc_stats stats = trc_stats_finish(&task->state);
    stats.count = task->element_count;
    return set_row(reader, task->row, task->dtype, &stats, &task->histogram);
}

static void release_row(trc_record_task *record) {
    free(((row_task *)record)->histogram.bins.items);
}

static trc_status take_value(trc_series_reader *reader, const trc_fetched_sample *fetched) {
    static const trc_record_consumer consumer = {begin_row, add_to_row, end_row, release_row, false};
    if (fetched->row != NULL) {
        const trc_stats stats = trc_row_stats(fetched->rows, fetched->row);
        TRC_TRY(set_row(reader, fetched->index, (trc_dtype)fetched->row->dtype, &stats, fetched->histogram));
        if (fetched->histogram != NULL || !reader->samples.with_histograms)
            return TRC_OK;
    }
    if (fetched->record.place.size == 0) {
        flag_unreadable(&reader->series, fetched->index);
        return TRC_OK;
    }
    row_task *task = trc_record_task_for(reader->samples.query, sizeof *task, &fetched->record, &consumer);
    if (task == NULL)
        return TRC_NO_MEMORY;
    task->record.task.context = reader;
    task->row = fetched->index;
    return TRC_OK;
}

/* The reader */

static void take_shape(trc_series_reader *reader, const trc_fetched_sample *fetched) {
    trc_shape shape;
    uint64_t count = 0;
    trc_fetched_sample_shape(&reader->samples.query->trial->catalog, fetched, &shape);
    if (trc_shape_count(&shape, &count))
        *trc_series_statistic(&reader->series, TRC_STAT_COUNT, fetched->index) = (double)count;
}

static trc_status visit(trc_sample_reader *samples, const trc_fetched_sample *fetched) {
    trc_series_reader *reader = (trc_series_reader *)samples;
    trc_reduced_row *reduced = reader->reduced_rows != NULL ? &reader->reduced_rows[fetched->index] : NULL;
    const bool is_value = fetched->record.kind == TRC_ENTRY_VALUE;
    if (!is_value && (reduced == NULL || !reduced->lacks_value))
        return TRC_OK;
    double *order = trc_series_cell(&reader->series, TRC_COLUMN_ORDER, fetched->index);
    *order = trc_lesser(*order, fetched->order);
    if (is_value)
        return fetched->ref.point != NULL ? take_point(reader, fetched->index, fetched->ref)
                                          : take_value(reader, fetched);
    if (fetched->record.kind != TRC_ENTRY_SHAPE)
        return trc_reductions_take(samples->query, fetched, false, &reduced->saved);
    if (fetched->lost_in == NULL)
        take_shape(reader, fetched);
    return TRC_OK;
}

static trc_status start_row(trc_series_reader *reader, size_t row, trc_mode mode) {
    const trc_catalog *catalog = &reader->samples.query->trial->catalog;
    const trc_step_part *part = &catalog->parts.items[reader->samples.parts.items[row]];
    const trc_series *series = &reader->series;
    const trc_figures unknown = trc_figures_unknown();
    set_figures(series, row, &unknown);
    *trc_series_cell(series, TRC_COLUMN_STEP, row) = (double)trc_step_number(part->step, mode);
    *trc_series_cell(series, TRC_COLUMN_GLOBAL_STEP, row) = (double)part->step.global;
    *trc_series_cell(series, TRC_COLUMN_ORDER, row) = HUGE_VAL;
    if (trc_part_holds_points(part) ||
        trc_catalog_sample(catalog, reader->samples.tensor, part).kinds & TRC_HAS_VALUE)
        return TRC_OK;
    if (reader->reduced_rows == NULL)
        reader->reduced_rows = calloc(series->row_count, sizeof(trc_reduced_row));
    if (reader->reduced_rows == NULL)
        return TRC_NO_MEMORY;
    reader->reduced_rows[row].lacks_value = true;
    reader->samples.kinds = TRC_HAS_ANYTHING;
    return TRC_OK;
}

trc_status trc_series_start(trc_series_reader *reader, trc_query *query, uint32_t tensor, trc_mode mode,
                            uint64_t most_histograms) {
    trc_series *series = &reader->series;
    const size_t row_count = reader->samples.parts.count;
    const size_t histogram_count = (size_t)(row_count < most_histograms ? row_count : most_histograms);
    reader->samples =
        (trc_sample_reader){query, tensor, reader->samples.parts, TRC_HAS_VALUE, histogram_count > 0, visit};
    /* One more of each, since calloc may answer a request for nothing with NULL. */
    series->cells = calloc(row_count + 1, TRC_COLUMNS * sizeof(double));
    series->histograms = calloc(histogram_count + 1, sizeof(trc_histogram));
    const bool has_buckets =
        histogram_count > 0 && trc_catalog_any_point_track(&query->trial->catalog, tensor) != NULL;
    series->buckets = has_buckets ? calloc(histogram_count, sizeof(trc_intervals)) : NULL;
    if (series->cells == NULL || series->histograms == NULL || (has_buckets && series->buckets == NULL))
        return TRC_NO_MEMORY;
    series->row_count = row_count;
    series->histogram_count = histogram_count;
    for (size_t row = 0; row < row_count; row++)
        TRC_TRY(start_row(reader, row, mode));
    return trc_samples_read(&reader->samples);
}

static double only_value(const trc_series *series, size_t row) {
    const unsigned flags = (unsigned)*trc_series_statistic(series, TRC_STAT_FLAGS, row);
    if (flags & TRC_ROW_HAS_POSITIVE_INF)
        return HUGE_VAL;
    if (flags & TRC_ROW_HAS_NEGATIVE_INF)
        return -HUGE_VAL;
    const double min = *trc_series_statistic(series, TRC_STAT_MIN, row);
    return isnan(min) ? *trc_series_statistic(series, TRC_STAT_MEAN, row) : min;
}

static bool is_of_one_element(const trc_series *series) {
    bool any_known = false;
    for (size_t row = 0; row < series->row_count; row++) {
        const double count = *trc_series_statistic(series, TRC_STAT_COUNT, row);
        if (!isnan(count) && count != 1)
            return false;
        any_known |= count == 1;
    }
    return any_known;
}

void trc_series_finish(trc_series_reader *reader) {
    trc_series *series = &reader->series;
    for (size_t row = 0; reader->reduced_rows != NULL && row < series->row_count; row++) {
        if (!reader->reduced_rows[row].lacks_value)
            continue;
        const trc_figures figures = trc_reductions_figures(
            &reader->reduced_rows[row].saved, *trc_series_statistic(series, TRC_STAT_COUNT, row));
        set_figures(series, row, &figures);
    }
    series->has_value = !reader->lacks_number && is_of_one_element(series);
    for (size_t row = 0; row < series->row_count; row++)
        *trc_series_cell(series, TRC_COLUMN_VALUE, row) =
            series->has_value ? only_value(series, row) : (double)NAN;
}

void trc_series_release(trc_series_reader *reader) {
    for (size_t i = 0; i < reader->series.histogram_count; i++)
        free(reader->series.histograms[i].bins.items);
    for (size_t i = 0; reader->series.buckets != NULL && i < reader->series.histogram_count; i++)
        free(reader->series.buckets[i].items);
    free(reader->series.histograms);
    free(reader->series.buckets);
    free(reader->series.cells);
    free(reader->reduced_rows);
    free(reader->samples.parts.items);
    *reader = (trc_series_reader){0};
}

/* The query */

typedef struct {
    trc_query query;
    uint32_t tensor;
    trc_filter filter;
    trc_series_span span;
    uint64_t most_histograms;
    trc_series_reader reader;
} series_query;

static trc_status finish(trc_query *query) {
    trc_series_finish(&((series_query *)query)->reader);
    return TRC_OK;
}

static trc_status start(trc_query *query) {
    series_query *self = (series_query *)query;
    query->next_phase = finish;
    self->filter.step = TRC_ANY_STEP;
    self->filter.worker = trc_lookup_first_worker(query->trial, self->tensor, self->filter);
    const trc_catalog *catalog = &query->trial->catalog;
    trc_ids *parts = &self->reader.samples.parts;
    if (self->filter.worker != TRC_NO_ID)
        TRC_TRY(trc_lookup_parts(catalog, self->tensor, self->filter, self->span.steps, parts));
    TRC_TRY(trc_catalog_sort_as_written(catalog, self->tensor, parts));
    size_t kept = 0;
    for (int64_t row = self->span.first_row; row <= self->span.last_row && row < (int64_t)parts->count; row++)
        parts->items[kept++] = parts->items[row];
    parts->count = kept;
    return trc_series_start(&self->reader, query, self->tensor, self->filter.mode, self->most_histograms);
}

static void release(trc_query *query) {
    trc_series_release(&((series_query *)query)->reader);
}

trc_query *trc_series_query_new(trc_trial *trial, uint32_t tensor, trc_filter filter, trc_series_span span,
                                uint64_t most_histograms) {
    series_query *self = trc_query_new(trial, sizeof *self, start);
    if (self == NULL)
        return NULL;
    self->query.release = release;
    self->tensor = tensor;
    self->filter = filter;
    self->span = span;
    self->most_histograms = most_histograms;
    return &self->query;
}

const trc_series *trc_series_query_answer(const trc_query *query) {
    return &((const series_query *)query)->reader.series;
}
