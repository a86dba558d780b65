#include "trial/series.h"

#include "tensor/stats.h"
#include "trial/record_task.h"
#include "trial/reductions_task.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    size_t row;
    trc_saved_reductions saved;
} reduced_row;

typedef struct {
    trc_query query;
    uint32_t tensor;
    trc_filter filter;
    trc_series series;
    reduced_row *reduced_rows;
    size_t reduced_row_count;
    uint64_t most_histograms;
    bool has_strings;
} series_query;

typedef struct {
    trc_record_task record;
    size_t row;
    trc_dtype dtype;
    uint64_t element_count;
    trc_stats_state state;
    trc_histogram histogram; /* kept apart until the record has proved sound */
} row_task;

const char *trc_column_name(trc_column column) {
    static const char *const names[TRC_COLUMNS] = {"step", "globalStep", "count", "min",  "max",
                                                   "mean", "std",        "l1",    "l2",   "nan",
                                                   "inf",  "zeros",      "flags", "value"};
    return names[column];
}

static unsigned flags_of(double number) {
    if (isnan(number))
        return TRC_ROW_HAS_NAN;
    if (isinf(number))
        return number > 0 ? TRC_ROW_HAS_POSITIVE_INF : TRC_ROW_HAS_NEGATIVE_INF;
    return 0;
}

/* Rows from values */

static void set_stats(const trc_series *series, size_t row, const trc_stats *stats) {
    *trc_series_cell(series, TRC_COLUMN_MIN, row) = stats->min;
    *trc_series_cell(series, TRC_COLUMN_MAX, row) = stats->max;
    *trc_series_cell(series, TRC_COLUMN_MEAN, row) = stats->mean;
    *trc_series_cell(series, TRC_COLUMN_STD, row) = stats->std;
    *trc_series_cell(series, TRC_COLUMN_L1, row) = stats->l1;
    *trc_series_cell(series, TRC_COLUMN_L2, row) = stats->l2;
    *trc_series_cell(series, TRC_COLUMN_NAN, row) = (double)stats->nan;
    *trc_series_cell(series, TRC_COLUMN_INF, row) = (double)(stats->positive_inf + stats->negative_inf);
    *trc_series_cell(series, TRC_COLUMN_ZEROS, row) = (double)stats->zeros;
    *trc_series_cell(series, TRC_COLUMN_FLAGS, row) =
        (stats->nan > 0 ? TRC_ROW_HAS_NAN : 0) | (stats->positive_inf > 0 ? TRC_ROW_HAS_POSITIVE_INF : 0) |
        (stats->negative_inf > 0 ? TRC_ROW_HAS_NEGATIVE_INF : 0);
}

static trc_status begin_row(trc_record_task *record, const trc_event *event) {
    row_task *task = (row_task *)record;
    task->dtype = event->dtype;
    task->element_count = event->element_count;
    return TRC_OK;
}

static trc_status add_to_row(trc_record_task *record, const uint8_t *bytes, size_t size) {
    row_task *task = (row_task *)record;
    const bool with_histogram = ((series_query *)record->task.query)->series.histogram_count > 0;
    return trc_stats_add(trc_kernel_best(), &task->state, with_histogram ? &task->histogram : NULL,
                         task->dtype, bytes, size / trc_dtype_size(task->dtype));
}

static trc_status end_row(trc_record_task *record, const trc_error *failure) {
    const row_task *task = (row_task *)record;
    series_query *self = (series_query *)record->task.query;
    if (failure != NULL) {
        *trc_series_cell(&self->series, TRC_COLUMN_FLAGS, task->row) = TRC_ROW_UNREADABLE;
        return TRC_OK;
    }
    *trc_series_cell(&self->series, TRC_COLUMN_COUNT, task->row) = (double)task->element_count;
    if (task->dtype == TRC_STRING) {
        self->has_strings = true;
    } else {
        const trc_stats stats = trc_stats_finish(&task->state);
        set_stats(&self->series, task->row, &stats);
    }
    if (self->series.histogram_count == 0)
        return TRC_OK;
    return trc_histogram_merge(&self->series.histograms[trc_series_histogram_of(&self->series, task->row)],
                               &task->histogram);
}

static void release_row(trc_record_task *record) {
    free(((row_task *)record)->histogram.bins.items);
}

