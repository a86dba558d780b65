/* A box within a tensor: a range along each axis. In the tensor's C order it is a number of equally long
 * runs of neighbouring elements. */
#ifndef TRC_SLAB_H
#define TRC_SLAB_H

#include "tensor/dtype.h"

/* From `start` up to `stop`, as a caller asks for it. */
typedef struct {
    int64_t start, stop;
} trc_range;

typedef struct {
    trc_shape whole, shape;
    int64_t start[TRC_MAX_RANK];
    size_t outer_rank; /* the axes that tell one run from another */
    uint64_t run_count, run_length;
} trc_slab;

/* A range is cut off where its axis ends, and axes beyond `range_count` are taken whole. */
void trc_slab_init(trc_slab *slab, const trc_shape *whole, const trc_range *ranges, size_t range_count);

/* Where a run begins among the tensor's elements. It rises with `run`. */
uint64_t trc_slab_run_start(const trc_slab *slab, uint64_t run);

/* Given the tensor's elements from `first` on, copies those in the slab to their places in `out`. */
void trc_slab_pick(const trc_slab *slab, size_t element_size, uint64_t first, const uint8_t *elements,
                   size_t count, uint8_t *out);

#endif
