/* The inner loops of the statistics, once for each instruction set.
 *
 * All kernels give the same bits, so a trial reads alike on any machine. For that they add in one order,
 * which kernel_scalar.c spells out. */
#ifndef TRC_KERNEL_H
#define TRC_KERNEL_H

#include "tensor/dtype.h"

#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { TRC_KERNEL_GROUP = 8, TRC_KERNEL_LANES = 4 };

/* How many values are worked on at a time: few enough to stay in the cache. */
enum { TRC_STATS_BLOCK = 2048 };

/* If any value is not finite, absolute_sum is not either, and the rest means nothing.
 * The sign of a zero in min or max is arbitrary. */
typedef struct {
    double min, max, sum, absolute_sum;
    double squares; /* of the distances from the pivot */
    uint64_t zeros;
} trc_sums;

/* Sums in float32 are taken a stretch at a time. A cell is every eighth value of a stretch. */
enum { TRC_STRETCH = 256, TRC_CELL = TRC_STRETCH / TRC_KERNEL_GROUP };

/* How many elements are measured apart from the rest, so that threads and pieces change no result. */
enum { TRC_STATS_CHUNK = 65536 };

/* Each cell's greatest finite value, and its least one negated. They are -inf if it has none. */
typedef struct {
    float heights[TRC_STATS_CHUNK / TRC_CELL], depths[TRC_STATS_CHUNK / TRC_CELL];
} trc_cells;

/* What keeps sums in float32 accurate: a value that is near the mean, and a power of two to multiply by. */
typedef struct {
    float pivot, scale;
    bool skips_non_finite; /* which is slower */
} trc_frame;

/* The sums are of scaled values, and `sum` too is of the distances from the pivot. The counts are 0 unless
 * the frame skips what they count. */
typedef struct {
    trc_sums sums;
    uint32_t nan, positive_inf, negative_inf;
} trc_stretch_sums;

/* A slot for every key at the greatest shift. The values that are left out go to a few more, in turns, so
 * that they do not wait on one counter. */
enum { TRC_TALLY_SLOTS = 2048, TRC_SPARE_SLOTS = TRC_KERNEL_GROUP };

/* A value from `lowest` to `highest`, unless it is zero, has the slot `(rank >> shift) - first_key`. That
 * wraps around, in case another thread has changed the value since the extremes were found. */
typedef struct {
    float lowest, highest;
    uint32_t first_key;
    unsigned shift;
} trc_slotting;

/* Values may have any alignment. `count` is a multiple of TRC_KERNEL_GROUP, and under 2^31. */
typedef struct {
    const char *name;
    trc_sums (*sum_floats)(const uint8_t *floats, size_t count, double pivot);
    trc_sums (*sum_doubles)(const uint8_t *doubles, size_t count, double pivot);
    /* Of whole stretches of float32, bfloat16 or float16, up to a chunk. */
    trc_stretch_sums (*sum_stretches)(trc_dtype dtype, const uint8_t *elements, size_t count, trc_frame frame,
                                      trc_cells *cells);
    void (*find_slots)(const uint8_t *floats, size_t count, trc_slotting slotting, uint32_t *slots);
    /* Both give how many values are above the limit. */
    size_t (*count_above)(const float *values, size_t count, float limit);
    size_t (*find_above)(const float *values, size_t count, float limit, uint16_t *indexes);
} trc_kernel;

/* The reference, which runs anywhere. */
const trc_kernel *trc_kernel_scalar(void);

/* Each is NULL unless this build and this processor have it. */
const trc_kernel *trc_kernel_avx2(void);
const trc_kernel *trc_kernel_neon(void);
const trc_kernel *trc_kernel_wasm(void);

const trc_kernel *trc_kernel_best(void);

static inline double trc_lanes_total(const double lanes[TRC_KERNEL_LANES]) {
    return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
}

static inline double trc_group_total(const double lanes[TRC_KERNEL_GROUP]) {
    return trc_lanes_total(lanes) + trc_lanes_total(lanes + TRC_KERNEL_LANES);
}

/* One of an array of floats or of doubles. */
static inline double trc_load_real(const uint8_t *values, size_t value_size, size_t index) {
    float narrow = 0;
    double wide = 0;
    if (value_size == sizeof narrow) {
        memcpy(&narrow, values + index * sizeof narrow, sizeof narrow);
        return (double)narrow;
    }
    memcpy(&wide, values + index * sizeof wide, sizeof wide);
    return wide;
}

static inline size_t trc_at_most(size_t count, size_t most) {
    return count < most ? count : most;
}

/* Unlike fmin and fmax, these are one instruction. */
static inline double trc_lesser(double a, double b) {
    return b < a ? b : a;
}

static inline double trc_greater(double a, double b) {
    return b > a ? b : a;
}

#endif
