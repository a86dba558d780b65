#include "tensor/movement.h"

#include "tensor/finiteness.h"
#include "tensor/kernel.h"
#include "tensor/wide.h"

#include <math.h>

enum { LANES = 16, BLOCK = 512, RUN = 16 };

/* Below this, some of a block's float32 squares may have lost digits. */
#define LEAST_SURE_SQUARES 0x1p-90

/* These give sums of squares. */

static trc_movement in_doubles(const uint8_t *before, const uint8_t *after, size_t value_size, size_t count) {
    trc_movement squares = {0};
    for (size_t i = 0; i < count; i++) {
        const double old = trc_load_real(before, value_size, i);
        const double change = trc_load_real(after, value_size, i) - old;
        squares.size += old * old;
        squares.distance += change * change;
    }
    return squares;
}

TRC_LOOP trc_movement block_loop(const uint8_t *before, const uint8_t *after) {
    typedef float floats __attribute__((vector_size(LANES / 2 * sizeof(float))));
    floats sizes[2] = {0};
    floats distances[2] = {0};
    for (size_t at = 0; at < BLOCK * sizeof(float); at += sizeof sizes) {
        for (size_t half = 0; half < 2; half++) {
            floats old;
            floats new;
            memcpy(&old, before + at + half * sizeof old, sizeof old);
            memcpy(&new, after + at + half * sizeof new, sizeof new);
            sizes[half] += old * old;
            distances[half] += (new - old) * (new - old);
        }
    }
    const floats size = sizes[0] + sizes[1];
    const floats distance = distances[0] + distances[1];
    return (trc_movement){
        (double)(((size[0] + size[4]) + (size[1] + size[5])) + ((size[2] + size[6]) + (size[3] + size[7]))),
        (double)(((distance[0] + distance[4]) + (distance[1] + distance[5])) +
                 ((distance[2] + distance[6]) + (distance[3] + distance[7])))};
}

TRC_WIDE trc_movement wide_block(const uint8_t *before, const uint8_t *after) {
    return block_loop(before, after);
}

static bool is_sure(double squares) {
    return squares >= LEAST_SURE_SQUARES && squares < HUGE_VAL;
}

static trc_movement of_floats(const uint8_t *before, const uint8_t *after, size_t count) {
    if (count == BLOCK) {
        const trc_movement squares = TRC_IS_WIDE ? wide_block(before, after) : block_loop(before, after);
        if (is_sure(squares.size) &&
            (is_sure(squares.distance) || memcmp(before, after, BLOCK * sizeof(float)) == 0))
            return squares;
    }
    return in_doubles(before, after, sizeof(float), count);
}

static trc_movement of_block(trc_dtype dtype, const uint8_t *before, const uint8_t *after, size_t count) {
    if (dtype == TRC_FLOAT32)
        return of_floats(before, after, count);
    if (trc_dtype_fits_float(dtype)) {
        float values[2][BLOCK];
        trc_dtype_to_floats(dtype, before, count, values[0]);
        trc_dtype_to_floats(dtype, after, count, values[1]);
        return of_floats((const uint8_t *)values[0], (const uint8_t *)values[1], count);
    }
    double values[2][BLOCK];
    trc_dtype_to_doubles(dtype, before, count, values[0]);
    trc_dtype_to_doubles(dtype, after, count, values[1]);
    return in_doubles((const uint8_t *)values[0], (const uint8_t *)values[1], sizeof(double), count);
}

trc_movement trc_movement_of(trc_dtype dtype, const uint8_t *before, const uint8_t *after, size_t count) {
    const trc_dtype real = trc_real_part(dtype);
    const size_t size = trc_dtype_size(real);
    const size_t real_count = real == dtype ? count : 2 * count;
    trc_movement total = {0};
    for (size_t done = 0; done < real_count; done += BLOCK) {
        const trc_movement squares =
            of_block(real, before + done * size, after + done * size, trc_at_most(real_count - done, BLOCK));
        total.size += squares.size;
        total.distance += squares.distance;
    }
    return (trc_movement){sqrt(total.size), sqrt(total.distance)};
}

size_t trc_sample_count(size_t count, size_t stride) {
    return count / (RUN * stride) * RUN + trc_at_most(count % (RUN * stride), RUN);
}

void trc_take_sample(trc_dtype dtype, const uint8_t *elements, size_t count, size_t stride, uint8_t *sample) {
    const size_t size = trc_dtype_size(dtype);
    const size_t run = stride == 1 ? count : RUN;
    for (size_t at = 0; at < count; at += run * stride, sample += run * size)
        memcpy(sample, elements + at * size, trc_at_most(count - at, run) * size);
}
