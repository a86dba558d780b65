/* The limits on a trial as a whole, which each loader checks as it goes. Past one, the query fails. */
#ifndef TRC_LOAD_LIMITS_H
#define TRC_LOAD_LIMITS_H

#include "fetch/query.h"

/* Of those in the catalog. */
trc_status trc_check_tensor_count(trc_query *query);

trc_status trc_check_step_count(trc_query *query, uint64_t count);

#endif