/* Rows from saved reductions */

static double saved_or(const trc_saved_reductions *saved, trc_reduction reduction, double otherwise) {
    return saved->present[reduction] ? saved->values[reduction] : otherwise;
}

/* The extremes are sure witnesses. Without both, any non-finite reduction is the best sign that there is,
 * but for a product, which overflows as a rule, and a deviation, which is NaN for a sample of one. */
static unsigned flags_of_reductions(const trc_saved_reductions *saved, double count) {
    unsigned flags =
        flags_of(saved_or(saved, TRC_REDUCE_MIN, 0)) | flags_of(saved_or(saved, TRC_REDUCE_MAX, 0));
    if (saved->present[TRC_REDUCE_MIN] && saved->present[TRC_REDUCE_MAX])
        return flags;
    for (trc_reduction reduction = 0; flags == 0 && reduction < TRC_REDUCTION_COUNT; reduction++) {
        const trc_reduction operation = reduction % TRC_REDUCE_ABS_MIN;
        const bool is_deviation = operation == TRC_REDUCE_STD || operation == TRC_REDUCE_VARIANCE;
        if (operation != TRC_REDUCE_PROD && (!is_deviation || count > 1))
            flags = flags_of(saved_or(saved, reduction, 0));
    }
    return flags;
}

static void set_reductions(const trc_series *series, size_t row, const trc_saved_reductions *saved) {
    const double unknown = (double)NAN;
    const double count = *trc_series_cell(series, TRC_COLUMN_COUNT, row);
    *trc_series_cell(series, TRC_COLUMN_MIN, row) = saved_or(saved, TRC_REDUCE_MIN, unknown);
    *trc_series_cell(series, TRC_COLUMN_MAX, row) = saved_or(saved, TRC_REDUCE_MAX, unknown);
    *trc_series_cell(series, TRC_COLUMN_MEAN, row) =
        saved_or(saved, TRC_REDUCE_MEAN, saved_or(saved, TRC_REDUCE_SUM, unknown) / count);
    *trc_series_cell(series, TRC_COLUMN_STD, row) =
        saved_or(saved, TRC_REDUCE_STD, sqrt(saved_or(saved, TRC_REDUCE_VARIANCE, unknown)));
    const double absolute_sum =
        saved_or(saved, TRC_REDUCE_ABS_SUM, saved_or(saved, TRC_REDUCE_ABS_MEAN, unknown) * count);
    *trc_series_cell(series, TRC_COLUMN_L1, row) =
        saved_or(saved, TRC_REDUCE_L1, saved_or(saved, TRC_REDUCE_ABS_L1, absolute_sum));
    *trc_series_cell(series, TRC_COLUMN_L2, row) =
        saved_or(saved, TRC_REDUCE_L2, saved_or(saved, TRC_REDUCE_ABS_L2, unknown));
    *trc_series_cell(series, TRC_COLUMN_FLAGS, row) = TRC_ROW_FROM_REDUCTIONS |
                                                      flags_of_reductions(saved, count) |
                                                      (saved->damaged ? TRC_ROW_UNREADABLE : 0);
}

/* The query */

static double only_value(const trc_series *series, size_t row) {
    const unsigned flags = (unsigned)*trc_series_cell(series, TRC_COLUMN_FLAGS, row);
    if (flags & TRC_ROW_HAS_POSITIVE_INF)
        return HUGE_VAL;
    if (flags & TRC_ROW_HAS_NEGATIVE_INF)
        return -HUGE_VAL;
    const double min = *trc_series_cell(series, TRC_COLUMN_MIN, row);
    return isnan(min) ? *trc_series_cell(series, TRC_COLUMN_MEAN, row) : min;
}

static bool is_of_one_element(const trc_series *series) {
    bool any_known = false;
    for (size_t row = 0; row < series->row_count; row++) {
        const double count = *trc_series_cell(series, TRC_COLUMN_COUNT, row);
        if (!isnan(count) && count != 1)
            return false;
        any_known |= count == 1;
    }
    return any_known;
}

