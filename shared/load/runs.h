/* Finds the runs in and under the trial's folder, which need not be a trial itself nor have been loaded. */
#ifndef TRC_RUNS_H
#define TRC_RUNS_H

#include "load/loaders.h"

/* NULL when out of memory. It fails only if the top folder cannot be listed, and is no run. */
trc_query *trc_runs_query_new(trc_trial *trial);

/* The answer of a finished query, which still owns it. Its paths have no last '/': "" is the top folder. */
const trc_runs *trc_runs_query_answer(const trc_query *query);

#endif
