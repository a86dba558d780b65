/* Without its sign, an infinity's bits are above any finite number's, and a NaN's are above those. */
#include "tensor/finiteness.h"

#include "tensor/kernel.h"
#include "tensor/wide.h"

#include <math.h>
#include <string.h>

enum { FLOAT32_INFINITY = 0x7F800000, BFLOAT16_INFINITY = 0x7F80, FLOAT16_INFINITY = 0x7C00 };

/* Of floats of two or four bytes. */
TRC_LOOP int32_t greatest_loop(const uint8_t *elements, size_t size, size_t count) {
    int32_t of_singles = 0;
    int16_t of_halves = 0;
    for (size_t i = 0; size == sizeof of_singles && i < count; i++) {
        int32_t bits = 0;
        memcpy(&bits, elements + i * sizeof bits, sizeof bits);
        bits &= INT32_MAX;
        of_singles = bits > of_singles ? bits : of_singles;
    }
    for (size_t i = 0; size == sizeof of_halves && i < count; i++) {
        int16_t bits = 0;
        memcpy(&bits, elements + i * sizeof bits, sizeof bits);
        bits &= INT16_MAX;
        of_halves = (int16_t)(bits > of_halves ? bits : of_halves);
    }
    return of_singles | of_halves;
}

TRC_WIDE int32_t wide_greatest(const uint8_t *elements, size_t size, size_t count) {
    return greatest_loop(elements, size, count);
}

static trc_finiteness by_bits(const uint8_t *elements, size_t size, size_t count, int32_t infinity) {
    const int32_t greatest =
        TRC_IS_WIDE ? wide_greatest(elements, size, count) : greatest_loop(elements, size, count);
    if (greatest < infinity)
        return TRC_ALL_FINITE;
    return greatest == infinity ? TRC_HOLDS_INFINITY : TRC_HOLDS_NAN;
}

static trc_finiteness by_values(trc_dtype dtype, const uint8_t *elements, size_t count) {
    enum { BLOCK = 512 };
    float narrow[BLOCK];
    double wide[BLOCK];
    trc_finiteness worst = TRC_ALL_FINITE;
    for (size_t done = 0; done < count && worst != TRC_HOLDS_NAN; done += BLOCK) {
        const uint8_t *first = elements + done * trc_dtype_size(dtype);
        const size_t part = trc_at_most(count - done, BLOCK);
        if (trc_dtype_fits_float(dtype)) {
            trc_dtype_to_floats(dtype, first, part, narrow);
        } else {
            trc_dtype_to_doubles(dtype, first, part, wide);
            for (size_t i = 0; i < part; i++)
                narrow[i] = (float)(fabs(wide[i]) < HUGE_VAL ? 0 : wide[i]);
        }
        const trc_finiteness found = by_bits((const uint8_t *)narrow, sizeof(float), part, FLOAT32_INFINITY);
        worst = found > worst ? found : worst;
    }
    return worst;
}

trc_finiteness trc_finiteness_of(trc_dtype dtype, const uint8_t *elements, size_t count) {
    const trc_dtype real = trc_real_part(dtype);
    const size_t real_count = real == dtype ? count : 2 * count;
    switch (real) {
    case TRC_FLOAT32:
        return by_bits(elements, sizeof(float), real_count, FLOAT32_INFINITY);
    case TRC_BFLOAT16:
        return by_bits(elements, sizeof(int16_t), real_count, BFLOAT16_INFINITY);
    case TRC_FLOAT16:
        return by_bits(elements, sizeof(int16_t), real_count, FLOAT16_INFINITY);
    default:
        return by_values(real, elements, real_count);
    }
}
