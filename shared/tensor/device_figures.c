#include "tensor/device_figures.h"

#include <math.h>

static bool adds_up(const trc_device_sums *sums, uint64_t total) {
    const double counts[] = {sums->finite, sums->nan, sums->positive_inf, sums->negative_inf};
    double sum = 0;
    for (size_t i = 0; i < TRC_COUNT_OF(counts); i++)
        sum += counts[i] >= 0 ? counts[i] : (double)NAN;
    const bool has_range = isfinite(sums->min) && isfinite(sums->max) && sums->min <= sums->max;
    return sum == (double)total && sums->zeros >= 0 && sums->zeros <= sums->finite &&
           fabs(sums->exponent) < 2048 && (sums->finite == 0 || has_range);
}

bool trc_stats_from_device(const trc_device_sums *sums, uint64_t total, trc_stats *stats) {
    if (!adds_up(sums, total))
        return false;
    *stats = trc_stats_finish(&(trc_stats_state){
        .finite = (uint64_t)sums->finite,
        .zeros = (uint64_t)sums->zeros,
        .nan = (uint64_t)sums->nan,
        .positive_inf = (uint64_t)sums->positive_inf,
        .negative_inf = (uint64_t)sums->negative_inf,
        .min = sums->min + 0, /* -0 becomes 0 */
        .max = sums->max + 0,
        .exponent = (int)sums->exponent,
        .sum = sums->sum,
        .absolute_sum = sums->absolute_sum,
        .squared_deviations = sums->squared_deviations,
    });
    return true;
}

size_t trc_measurement_begin_bins(trc_measurement *measurement) {
    const trc_stats *stats = &measurement->stats;
    if (isnan(stats->min))
        return 0;
    const unsigned shift = trc_histogram_shift(stats->min, stats->max);
    measurement->histogram =
        (trc_histogram){stats->min, stats->max, stats->zeros, shift, measurement->histogram.bins};
    return (size_t)(trc_histogram_key(stats->max, shift) - trc_histogram_key(stats->min, shift)) + 1;
}

trc_status trc_measurement_from_device(trc_measurement *measurement, const trc_device_figures *figures) {
    uint64_t total = 0;
    (void)trc_shape_count(&measurement->shape, &total);
    trc_device_sums sums;
    memcpy(&sums, figures, sizeof sums);
    if (total < 2 || !trc_stats_from_device(&sums, total, &measurement->stats))
        return TRC_BAD_ARGUMENT;
    const size_t span = trc_measurement_begin_bins(measurement);
    trc_histogram *histogram = &measurement->histogram;
    const uint32_t first_key = trc_histogram_key(histogram->min, histogram->shift);
    for (uint32_t i = 0; i < span; i++) {
        const uint32_t count =
            figures->counts[(first_key + i - (TRC_FLOAT_SIGN >> histogram->shift)) % TRC_DEVICE_SLOTS];
        if (count > 0)
            TRC_TRY(TRC_ARRAY_ADD(&histogram->bins, (trc_bin){first_key + i, count}));
    }
    return TRC_OK;
}
