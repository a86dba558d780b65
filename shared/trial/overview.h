/* One statistic of every tensor along the whole run, at a limited number of points. */
#ifndef TRC_OVERVIEW_H
#define TRC_OVERVIEW_H

#include "digest/summary.h"
#include "trial/lookup.h"
#include "trial/query.h"

/* A run of neighbouring steps, by the count of the mode that was asked for. */
typedef struct {
    int64_t first_step, last_step;
} trc_point;

/* Of one tensor's series within one point. All NaN where it was not recorded. */
typedef struct {
    trc_extent extent;
    double flags;
} trc_overview_cell;

typedef struct {
    trc_ids tensors; /* in the order in which they were first recorded */
    TRC_ARRAY(trc_point) points;
    trc_overview_cell *cells; /* tensor after tensor */
} trc_overview;

/* filter.step is ignored. NULL when out of memory. */
trc_query *trc_overview_query_new(trc_trial *trial, trc_filter filter, trc_statistic statistic,
                                  uint64_t most_points);

/* The answer of a finished query, which still owns it. */
const trc_overview *trc_overview_query_answer(const trc_query *query);

#endif
