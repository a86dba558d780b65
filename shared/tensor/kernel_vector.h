/* The body of every vector kernel, in the compiler's generic vectors. The file that includes it defines:
 *
 *     VECTOR_SIZE                  16 or 32 bytes
 *     KERNEL_FUNCTION              what precedes each function, such as a target attribute
 *     WIDEN(address)               the floats there that fill one vector of doubles, converted
 *     LOAD_BFLOAT16(address), LOAD_FLOAT16    the elements there that fill one vector of floats, converted
 *     SHIFT_RIGHT(uint32s, bits)
 *     LANE_BITS(comparison)        a bit for each lane that is true
 *     SETTLE(vector)               keeps the compiler from putting off its computation, if registers are few
 *     MIN_FLOATS(a, b), MAX_FLOATS, MIN_DOUBLES, MAX_DOUBLES, which may treat NaN as they like */
#ifndef TRC_KERNEL_VECTOR_H
#define TRC_KERNEL_VECTOR_H

#include "tensor/histogram.h"
#include "tensor/kernel.h"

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

/* Sums in float32. The parts are inlined, so that each dtype gets a loop with no choices in it. */

#define KERNEL_PART __attribute__((always_inline)) KERNEL_FUNCTION

enum { VECTORS_PER_GROUP = TRC_KERNEL_GROUP / FLOAT_WIDTH };

/* Every line is fetched a little ahead. In a long tensor a few are fetched far ahead, which readies their
 * pages. */
enum { CACHE_LINE = 64, NEAR_AHEAD = 2 << 10, FAR_AHEAD = 64 << 10 };

KERNEL_PART void prefetch(const uint8_t *address, size_t ahead) {
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not point past the end */
    __builtin_prefetch((const void *)((uintptr_t)address + ahead));
}

KERNEL_PART floats load_floats(const void *address) {
    floats x;
    memcpy(&x, address, sizeof x);
    return x;
}

KERNEL_PART int32s choose(int32s condition, int32s if_true, int32s if_false) {
    return (condition & if_true) | (~condition & if_false);
}

typedef struct {
    floats distances, magnitudes, squares;
} terms;

KERNEL_PART terms add_terms(terms a, terms b) {
    terms sum = {a.distances + b.distances, a.magnitudes + b.magnitudes, a.squares + b.squares};
    SETTLE(sum.distances);
    SETTLE(sum.magnitudes);
    SETTLE(sum.squares);
    return sum;
}

/* A vector of cells, as they are read. */
typedef struct {
    trc_dtype dtype;
    size_t group_size;
    bool skips_non_finite;
    float scale, scaled_pivot;
    floats low, high;
    int32s zeros, finite, above_negative_inf, below_positive_inf; /* a true comparison is -1 */
} cell_reader;

KERNEL_PART terms read_one(cell_reader *reader, const uint8_t *address) {
    floats x = reader->dtype == TRC_FLOAT32    ? load_floats(address)
               : reader->dtype == TRC_BFLOAT16 ? (floats)LOAD_BFLOAT16(address)
                                               : (floats)LOAD_FLOAT16(address);
    SETTLE(x);
    const floats infinity = (floats){0} + HUGE_VALF;
    const int32s above = reader->skips_non_finite ? x > -infinity : ~(int32s){0};
    const int32s below = reader->skips_non_finite ? x < infinity : ~(int32s){0};
    const int32s finite = above & below;
    reader->low = (floats)MIN_FLOATS(reader->low, (floats)choose(above, (int32s)x, (int32s)infinity));
    reader->high = (floats)MAX_FLOATS(reader->high, (floats)choose(below, (int32s)x, (int32s)-infinity));
    const floats scaled = (floats)((int32s)(x * reader->scale) & finite);
    const floats distances = (floats)((int32s)(scaled - reader->scaled_pivot) & finite);
    const int32s magnitudes = (int32s)scaled & INT32_MAX;
    if (reader->skips_non_finite) {
        reader->zeros -= x == 0;
        reader->finite -= finite;
        reader->above_negative_inf -= above;
        reader->below_positive_inf -= below;
        SETTLE(reader->finite);
        SETTLE(reader->above_negative_inf);
        SETTLE(reader->below_positive_inf);
    } else {
        reader->zeros -= magnitudes == 0; /* more units compare integers */
    }
    return (terms){distances, (floats)magnitudes, distances * distances};
}

