/* Statistics of every tensor along a run, at a limited number of points. */
#ifndef TRC_OVERVIEW_H
#define TRC_OVERVIEW_H

#include "catalog/lookup.h"
#include "digest/summary.h"
#include "fetch/query.h"

/* A run of neighbouring steps. */
typedef struct {
    int64_t first_step, last_step; /* by the count of the mode that was asked for */
    trc_step_span global;
    unsigned flags; /* of all the tensors together */
} trc_overview_point;

typedef struct {
    trc_ids tensors;    /* in the order in which they were first recorded */
    uint32_t *place_of; /* by tensor: its place among those, or TRC_NO_ID */
    TRC_ARRAY(trc_overview_point) points;
    unsigned *flags_of;                /* by tensor: those of all the points together */
    trc_extent *cells[TRC_STATISTICS]; /* tensor after tensor; NULL for a statistic that was not asked for */
} trc_overview;

/* Of a tensor's series within one point. NaN where it was not recorded. */
static inline trc_extent trc_overview_cell(const trc_overview *overview, trc_statistic statistic,
                                           uint32_t tensor, size_t point) {
    if (point >= overview->points.count || overview->place_of[tensor] == TRC_NO_ID)
        return trc_extent_unknown();
    return overview->cells[statistic][overview->place_of[tensor] * overview->points.count + point];
}

typedef struct {
    trc_filter filter;             /* its step is ignored */
    int64_t first_step, last_step; /* global. A summary may bring in up to a group of steps beyond either */
    uint64_t statistics;           /* a bit for each. The flags always come */
    uint64_t most_points;
    uint64_t deferred; /* those of the statistics that are incomplete until trc_overview_query_resume */
} trc_overview_options;

/* NULL when out of memory. */
trc_query *trc_overview_query_new(trc_trial *trial, trc_overview_options options);

/* Keeps a new query to some tensors. Gives a flag for each, which the query owns and the caller sets for
 * those that it wants; or NULL when out of memory. */
bool *trc_overview_query_narrow(trc_query *query);

/* Has a finished query go on, to complete these statistics. False if they are complete already. It reads only
 * their summaries, since series gave all the statistics at once. */
bool trc_overview_query_resume(trc_query *query, uint64_t statistics);

/* The answer of a finished query, which still owns it. */
const trc_overview *trc_overview_query_answer(const trc_query *query);

#endif
