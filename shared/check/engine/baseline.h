/* A stretch of one worker's statistics, by which a baseline is carried to the trial that is compared with it.
 * It passes only between two cores of one build, and is never stored. */
#ifndef TRC_BASELINE_H
#define TRC_BASELINE_H

#include "fetch/query.h"

#include <math.h>

typedef struct {
    double mode, mode_step, step;
    trc_figures figures;
} trc_baseline_row;

/* Whether its mode and step can be taken as integers. Rows come from the host. */
static inline bool trc_baseline_row_is_sound(const trc_baseline_row *row) {
    return row->mode >= TRC_TRAIN && row->mode <= TRC_GLOBAL && fabs(row->mode_step) < 0x1p63;
}

size_t trc_worker_step_count(const trc_catalog *catalog, uint32_t worker);

/* From this global step on. NULL when out of memory. */
trc_query *trc_baseline_query_new(trc_trial *trial, uint32_t worker, int64_t first_step);

/* Adds "worker"; "workers", each a {name, steps}; "lastSteps", by mode; "hasLostSteps"; "series", each a
 * {name, role, collections, rows}; and "next", a step, unless this stretch is the last. Gives all those rows
 * in turn, which the query still owns. */
trc_span trc_baseline_query_answer(const trc_query *query, trc_json *json);

#endif
