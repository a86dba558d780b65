/* Catalogs an event file that has no usable index, by walking its records. */
#ifndef TRC_SMDEBUG_SCAN_H
#define TRC_SMDEBUG_SCAN_H

#include "fetch/query.h"

/* Adds tasks to `query`. A file that was read to its end becomes TRC_FILE_SCANNED. */
trc_status trc_smdebug_scan(trc_query *query, int64_t step, const char *worker);

#endif
