/* Reads a point's distribution. */
#ifndef TRC_BUCKETS_TASK_H
#define TRC_BUCKETS_TASK_H

#include "fetch/query.h"
#include "tensor/buckets.h"

/* Adds the point's buckets to `buckets`, at once or from a task. If they cannot be read, it adds
 * TRC_ROW_UNREADABLE to `flags`. Both must stay where they are until the query's tasks are done. */
trc_status trc_point_read_buckets(trc_query *query, trc_point_ref ref, trc_intervals *buckets, double *flags);

#endif