KERNEL_PART terms read_two(cell_reader *reader, const uint8_t *address) {
    const terms first = read_one(reader, address);
    const terms both = add_terms(first, read_one(reader, address + reader->group_size));
    SETTLE(reader->low);
    SETTLE(reader->high);
    SETTLE(reader->zeros);
    return both;
}

KERNEL_PART terms read_four(cell_reader *reader, const uint8_t *address) {
    const terms first = read_two(reader, address);
    return add_terms(first, read_two(reader, address + 2 * reader->group_size));
}

KERNEL_PART terms read_cells(cell_reader *reader, const uint8_t *address) {
    reader->low = (floats){0} + HUGE_VALF;
    reader->high = -reader->low;
    terms total = {0};
#pragma GCC unroll 1
    for (size_t i = 0; i < TRC_CELL; i += 8, address += 8 * reader->group_size) {
        for (size_t line = 0; line < 8 * reader->group_size; line += CACHE_LINE)
            prefetch(address, NEAR_AHEAD + line);
        const terms first = read_four(reader, address);
        total = add_terms(total, add_terms(first, read_four(reader, address + 4 * reader->group_size)));
    }
    return total;
}

KERNEL_PART void fold(doubles pair[2], floats x) {
    pair[0] += (doubles)WIDEN((const uint8_t *)&x);
    pair[1] += (doubles)WIDEN((const uint8_t *)&x + VECTOR_SIZE / 2);
}

KERNEL_PART double group_total(const doubles vectors[2 * VECTORS_PER_GROUP]) {
    return total(vectors) + total(vectors + VECTORS_PER_LANES);
}

KERNEL_PART uint32_t count_total(int32s counts) {
    int32_t count = 0;
    for (size_t i = 0; i < FLOAT_WIDTH; i++)
        count += counts[i];
    return (uint32_t)count;
}

KERNEL_PART trc_stretch_sums read_stretches(trc_dtype dtype, bool skips_non_finite, const uint8_t *elements,
                                            size_t count, trc_frame frame, trc_cells *cells) {
    const size_t size = dtype == TRC_FLOAT32 ? sizeof(float) : sizeof(uint16_t);
    cell_reader reader = {.dtype = dtype,
                          .group_size = TRC_KERNEL_GROUP * size,
                          .skips_non_finite = skips_non_finite,
                          .scale = frame.scale,
                          .scaled_pivot = frame.pivot * frame.scale};
    doubles sum[2 * VECTORS_PER_GROUP] = {0};
    doubles absolute_sum[2 * VECTORS_PER_GROUP] = {0};
    doubles squares[2 * VECTORS_PER_GROUP] = {0};
    floats low = (floats){0} + HUGE_VALF;
    floats high = -low;
    const size_t far_ahead = count == TRC_STATS_CHUNK ? FAR_AHEAD : 0;
    for (size_t at = 0; at < count; at += TRC_STRETCH) {
        prefetch(elements + at * size, far_ahead);
        for (size_t vector = 0; vector < VECTORS_PER_GROUP; vector++) {
            const terms found = read_cells(&reader, elements + (at + vector * FLOAT_WIDTH) * size);
            fold(sum + 2 * vector, found.distances);
            fold(absolute_sum + 2 * vector, found.magnitudes);
            fold(squares + 2 * vector, found.squares);
            low = (floats)MIN_FLOATS(low, reader.low);
            high = (floats)MAX_FLOATS(high, reader.high);
            const floats depths = -reader.low;
            memcpy(cells->heights + at / TRC_CELL + vector * FLOAT_WIDTH, &reader.high, VECTOR_SIZE);
            memcpy(cells->depths + at / TRC_CELL + vector * FLOAT_WIDTH, &depths, VECTOR_SIZE);
        }
    }
    trc_stretch_sums found = {.sums = {HUGE_VAL, -HUGE_VAL, group_total(sum), group_total(absolute_sum),
                                       group_total(squares), count_total(reader.zeros)}};
    for (size_t i = 0; i < FLOAT_WIDTH; i++) {
        found.sums.min = trc_lesser(found.sums.min, (double)low[i]);
        found.sums.max = trc_greater(found.sums.max, (double)high[i]);
    }
    if (skips_non_finite) {
        const uint32_t finite = count_total(reader.finite);
        found.positive_inf = count_total(reader.above_negative_inf) - finite;
        found.negative_inf = count_total(reader.below_positive_inf) - finite;
        found.nan = (uint32_t)count - finite - found.positive_inf - found.negative_inf;
    }
    return found;
}

