#include "query/distribution.h"

#include <stdlib.h>

trc_status trc_distribution_of(const trc_series *series, trc_distribution *distribution) {
    size_t step = 0;
    for (size_t i = 0; i < series->histogram_count; i++) {
        trc_distribution_row *row = TRC_ARRAY_PUSH(&distribution->rows);
        if (row == NULL)
            return TRC_NO_MEMORY;
        *row = (trc_distribution_row){.first_step = *trc_series_cell(series, TRC_COLUMN_STEP, step),
                                      .first_global_step =
                                          *trc_series_cell(series, TRC_COLUMN_GLOBAL_STEP, step),
                                      .first_bin = distribution->bins.count};
        for (; step < series->row_count && trc_series_histogram_of(series, step) == i; step++) {
            row->last_step = *trc_series_cell(series, TRC_COLUMN_STEP, step);
            row->last_global_step = *trc_series_cell(series, TRC_COLUMN_GLOBAL_STEP, step);
            row->flags |= (unsigned)*trc_series_statistic(series, TRC_STAT_FLAGS, step);
        }
        TRC_TRY(trc_series_intervals(series, i, &distribution->bins));
        row->bin_count = distribution->bins.count - row->first_bin;
    }
    return TRC_OK;
}

void trc_distribution_release(trc_distribution *distribution) {
    free(distribution->rows.items);
    free(distribution->bins.items);
}
