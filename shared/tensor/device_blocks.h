/* What a framework's own operations send back for a tensor: figures for each block of it, and a sample. */
#ifndef TRC_DEVICE_BLOCKS_H
#define TRC_DEVICE_BLOCKS_H

#include "tensor/device_figures.h"

enum { TRC_DEVICE_BLOCK = 1 << 14, TRC_DEVICE_TAIL = 17 };

/* The last block is filled up with NaN. */
typedef struct {
    double zeros, positive_inf, negative_inf, finite;
    /* Of the finite values divided by `unit`, a power of two. The last two are of their offsets from `pivot`.
     */
    double unit, absolute_sum, pivot, sum, squares;
    /* The finite ones, from the outermost inwards. Infinities stand for any that it lacks. */
    double least[TRC_DEVICE_TAIL], greatest[TRC_DEVICE_TAIL];
} trc_device_block;

/* TRC_BAD_ARGUMENT, with no message, if the figures do not add up to the shape. */
trc_status trc_measurement_from_blocks(trc_measurement *measurement, const trc_device_block *blocks,
                                       size_t block_count, const double *sample, size_t sample_size);

#endif
