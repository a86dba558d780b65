#include "trial/distribution.h"

#include <stdlib.h>

static trc_status add_row(const trc_series *series, size_t start, size_t end,
                          trc_distribution *distribution) {
    trc_distribution_row *row = TRC_ARRAY_PUSH(&distribution->rows);
    if (row == NULL)
        return TRC_NO_MEMORY;
    *row = (trc_distribution_row){
        .first_step = *trc_series_cell(series, TRC_COLUMN_STEP, start),
        .last_step = *trc_series_cell(series, TRC_COLUMN_STEP, end - 1),
        .first_bin = distribution->bins.count,
    };
    trc_histogram merged = {0};
    trc_status status = TRC_OK;
    for (size_t step = start; status == TRC_OK && step < end; step++) {
        const unsigned flags = (unsigned)*trc_series_cell(series, TRC_COLUMN_FLAGS, step);
        row->flags |= flags;
        if (!(flags & TRC_ROW_UNREADABLE))
            status = trc_histogram_merge(&merged, &series->histograms[step]);
    }
    if (status == TRC_OK)
        status = trc_histogram_intervals(&merged, &distribution->bins);
    row->bin_count = distribution->bins.count - row->first_bin;
    free(merged.bins.items);
    return status;
}

trc_status trc_distribution_of(const trc_series *series, uint64_t most_rows, trc_distribution *distribution) {
    const uint64_t steps = series->row_count;
    const uint64_t rows = steps < most_rows ? steps : most_rows;
    for (uint64_t row = 0; row < rows; row++)
        TRC_TRY(
            add_row(series, (size_t)(row * steps / rows), (size_t)((row + 1) * steps / rows), distribution));
    return TRC_OK;
}

void trc_distribution_release(trc_distribution *distribution) {
    free(distribution->rows.items);
    free(distribution->bins.items);
}
