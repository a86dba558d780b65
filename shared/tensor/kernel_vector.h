/* The body of every vector kernel, in the compiler's generic vectors. The file that includes it defines:
 *
 *     VECTOR_SIZE                  16 or 32 bytes
 *     KERNEL_FUNCTION              what precedes each function, such as a target attribute
 *     WIDEN(address)               the floats there that fill one vector of doubles, converted
 *     MIN_FLOATS(a, b), MAX_FLOATS, MIN_DOUBLES, MAX_DOUBLES, which may treat NaN as they like */
#ifndef TRC_KERNEL_VECTOR_H
#define TRC_KERNEL_VECTOR_H

#include "tensor/kernel.h"
#include "tensor/tally.h"

#include <math.h>

typedef float floats __attribute__((vector_size(VECTOR_SIZE)));
typedef double doubles __attribute__((vector_size(VECTOR_SIZE)));
typedef int32_t int32s __attribute__((vector_size(VECTOR_SIZE)));
typedef uint32_t uint32s __attribute__((vector_size(VECTOR_SIZE)));
typedef int64_t int64s __attribute__((vector_size(VECTOR_SIZE)));

enum {
    FLOAT_WIDTH = VECTOR_SIZE / sizeof(float),
    DOUBLE_WIDTH = VECTOR_SIZE / sizeof(double),
    VECTORS_PER_LANES = TRC_KERNEL_LANES / DOUBLE_WIDTH,
};

typedef struct {
    doubles sum[VECTORS_PER_LANES], absolute_sum[VECTORS_PER_LANES], squares[VECTORS_PER_LANES];
} lane_sums;

KERNEL_FUNCTION doubles magnitudes(doubles x) {
    return (doubles)((int64s)x & INT64_MAX);
}

KERNEL_FUNCTION void add_to_lanes(lane_sums *lanes, size_t vector, doubles a, doubles b, double pivot) {
    lanes->sum[vector] += a + b;
    lanes->absolute_sum[vector] += magnitudes(a) + magnitudes(b);
    lanes->squares[vector] += (a - pivot) * (a - pivot) + (b - pivot) * (b - pivot);
}

KERNEL_FUNCTION double total(const doubles vectors[VECTORS_PER_LANES]) {
    double lanes[TRC_KERNEL_LANES];
    for (size_t lane = 0; lane < TRC_KERNEL_LANES; lane++)
        lanes[lane] = vectors[lane / DOUBLE_WIDTH][lane % DOUBLE_WIDTH];
    return trc_lanes_total(lanes);
}

KERNEL_FUNCTION trc_sums totals(const lane_sums *lanes) {
    return (trc_sums){
        HUGE_VAL, -HUGE_VAL, total(lanes->sum), total(lanes->absolute_sum), total(lanes->squares), 0};
}

KERNEL_FUNCTION trc_sums sum_floats(const uint8_t *values, size_t count, double pivot) {
    lane_sums lanes = {0};
    floats low = (floats){0} + HUGE_VALF;
    floats high = -low;
    int32s zeros = {0};
    for (const uint8_t *end = values + count * sizeof(float); values < end;
         values += TRC_KERNEL_GROUP * sizeof(float)) {
        for (size_t vector = 0; vector < VECTORS_PER_LANES; vector++) {
            floats x;
            memcpy(&x, values + vector * VECTOR_SIZE, sizeof x);
            low = (floats)MIN_FLOATS(low, x);
            high = (floats)MAX_FLOATS(high, x);
            zeros -= (int32s)(x == 0); /* a true comparison is -1 */
            const uint8_t *first = values + vector * DOUBLE_WIDTH * sizeof(float);
            add_to_lanes(&lanes, vector, (doubles)WIDEN(first),
                         (doubles)WIDEN(first + TRC_KERNEL_LANES * sizeof(float)), pivot);
        }
    }
    trc_sums sums = totals(&lanes);
    for (size_t i = 0; i < FLOAT_WIDTH; i++) {
        sums.min = trc_lesser(sums.min, (double)low[i]);
        sums.max = trc_greater(sums.max, (double)high[i]);
        sums.zeros += (uint64_t)zeros[i];
    }
    return sums;
}

KERNEL_FUNCTION trc_sums sum_doubles(const uint8_t *values, size_t count, double pivot) {
    lane_sums lanes = {0};
    doubles low = (doubles){0} + HUGE_VAL;
    doubles high = -low;
    int64s zeros = {0};
    for (const uint8_t *end = values + count * sizeof(double); values < end;
         values += TRC_KERNEL_GROUP * sizeof(double)) {
        for (size_t vector = 0; vector < VECTORS_PER_LANES; vector++) {
            doubles a;
            doubles b;
            memcpy(&a, values + vector * VECTOR_SIZE, sizeof a);
            memcpy(&b, values + vector * VECTOR_SIZE + TRC_KERNEL_LANES * sizeof(double), sizeof b);
            low = (doubles)MIN_DOUBLES(low, (doubles)MIN_DOUBLES(a, b));
            high = (doubles)MAX_DOUBLES(high, (doubles)MAX_DOUBLES(a, b));
            zeros -= (int64s)(a == 0) + (int64s)(b == 0);
            add_to_lanes(&lanes, vector, a, b, pivot);
        }
    }
    trc_sums sums = totals(&lanes);
    for (size_t i = 0; i < DOUBLE_WIDTH; i++) {
        sums.min = trc_lesser(sums.min, low[i]);
        sums.max = trc_greater(sums.max, high[i]);
        sums.zeros += (uint64_t)zeros[i];
    }
    return sums;
}

/* trc_tally_slot, a vector at a time. It multiplies, because clang shifts by a variable lane by lane in wasm.
 */
KERNEL_FUNCTION void find_slots(const uint8_t *values, size_t count, unsigned shift, uint32_t *slots) {
    for (size_t at = 0; at < count; at += FLOAT_WIDTH) {
        uint32s bits;
        memcpy(&bits, values + at * sizeof(float), sizeof bits);
        bits &= (uint32s)(bits != TRC_FLOAT_SIGN);
        const uint32s ranks = bits ^ ((uint32s)((int32s)bits >> 31) | TRC_FLOAT_SIGN);
        const uint32s found = ranks * (1U << (TRC_HISTOGRAM_MAX_SHIFT - shift)) >> TRC_HISTOGRAM_MAX_SHIFT;
        memcpy(slots + at, &found, sizeof found);
    }
}

#endif
