/* The runs under a trial's folder, none of which is kept open. The trial itself need not be a run. A search
 * finds them and tells which have changed, and then a reading summarises those, a batch at a time. Only one
 * of these queries may be under way for a trial. */
#ifndef TRC_SWEEP_H
#define TRC_SWEEP_H

#include "load/loaders.h"
#include "load/tensorboard/tree.h"
#include "sweep/marks.h"

typedef struct {
    const trc_loader *loader;
    trc_marks marks;    /* with paths from the sweep's folder */
    bool is_summarised; /* as it was at the last search */
} trc_sweep_run;

/* All zeros has no runs. */
typedef struct trc_sweep {
    trc_names paths;
    TRC_ARRAY(trc_sweep_run) runs;
    trc_error warning; /* of folders that were not searched; or empty */
    /* The short listings of the last search, so that no folder is listed twice */
    trc_names folders;
    TRC_ARRAY(trc_bytes) listings;
    trc_log_tree tree; /* of that search too, less the heads of the runs that had changed */
} trc_sweep;

/* Both are NULL when out of memory. */

/* Once it has finished, trial->sweep has the runs, in natural order. It fails as trc_runs_query_new does. */
trc_query *trc_sweep_search_new(trc_trial *trial);

/* Of runs that the last search has found, by their ids. Takes ownership of the list. A run that cannot be
 * read gets a summary that says why. */
trc_query *trc_sweep_reading_new(trc_trial *trial, trc_ids runs);

/* Adds a finished reading's "runs", each with its "path", and the "lists" of their trc_shared_metrics. Gives
 * the numbers, which the query still owns. */
trc_span trc_sweep_reading_answer(const trc_query *query, trc_json *json);

/* False unless the last search has kept that folder's listing, which the reply then borrows. */
bool trc_sweep_find_listing(const trc_sweep *sweep, const char *folder, trc_reply *listing);

#endif
