/* One tensor's statistics at every step at which one worker recorded it. */
#ifndef TRC_SERIES_H
#define TRC_SERIES_H

#include "catalog/lookup.h"
#include "fetch/reductions_task.h"

typedef enum {
    TRC_COLUMN_STEP = 0, /* by the count of the mode that was asked for */
    TRC_COLUMN_GLOBAL_STEP = 1,
    TRC_COLUMN_STATISTICS = 2, /* plus a trc_statistic */
    /* These two are last, because only a tensor of one element has a value, and only a trace shows the order.
     */
    TRC_COLUMN_VALUE = TRC_COLUMN_STATISTICS + TRC_STATISTICS,
    TRC_COLUMN_ORDER = TRC_COLUMN_VALUE + 1,
    TRC_COLUMNS = TRC_COLUMN_ORDER + 1,
} trc_column;

const char *trc_column_name(trc_column column);

/* What is not known is NaN. */
typedef struct {
    double *cells; /* column after column */
    size_t row_count;
    bool has_value;
    trc_histogram *histograms; /* each of a run of neighbouring rows */
    trc_intervals *buckets;    /* in place of those, for points, which come with buckets of their own */
    size_t histogram_count;
} trc_series;

static inline double *trc_series_cell(const trc_series *series, trc_column column, size_t row) {
    return &series->cells[column * series->row_count + row];
}

static inline double *trc_series_statistic(const trc_series *series, trc_statistic statistic, size_t row) {
    return trc_series_cell(series, (trc_column)(TRC_COLUMN_STATISTICS + statistic), row);
}

/* Which histogram a row counts in. The runs are as even as they can be. */
static inline size_t trc_series_histogram_of(const trc_series *series, size_t row) {
    return (size_t)((((uint64_t)row + 1) * series->histogram_count - 1) / series->row_count);
}

/* Appends the bins of one of its histograms. */
trc_status trc_series_intervals(const trc_series *series, size_t histogram, trc_intervals *intervals);

typedef struct trc_reduced_row trc_reduced_row;

/* Makes a series within any query. Start from zeros, and put the parts that have the tensor in
 * `samples.parts`. It must stay where it is until the query's tasks are done. */
typedef struct {
    trc_sample_reader samples;
    trc_series series;
    /* Private */
    trc_reduced_row *reduced_rows;
    bool lacks_number;
} trc_series_reader;

/* Adds tasks. `most_histograms` may be 0. */
trc_status trc_series_start(trc_series_reader *reader, trc_query *query, uint32_t tensor, trc_mode mode,
                            uint64_t most_histograms);

/* Once those are done. */
void trc_series_finish(trc_series_reader *reader);

void trc_series_release(trc_series_reader *reader);

/* Which of a series' rows are wanted: those of some steps, and of these a range. */
typedef struct {
    trc_step_span steps;
    int64_t first_row, last_row;
} trc_series_span;

#define TRC_WHOLE_SERIES ((trc_series_span){TRC_ALL_STEPS, 0, INT64_MAX})

/* The rows are in the order in which they were written. filter.step is ignored. NULL when out of memory. */
trc_query *trc_series_query_new(trc_trial *trial, uint32_t tensor, trc_filter filter, trc_series_span span,
                                uint64_t most_histograms);

/* The answer of a finished query, which still owns it. */
const trc_series *trc_series_query_answer(const trc_query *query);

#endif
