/* The rows and buckets of a series, from the points of a log. */
#ifndef TRC_LOGGED_ROWS_H
#define TRC_LOGGED_ROWS_H

#include "query/series.h"

/* Adds the point's buckets to those of the histogram that `row` counts in, at once or from a task. */
trc_status trc_logged_row_add_buckets(trc_series_reader *reader, size_t row, trc_point_ref ref);

#endif
