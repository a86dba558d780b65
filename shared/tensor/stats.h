/* Statistics of a tensor, fed in as many pieces as the caller likes. Pieces that are multiples of
 * TRC_STATS_CHUNK give the same result, bit for bit, as one piece. docs/reference/histograms.md says how
 * accurate it is. */
#ifndef TRC_STATS_H
#define TRC_STATS_H

#include "tensor/histogram.h"
#include "tensor/moments.h"

typedef struct {
    uint64_t count, zeros, nan, positive_inf, negative_inf;
    /* Of the finite values; NaN if there are none. `std` is the population's. */
    double min, max, mean, std, l1, l2;
} trc_stats;

/* `dtype` must be numeric, and the same for each piece. `elements` may have any alignment. Unless
 * `histogram` is NULL, they are added to it in the same pass; only that can fail, for lack of memory.
 * It takes up to 64 KB of stack, and the thread must not be set to flush subnormals to zero. */
trc_status trc_stats_add(const trc_kernel *kernel, trc_stats_state *state, trc_histogram *histogram,
                         trc_dtype dtype, const uint8_t *elements, size_t count);

/* For chunks that are measured out of order, and then given to trc_stats_merge in order. It sets `chunk` from
 * at most TRC_STATS_CHUNK elements, which have `position` before them in the tensor. */
trc_status trc_stats_of_chunk(const trc_kernel *kernel, uint64_t position, trc_stats_state *chunk,
                              trc_histogram *histogram, trc_dtype dtype, const uint8_t *elements,
                              size_t count);

/* Zeros that are nowhere in memory. */
void trc_stats_add_zeros(trc_stats_state *state, uint64_t count);

trc_stats trc_stats_finish(const trc_stats_state *state);

/* Of the elements of both. */
trc_stats trc_stats_pool(const trc_stats *a, const trc_stats *b);

/* For a tensor of one element. */
trc_stats trc_stats_of_one(double element);

#endif
