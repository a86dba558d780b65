#include "tensor/device_figures.h"

#include <math.h>

static bool adds_up(const trc_device_figures *figures, uint64_t total) {
    const double counts[] = {figures->finite, figures->nan, figures->positive_inf, figures->negative_inf};
    double sum = 0;
    for (size_t i = 0; i < TRC_COUNT_OF(counts); i++)
        sum += counts[i] >= 0 ? counts[i] : (double)NAN;
    const bool has_range = isfinite(figures->min) && isfinite(figures->max) && figures->min <= figures->max;
    return sum == (double)total && figures->zeros >= 0 && figures->zeros <= figures->finite &&
           fabs(figures->exponent) < 2048 && (figures->finite == 0 || has_range);
}

static trc_status take_bins(trc_histogram *histogram, const trc_stats_state *state, const uint32_t *counts) {
    const unsigned shift = trc_histogram_shift(state->min, state->max);
    *histogram = (trc_histogram){state->min, state->max, state->zeros, shift, histogram->bins};
    const uint32_t last_key = trc_histogram_key(state->max, shift);
    for (uint32_t key = trc_histogram_key(state->min, shift); key <= last_key; key++) {
        const uint32_t count = counts[(key - (TRC_FLOAT_SIGN >> shift)) % TRC_DEVICE_SLOTS];
        if (count > 0)
            TRC_TRY(TRC_ARRAY_ADD(&histogram->bins, (trc_bin){key, count}));
    }
    return TRC_OK;
}

trc_status trc_measurement_from_device(trc_measurement *measurement, const trc_device_figures *figures) {
    uint64_t total = 0;
    (void)trc_shape_count(&measurement->shape, &total);
    if (total < 2 || !adds_up(figures, total))
        return TRC_BAD_ARGUMENT;
    const trc_stats_state state = {
        .finite = (uint64_t)figures->finite,
        .zeros = (uint64_t)figures->zeros,
        .nan = (uint64_t)figures->nan,
        .positive_inf = (uint64_t)figures->positive_inf,
        .negative_inf = (uint64_t)figures->negative_inf,
        .min = figures->min + 0, /* -0 becomes 0 */
        .max = figures->max + 0,
        .exponent = (int)figures->exponent,
        .sum = figures->sum,
        .absolute_sum = figures->absolute_sum,
        .squared_deviations = figures->squared_deviations,
    };
    measurement->stats = trc_stats_finish(&state);
    return state.finite > 0 ? take_bins(&measurement->histogram, &state, figures->counts) : TRC_OK;
}
