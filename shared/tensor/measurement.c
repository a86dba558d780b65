#include "tensor/measurement.h"

#include <math.h>

static uint64_t element_count(const trc_measurement *measurement) {
    uint64_t count = 0;
    (void)trc_shape_count(&measurement->shape, &count);
    return count;
}

trc_status trc_measurement_take(trc_measurement *measurement, const uint8_t *elements, size_t count) {
    const uint64_t total = element_count(measurement);
    trc_stats_state state = {0};
    TRC_TRY(trc_stats_add(trc_kernel_best(), &state, &measurement->histogram, measurement->dtype, elements,
                          count));
    if (total > count) {
        trc_stats_add_zeros(&state, total - count);
        TRC_TRY(trc_histogram_merge(&measurement->histogram, &(trc_histogram){.zeros = total - count}));
    }
    if (total == 1 && count == 1)
        memcpy(measurement->element, elements, trc_dtype_size(measurement->dtype));
    measurement->stats = trc_stats_finish(&state);
    return TRC_OK;
}

trc_status trc_measurement_pool(trc_measurement *pooled, const trc_measurement *a, const trc_measurement *b) {
    const trc_measurement *filled = a->stats.count > 0 ? a : b;
    pooled->stats = trc_stats_pool(&a->stats, &b->stats);
    pooled->dtype = a->dtype == b->dtype || pooled->stats.count == 1 ? filled->dtype : TRC_FLOAT64;
    pooled->shape = (trc_shape){.rank = 1, .sizes = {(int64_t)pooled->stats.count}};
    memcpy(pooled->element, filled->element, sizeof pooled->element);
    TRC_TRY(trc_histogram_merge(&pooled->histogram, &a->histogram));
    return trc_histogram_merge(&pooled->histogram, &b->histogram);
}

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
        const uint32_t count = counts[(key - (TRC_FLOAT_SIGN >> shift)) % TRC_TALLY_SLOTS];
        if (count > 0)
            TRC_TRY(TRC_ARRAY_ADD(&histogram->bins, (trc_bin){key, count}));
    }
    return TRC_OK;
}

trc_status trc_measurement_from_device(trc_measurement *measurement, const trc_device_figures *figures) {
    const uint64_t total = element_count(measurement);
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
