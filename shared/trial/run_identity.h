/* Notices that a trial's files have been replaced, by another run or by a resumed one, from the start of the
 * latest step's file, where its first record's time is. Both functions add a task to `query`. */
#ifndef TRC_RUN_IDENTITY_H
#define TRC_RUN_IDENTITY_H

#include "trial/query.h"

/* After loading: remembers that start. */
trc_status trc_run_identity_mark(trc_query *query);

/* Before a refresh: sets the trial's identity.has_changed if it is no longer the same. */
trc_status trc_run_identity_check(trc_query *query);

#endif
