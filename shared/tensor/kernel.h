/* The inner loops of the statistics, once for each instruction set.
 *
 * All kernels give the same bits, so a trial reads alike on any machine. For that they add in one order:
 * values come in groups of eight; lane i of four takes value i plus value i + 4 of each group; and the total
 * is (lane 0 + lane 1) + (lane 2 + lane 3). kernel_scalar.c spells this out. */
#ifndef TRC_KERNEL_H
#define TRC_KERNEL_H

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

/* Values may have any alignment. `count` is a multiple of TRC_KERNEL_GROUP, and under 2^31. */
typedef struct {
    const char *name;
    trc_sums (*sum_floats)(const uint8_t *floats, size_t count, double pivot);
    trc_sums (*sum_doubles)(const uint8_t *doubles, size_t count, double pivot);
    /* Gives each finite float's trc_tally_slot. */
    void (*find_slots)(const uint8_t *floats, size_t count, unsigned shift, uint32_t *slots);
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

/* Unlike fmin and fmax, these are one instruction. */
static inline double trc_lesser(double a, double b) {
    return b < a ? b : a;
}

static inline double trc_greater(double a, double b) {
    return b > a ? b : a;
}

#endif
