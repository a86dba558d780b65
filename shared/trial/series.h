/* One tensor's statistics at every step at which one worker recorded it. */
#ifndef TRC_SERIES_H
#define TRC_SERIES_H

#include "tensor/histogram.h"
#include "trial/lookup.h"
#include "trial/query.h"

typedef enum {
    TRC_COLUMN_STEP, /* by the count of the mode that was asked for */
    TRC_COLUMN_GLOBAL_STEP,
    TRC_COLUMN_COUNT,
    TRC_COLUMN_MIN,
    TRC_COLUMN_MAX,
    TRC_COLUMN_MEAN,
    TRC_COLUMN_STD,
    TRC_COLUMN_L1,
    TRC_COLUMN_L2,
    TRC_COLUMN_NAN,
    TRC_COLUMN_INF,
    TRC_COLUMN_ZEROS,
    TRC_COLUMN_FLAGS,
    TRC_COLUMN_VALUE, /* last, because only a tensor of one element has it */
    TRC_COLUMNS,
} trc_column;

/* The bits of TRC_COLUMN_FLAGS. They tell what counts cannot: saved reductions show that a tensor holds
 * NaN, but not how many. */
enum {
    TRC_ROW_HAS_NAN = 1,
    TRC_ROW_HAS_POSITIVE_INF = 2,
    TRC_ROW_HAS_NEGATIVE_INF = 4,
    TRC_ROW_FROM_REDUCTIONS = 8,
    TRC_ROW_UNREADABLE = 16,
};

const char *trc_column_name(trc_column column);

/* What is not known is NaN. */
typedef struct {
    double *cells; /* column after column */
    size_t row_count;
    size_t column_count;
    trc_histogram *histograms; /* each of a run of neighbouring rows */
    size_t histogram_count;
} trc_series;

static inline double *trc_series_cell(const trc_series *series, trc_column column, size_t row) {
    return &series->cells[column * series->row_count + row];
}

/* Which histogram a row counts in. The runs are as even as they can be. */
static inline size_t trc_series_histogram_of(const trc_series *series, size_t row) {
    return (size_t)((((uint64_t)row + 1) * series->histogram_count - 1) / series->row_count);
}

/* filter.step is ignored, and `most_histograms` may be 0. NULL when out of memory. */
trc_query *trc_series_query_new(trc_trial *trial, uint32_t tensor, trc_filter filter,
                                uint64_t most_histograms);

/* The answer of a finished query, which still owns it. */
const trc_series *trc_series_query_answer(const trc_query *query);

#endif
