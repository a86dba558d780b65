#include "tensor/device_rows.h"

#include "tensor/estimate.h"

#include <math.h>

enum { LEVEL_SLOTS = 2 * TRC_HISTOGRAM_NARROW_BINS, SAMPLED_BIT = 32, PLACE_BIT = 50 };

/* The least rank that a slot counts, and its level. */
static uint32_t rank_at(uint32_t place, uint32_t anchor, unsigned *level) {
    if (place < TRC_DEVICE_SLOTS) {
        *level = TRC_HISTOGRAM_MAX_SHIFT;
        return (place << TRC_HISTOGRAM_MAX_SHIFT) ^ TRC_FLOAT_SIGN;
    }
    *level = (place - TRC_DEVICE_SLOTS) / LEVEL_SLOTS;
    if (*level >= TRC_HISTOGRAM_MAX_SHIFT) {
        *level = UINT8_MAX;
        return 0;
    }
    const uint32_t least_key = (anchor >> *level) - TRC_HISTOGRAM_NARROW_BINS;
    return (least_key + (place - least_key) % LEVEL_SLOTS) << *level;
}

/* The floats are taken from the sums, since a divisor has changed them and perhaps their type. */
static void take_element(trc_measurement *measurement, const trc_device_row *row) {
    const trc_device_sums *sums = &row->sums;
    const double infinity = sums->positive_inf > 0 ? HUGE_VAL : -HUGE_VAL;
    const double number = sums->finite > 0 ? sums->min : sums->nan > 0 ? (double)NAN : infinity;
    if (measurement->dtype == TRC_FLOAT64)
        memcpy(measurement->element, &number, sizeof number);
    else if (measurement->dtype == TRC_FLOAT32)
        memcpy(measurement->element, &(float){(float)number}, sizeof(float));
    else
        memcpy(measurement->element, row->element, sizeof row->element);
}

trc_status trc_measurement_from_row(trc_measurement *measurement, const trc_device_row *row,
                                    const uint64_t *slots) {
    uint64_t total = 0;
    (void)trc_shape_count(&measurement->shape, &total);
    if (!trc_stats_from_device(&row->sums, total, &measurement->stats))
        return TRC_BAD_ARGUMENT;
    if (total == 1)
        take_element(measurement, row);
    const size_t span = trc_measurement_begin_bins(measurement);
    if (span == 0)
        return TRC_OK;

    trc_histogram *histogram = &measurement->histogram;
    const uint32_t first_key = trc_histogram_key(histogram->min, histogram->shift);
    uint32_t exact[TRC_DEVICE_SLOTS];
    uint32_t sampled[TRC_DEVICE_SLOTS];
    memset(exact, 0, span * sizeof *exact);
    memset(sampled, 0, span * sizeof *sampled);
    for (size_t i = 0; i < row->slot_count; i++) {
        unsigned level = 0;
        const uint32_t rank = rank_at((uint32_t)(slots[i] >> PLACE_BIT), (uint32_t)row->anchor, &level);
        const uint32_t index = (rank >> histogram->shift) - first_key;
        if (level > histogram->shift || index >= span)
            return TRC_BAD_ARGUMENT;
        exact[index] += (uint32_t)slots[i];
        sampled[index] += (uint32_t)(slots[i] >> SAMPLED_BIT) & ((1U << (PLACE_BIT - SAMPLED_BIT)) - 1);
    }
    return trc_histogram_estimate(histogram, (uint64_t)(row->sums.finite - row->sums.zeros), exact, sampled);
}
