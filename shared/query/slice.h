/* Part of a stored value. Of a large one only that part is read, which no checksum vouches for. */
#ifndef TRC_SLICE_H
#define TRC_SLICE_H

#include "query/value.h"
#include "tensor/slab.h"

/* It copies the ranges. trc_value_query_answer gives the answer, whose shape is the part's.
 * NULL when out of memory. */
trc_query *trc_slice_query_new(trc_trial *trial, uint32_t tensor, trc_filter filter, trc_value_want want,
                               const trc_range *ranges, size_t range_count);

#endif
