/* Finds the runs in and under the trial's folder, which need not be a trial itself nor have been loaded. */
#ifndef TRC_RUNS_H
#define TRC_RUNS_H

#include "load/loaders.h"

/* Paths have no last '/': "" is the top folder. */
typedef struct {
    trc_names paths; /* of their folders */
    TRC_ARRAY(const trc_loader *) loaders;
    trc_names parts; /* the folders that open as logs, but are no runs of their own */
    TRC_ARRAY(const trc_loader *) part_loaders;
    trc_error warning; /* of folders that were not searched; or empty */
} trc_runs;

/* NULL when out of memory. It fails only if the top folder cannot be listed, and is no run. */
trc_query *trc_runs_query_new(trc_trial *trial);

/* The folders that it has seen. Another search can be given them as the `earlier` of its own. */
struct trc_log_tree *trc_runs_query_tree(trc_query *query);

/* The answer of a finished query, which still owns it. */
const trc_runs *trc_runs_query_answer(const trc_query *query);

#endif
