/* The reader's queries, run inside a check's and remembered. Each gives TRC_PENDING until it has its answer.
 */
#ifndef TRC_FETCH_H
#define TRC_FETCH_H

#include "query/attached.h"
#include "query/overview.h"
#include "query/series.h"
#include "query/value.h"

/* Some of one worker's steps, at which one tensor was recorded. */
typedef struct {
    uint32_t tensor; /* TRC_NO_ID for any */
    uint32_t worker; /* TRC_NO_ID if there is none, and then no steps */
    trc_mode mode;
    int64_t first_step, last_step; /* global */
    size_t most_steps; /* unless 0, it is thinned evenly to this many, the first and last among them */
    bool only_stored;  /* only the steps that have its value */
    bool with_histograms;
} trc_scope;

trc_status trc_scope_parts(const trc_catalog *catalog, trc_scope scope, trc_ids *parts);

/* A series, with the step of each row. */
typedef trc_series_reader trc_history;

static inline double trc_figure_at(const trc_history *history, trc_statistic statistic, size_t row) {
    return *trc_series_statistic(&history->series, statistic, row);
}

static inline unsigned trc_flags_at(const trc_history *history, size_t row) {
    return (unsigned)trc_figure_at(history, TRC_STAT_FLAGS, row);
}

static inline const trc_step_part *trc_part_at(const trc_history *history, size_t row) {
    return &history->samples.query->trial->catalog.parts.items[history->samples.parts.items[row]];
}

trc_figures trc_figures_at(const trc_history *history, size_t row);
size_t trc_order_at(const trc_history *history, size_t row);

/* SIZE_MAX if it has no row for that global step. */
size_t trc_history_row(const trc_history *history, int64_t step);

/* The greatest magnitude of a finite element. */
double trc_magnitude(const trc_figures *figures);

size_t trc_value_count(const trc_value *value);
double trc_value_at(const trc_value *value, size_t index);

typedef struct trc_fetch trc_fetch;

enum { TRC_FETCH_BUCKETS = 256 };

/* All zeros is empty. */
typedef struct {
    TRC_ARRAY(trc_fetch *) list;
    trc_fetch *buckets[TRC_FETCH_BUCKETS]; /* since a rule may ask for every tensor, again at each call */
    bool met_damage;                       /* in a value */
} trc_fetches;

/* Each adds its requests to `query`. The answers last until the fetches are released. */
trc_status trc_fetch_history(trc_query *query, trc_fetches *fetches, trc_scope scope,
                             const trc_history **history);
trc_status trc_fetch_overview(trc_query *query, trc_fetches *fetches, trc_scope scope, uint64_t statistics,
                              size_t most_points, const trc_overview **overview);
/* One point, of which only `statistics` are sure to be complete. One fetch serves for all the statistics. */
trc_status trc_fetch_bounds(trc_query *query, trc_fetches *fetches, trc_scope scope, uint64_t statistics,
                            const trc_overview **overview);
trc_status trc_fetch_value(trc_query *query, trc_fetches *fetches, uint32_t tensor, trc_filter filter,
                           trc_value_want wish, const trc_value **value); /* NULL if it cannot be had */
trc_status trc_fetch_attached(trc_query *query, trc_fetches *fetches, const trc_step_part *part,
                              trc_attachment_kind kind, const cJSON **json); /* likewise */

/* For when all of the query's requests have been served. */
trc_status trc_fetches_advance(trc_query *query, trc_fetches *fetches);
bool trc_fetches_are_done(const trc_fetches *fetches);

/* Lets go of the values that have come. */
void trc_fetches_forget_values(trc_fetches *fetches);

void trc_fetches_release(trc_fetches *fetches);

#endif
