/* The counts, extremes and sums that statistics are made from. */
#ifndef TRC_MOMENTS_H
#define TRC_MOMENTS_H

#include "tensor/kernel.h"

/* All zeros is the empty state. */
typedef struct {
    uint64_t finite, zeros, nan, positive_inf, negative_inf;
    double min, max;
    /* The sums are of values divided by 2^exponent, so that float64's squares neither overflow nor vanish. */
    int exponent;
    double sum, absolute_sum, squared_deviations;
} trc_stats_state;

/* Of numeric elements, with all the digits that doubles have. */
trc_stats_state trc_sum_in_doubles(const trc_kernel *kernel, trc_dtype dtype, const uint8_t *elements,
                                   size_t count);

void trc_stats_merge(trc_stats_state *state, const trc_stats_state *next);

/* Of a state that has finite values, at the scale of its sums. */
double trc_scaled_mean(const trc_stats_state *state);

/* Rounding can put a mean just outside its values, which would give a constant tensor a spread. */
static inline double trc_bounded_mean(double sum, uint64_t count, double min, double max) {
    return trc_lesser(trc_greater(sum / (double)count, min), max);
}

#endif
