/* Histograms whose edges someone else chose, as a log's are. */
#ifndef TRC_BUCKETS_H
#define TRC_BUCKETS_H

#include "tensor/histogram.h"

/* Turns the intervals of several histograms, laid end to end, into those of one. Its edges are some of
 * theirs, each interval is taken to be evenly filled, and the total is kept. */
trc_status trc_buckets_merge(trc_intervals *intervals);

#endif
