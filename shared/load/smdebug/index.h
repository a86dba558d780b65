/* Catalogs one worker's step from its index file. Both functions add a task, unless that has been done. */
#ifndef TRC_SMDEBUG_INDEX_H
#define TRC_SMDEBUG_INDEX_H

#include "fetch/query.h"

/* For an index that a listing has shown. */
trc_status trc_smdebug_read_index(trc_query *query, int64_t step, const char *worker);

/* Scans the event file if the index turns out to be missing or invalid. */
trc_status trc_smdebug_load_step(trc_query *query, int64_t step, const char *worker);

#endif
