/* How far an update has moved a tensor. */
#ifndef TRC_MOVEMENT_H
#define TRC_MOVEMENT_H

#include "tensor/dtype.h"

/* The L2 norms of the earlier values, and of the change. */
typedef struct {
    double size, distance;
} trc_movement;

/* Of `count` numeric elements, which may have any alignment. */
trc_movement trc_movement_of(trc_dtype dtype, const uint8_t *before, const uint8_t *after, size_t count);

/* A sample is every `stride`-th run of a few neighbours, so that most of the memory is never read. */
size_t trc_sample_count(size_t count, size_t stride);
void trc_take_sample(trc_dtype dtype, const uint8_t *elements, size_t count, size_t stride, uint8_t *sample);

#endif