KERNEL_PART trc_stretch_sums read_dtype(trc_dtype dtype, const uint8_t *elements, size_t count,
                                        trc_frame frame, trc_cells *cells) {
    if (frame.skips_non_finite || frame.scale < 1) /* only this loop looks for zeros before scaling */
        return read_stretches(dtype, true, elements, count, frame, cells);
    if (frame.pivot == 0 && frame.scale == 1)
        return read_stretches(dtype, false, elements, count, (trc_frame){.scale = 1}, cells);
    return read_stretches(dtype, false, elements, count, frame, cells);
}

KERNEL_FUNCTION trc_stretch_sums sum_stretches(trc_dtype dtype, const uint8_t *elements, size_t count,
                                               trc_frame frame, trc_cells *cells) {
    if (dtype == TRC_FLOAT32)
        return read_dtype(TRC_FLOAT32, elements, count, frame, cells);
    return dtype == TRC_BFLOAT16 ? read_dtype(TRC_BFLOAT16, elements, count, frame, cells)
                                 : read_dtype(TRC_FLOAT16, elements, count, frame, cells);
}

/* Histograms */

KERNEL_FUNCTION void find_slots(const uint8_t *values, size_t count, trc_slotting slotting, uint32_t *slots) {
    int32s spare_slots = {0};
    for (int32_t i = 0; i < FLOAT_WIDTH; i++)
        spare_slots[i] = TRC_TALLY_SLOTS + i;
    for (size_t at = 0; at < count; at += FLOAT_WIDTH) {
        const floats x = load_floats(values + at * sizeof(float));
        const uint32s ranks = (uint32s)x ^ ((uint32s)((int32s)x >> 31) | TRC_FLOAT_SIGN);
        const uint32s found =
            ((uint32s)SHIFT_RIGHT(ranks, slotting.shift) - slotting.first_key) & (TRC_TALLY_SLOTS - 1);
        const int32s is_counted = (x >= slotting.lowest) & (x <= slotting.highest) & (x != 0);
        const int32s chosen = choose(is_counted, (int32s)found, spare_slots);
        memcpy(slots + at, &chosen, sizeof chosen);
    }
}

KERNEL_PART int32s compare_two(const float *values, float limit) {
    return (load_floats(values) > limit) + (load_floats(values + FLOAT_WIDTH) > limit);
}

KERNEL_FUNCTION size_t count_above(const float *values, size_t count, float limit) {
    int32s found = {0};
    const size_t pair = (size_t)2 * FLOAT_WIDTH;
    size_t at = 0;
    for (; at + 2 * pair <= count; at += 2 * pair) {
        int32s four = compare_two(values + at, limit) + compare_two(values + at + pair, limit);
        SETTLE(four);
        found -= four;
    }
    for (; at < count; at += FLOAT_WIDTH)
        found -= load_floats(values + at) > limit;
    return count_total(found);
}

KERNEL_PART size_t list_above(const float *values, size_t first, size_t count, float limit,
                              uint16_t *indexes) {
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i += FLOAT_WIDTH)
        bits |= (uint64_t)(uint32_t)LANE_BITS(load_floats(values + first + i) > limit) << i;
    size_t found = 0;
    for (; bits != 0; bits &= bits - 1)
        indexes[found++] = (uint16_t)(first + (size_t)__builtin_ctzll(bits));
    return found;
}

KERNEL_FUNCTION size_t find_above(const float *values, size_t count, float limit, uint16_t *indexes) {
    size_t found = 0;
    size_t first = 0;
    for (; first + 64 <= count; first += 64)
        found += list_above(values, first, 64, limit, indexes + found);
    return found + list_above(values, first, count - first, limit, indexes + found);
}

#define KERNEL_NAMED(name) {name, sum_floats, sum_doubles, sum_stretches, find_slots, count_above, find_above}

#endif
