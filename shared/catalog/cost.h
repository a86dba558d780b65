/* What recording cost a run, as its recorder measured it. */
#ifndef TRC_COST_H
#define TRC_COST_H

#include "catalog/trial.h"

typedef struct {
    double seconds, run_seconds, steps;
} trc_cost_sum;

/* Of all a worker's attempts that are shown. */
typedef struct {
    uint32_t worker;
    trc_cost_sum whole;       /* zeros if it is not known */
    trc_cost_sum after_start; /* without each attempt's first steps; zeros unless most steps are left */
} trc_run_cost;

/* That of the worker that lost the greatest share of its time, since the others may wait for it. */
trc_status trc_trial_cost(const trc_trial *trial, trc_run_cost *cost);

#endif
