/* A few values suggest a frame for the sums, and the sums show whether it was good enough. If not, they say
 * how to mend it, and the chunk is summed again from the cache. */
#include "tensor/float_sums.h"

#include "base/endian.h"

#include <math.h>

enum { GLIMPSE = 32 };

/* With the greatest magnitude scaled into this range, no sum overflows, and underflow loses nothing that
 * counts. The aim is high in it, because subnormal squares are slow. */
#define LEAST_SCALED 0x1p-36
#define MOST_SCALED 0x1p56
enum { AIMED_EXPONENT = 36, EXPONENT_BIAS = 127, FRACTION_BITS = 23 };

static float scale_for(double greatest) {
    const int exponent = (int)(trc_bits_of_float((float)greatest) >> FRACTION_BITS) - EXPONENT_BIAS;
    const int biased = EXPONENT_BIAS + AIMED_EXPONENT - (greatest > 0 ? exponent : 0);
    return trc_float_of_bits((uint32_t)trc_at_most((size_t)biased, (size_t)2 * EXPONENT_BIAS)
                             << FRACTION_BITS);
}

/* It leaves a margin for the values that were not seen. */
static bool needs_scale(const float values[GLIMPSE], double greatest) {
    int tiny = 0;
    for (size_t i = 0; i < GLIMPSE; i++)
        tiny += (values[i] != 0) & (fabsf(values[i]) < 0x1p-48F);
    return tiny > 0 || greatest < 0x1p2 * LEAST_SCALED || greatest > 0x1p-20 * MOST_SCALED;
}

static trc_frame guess_frame(const trc_kernel *kernel, const trc_elements *elements) {
    float values[GLIMPSE];
    trc_elements_draw(elements, 0, elements->count / GLIMPSE, GLIMPSE, values);
    double finite = GLIMPSE;
    trc_sums sums = kernel->sum_floats((const uint8_t *)values, GLIMPSE, 0);
    if (!isfinite(sums.absolute_sum)) {
        for (size_t i = 0; i < GLIMPSE; i++) {
            finite -= !isfinite(values[i]);
            values[i] = isfinite(values[i]) ? values[i] : 0;
        }
        sums = kernel->sum_floats((const uint8_t *)values, GLIMPSE, 0);
    }
    /* With no pivot and no scale the sums are faster. That will do for a mean within 0.75 of a deviation. */
    const bool is_off_centre = sums.sum * sums.sum > 0.36 * finite * sums.squares;
    const double greatest = trc_greater(-sums.min, sums.max);
    return (trc_frame){is_off_centre ? (float)(sums.sum / finite) : 0,
                       needs_scale(values, greatest) ? scale_for(greatest) : 1, finite < GLIMPSE};
}

trc_stats_state trc_sum_in_floats(const trc_kernel *kernel, const trc_elements *elements, trc_cells *cells) {
    trc_frame frame = guess_frame(kernel, elements);
    for (bool is_centred = false;;) {
        const trc_stretch_sums found =
            kernel->sum_stretches(elements->dtype, elements->bytes, elements->count, frame, cells);
        const trc_sums *sums = &found.sums;
        if (!isfinite(sums->absolute_sum) && !frame.skips_non_finite) {
            frame.skips_non_finite = true;
            continue;
        }
        trc_stats_state state = {.finite =
                                     elements->count - found.nan - found.positive_inf - found.negative_inf,
                                 .zeros = sums->zeros,
                                 .nan = found.nan,
                                 .positive_inf = found.positive_inf,
                                 .negative_inf = found.negative_inf};
        if (state.finite == state.zeros)
            return state;

        const double scale = (double)frame.scale;
        const double greatest = trc_greater(-sums->min, sums->max);
        if (greatest * scale < LEAST_SCALED || greatest * scale > MOST_SCALED) {
            frame.scale = scale_for(greatest);
            continue;
        }

        /* The pivot must be within a deviation of the mean, or else be the float that is nearest to it.
         */
        const double gap = sums->sum / (double)state.finite;
        if (2 * gap * sums->sum > sums->squares && !is_centred) {
            frame.pivot = (float)((double)frame.pivot + gap / scale);
            is_centred = true;
            continue;
        }

        state.min = sums->min + 0; /* -0 becomes 0, since kernels differ in which they meet first */
        state.max = sums->max + 0;
        state.sum = (double)state.finite * (double)frame.pivot + sums->sum / scale;
        state.absolute_sum = sums->absolute_sum / scale;
        state.squared_deviations = trc_greater(0, sums->squares - gap * sums->sum) / (scale * scale);
        return state;
    }
}
