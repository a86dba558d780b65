/* Histograms that need no range chosen in advance, and merge exactly.
 *
 * A value's rank is its place among all float32 numbers, and its bin is that rank less the lowest `shift`
 * bits. The shift is the least that puts the tensor's range into 64 bins, but at most 21, which is four bins
 * to each power of two. So weights around 1 get narrow bins, and a gradient keeps every magnitude apart.
 * docs/reference/histograms.md has the full definition. */
#ifndef TRC_HISTOGRAM_H
#define TRC_HISTOGRAM_H

#include "base/array.h"
#include "base/endian.h"

#include <stdbool.h>

#define TRC_FLOAT_SIGN 0x80000000U

enum { TRC_HISTOGRAM_MAX_SHIFT = 21, TRC_HISTOGRAM_NARROW_BINS = 64 };

/* From a float32's bits. Both zeros have the rank of +0. */
static inline uint32_t trc_float_rank(uint32_t bits) {
    return bits > TRC_FLOAT_SIGN ? ~bits : bits | TRC_FLOAT_SIGN;
}

static inline float trc_float_of_rank(uint32_t rank) {
    return trc_float_of_bits(rank < TRC_FLOAT_SIGN ? ~rank : rank - TRC_FLOAT_SIGN);
}

/* The float32 that a finite number is binned as: rounded towards zero, but not to zero or to infinity. */
float trc_histogram_narrow(double number);

typedef struct {
    uint32_t key; /* rank >> shift */
    uint64_t count;
} trc_bin;

/* Of finite values. All zeros is the empty histogram; free(histogram.bins.items) releases one. */
typedef struct {
    double min, max;
    uint64_t zeros; /* which are in no bin */
    unsigned shift;
    TRC_ARRAY(trc_bin) bins; /* ascending, and none empty */
} trc_histogram;

bool trc_histogram_is_empty(const trc_histogram *histogram);

uint32_t trc_histogram_key(double number, unsigned shift);

/* The shift of a histogram with these extremes. */
unsigned trc_histogram_shift(double min, double max);

/* Afterwards `into` is the histogram of both sets of values, just as if they had been one tensor. */
trc_status trc_histogram_merge(trc_histogram *into, const trc_histogram *from);

/* A bin as a user sees it. The zeros are one from 0 to 0, and the outer edges are min and max. */
typedef struct {
    double lower, upper;
    uint64_t count;
} trc_interval;

typedef TRC_ARRAY(trc_interval) trc_intervals;

/* Appends them in ascending order. */
trc_status trc_histogram_intervals(const trc_histogram *histogram, trc_intervals *intervals);

/* Takes each interval to be evenly filled. `share` is from 0 to 1. NaN if there are no intervals. */
double trc_intervals_quantile(const trc_interval *intervals, size_t count, double share);

#endif
