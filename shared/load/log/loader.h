/* Loads a TensorBoard log or a tfdbg dump into the catalog. */
#ifndef TRC_LOG_LOADER_H
#define TRC_LOG_LOADER_H

#include "fetch/query.h"

/* A query that refreshes a trial that has been opened as one. No other query of the trial may be under way.
 * NULL when out of memory. */
trc_query *trc_log_loader_new(trc_trial *trial);

/* For the query that opens a trial: if its folder lists what may be a log, gives that query a successor that
 * loads one. */
trc_status trc_log_loader_take_over(trc_query *opening, const trc_reply *listing);

#endif