static trc_status finish(trc_query *query) {
    series_query *self = (series_query *)query;
    trc_series *series = &self->series;
    for (size_t i = 0; i < self->reduced_row_count; i++)
        set_reductions(series, self->reduced_rows[i].row, &self->reduced_rows[i].saved);
    const bool has_value = !self->has_strings && is_of_one_element(series);
    series->column_count = has_value ? TRC_COLUMNS : TRC_COLUMN_VALUE;
    for (size_t row = 0; has_value && row < series->row_count; row++)
        *trc_series_cell(series, TRC_COLUMN_VALUE, row) = only_value(series, row);
    return TRC_OK;
}

static trc_status start_row(series_query *self, size_t row, const trc_sample *sample) {
    static const trc_record_consumer consumer = {begin_row, add_to_row, end_row, release_row};
    const trc_series *series = &self->series;
    for (trc_column column = 0; column < TRC_COLUMNS; column++)
        *trc_series_cell(series, column, row) = column == TRC_COLUMN_FLAGS ? 0 : (double)NAN;
    *trc_series_cell(series, TRC_COLUMN_STEP, row) =
        (double)trc_step_number(sample->part->step, self->filter.mode);
    *trc_series_cell(series, TRC_COLUMN_GLOBAL_STEP, row) = (double)sample->part->step.global;

    if (sample->value != NULL) {
        row_task *task =
            trc_record_task_for_entry(&self->query, sizeof *task, self->tensor, sample->value, &consumer);
        if (task == NULL)
            return TRC_NO_MEMORY;
        task->row = row;
        return TRC_OK;
    }
    if (sample->shape != NULL) {
        trc_shape shape;
        uint64_t count = 0;
        trc_catalog_read_shape(&self->query.trial->catalog, sample->shape, &shape);
        if (trc_shape_count(&shape, &count))
            *trc_series_cell(series, TRC_COLUMN_COUNT, row) = (double)count;
    }
    reduced_row *reduced = &self->reduced_rows[self->reduced_row_count++];
    reduced->row = row;
    return trc_reductions_read(&self->query, self->tensor, sample, false, &reduced->saved);
}

static trc_status start(trc_query *query) {
    series_query *self = (series_query *)query;
    const trc_catalog *catalog = &query->trial->catalog;
    query->next_phase = finish;
    self->filter.step = TRC_ANY_STEP;
    self->filter.worker = trc_lookup_first_worker(query->trial, self->tensor, self->filter);
    if (self->filter.worker == TRC_NO_ID)
        return TRC_OK;

    size_t rows_without_value = 0;
    trc_sample sample;
    for (size_t cursor = 0; trc_lookup_next_sample(catalog, self->tensor, self->filter, &cursor, &sample);) {
        self->series.row_count++;
        rows_without_value += sample.value == NULL;
    }
    /* One more of each, since calloc may answer a request for nothing with NULL. */
    self->series.cells = calloc(self->series.row_count + 1, TRC_COLUMNS * sizeof(double));
    self->reduced_rows = calloc(rows_without_value + 1, sizeof(reduced_row));
    const size_t histogram_count =
        (size_t)(self->series.row_count < self->most_histograms ? self->series.row_count
                                                                : self->most_histograms);
    self->series.histograms = calloc(histogram_count + 1, sizeof(trc_histogram));
    if (self->series.cells == NULL || self->reduced_rows == NULL || self->series.histograms == NULL)
        return TRC_NO_MEMORY;
    self->series.histogram_count = histogram_count;

    size_t row = 0;
    for (size_t cursor = 0; trc_lookup_next_sample(catalog, self->tensor, self->filter, &cursor, &sample);)
        TRC_TRY(start_row(self, row++, &sample));
    return TRC_OK;
}

static void release(trc_query *query) {
    series_query *self = (series_query *)query;
    for (size_t i = 0; i < self->series.histogram_count; i++)
        free(self->series.histograms[i].bins.items);
    free(self->series.histograms);
    free(self->series.cells);
    free(self->reduced_rows);
}

trc_query *trc_series_query_new(trc_trial *trial, uint32_t tensor, trc_filter filter,
                                uint64_t most_histograms) {
    series_query *self = trc_query_new(trial, sizeof *self, start);
    if (self == NULL)
        return NULL;
    self->query.release = release;
    self->tensor = tensor;
    self->filter = filter;
    self->most_histograms = most_histograms;
    return &self->query;
}

const trc_series *trc_series_query_answer(const trc_query *query) {
    return &((const series_query *)query)->series;
}
