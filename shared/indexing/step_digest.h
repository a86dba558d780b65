/* Makes the journal record of one step from its event file. It needs nothing of the rest of the trial, so
 * hosts can spread steps over threads. */
#ifndef TRC_STEP_DIGEST_H
#define TRC_STEP_DIGEST_H

#include "fetch/query.h"

/* Takes only the location and the checksum routine from `trial`, and copies `worker`, which must be a checked
 * name. Any damage in the step fails the query. NULL when out of memory. */
trc_query *trc_step_digest_query_new(const trc_trial *trial, const char *worker, int64_t step,
                                     uint32_t attempt, int64_t attempt_start);

/* The record, which the finished query still owns. */
trc_span trc_step_digest_query_answer(const trc_query *query);

#endif
