#include "tensor/measurement.h"

#include <math.h>

static uint64_t element_count(const trc_measurement *measurement) {
    uint64_t count = 0;
    (void)trc_shape_count(&measurement->shape, &count);
    return count;
}

trc_status trc_measurement_take(trc_measurement *measurement, const uint8_t *elements, size_t count) {
    trc_stats_state state = {0};
    TRC_TRY(trc_stats_add(trc_kernel_best(), &state, &measurement->histogram, measurement->dtype, elements,
                          count));
    if (count == 1)
        memcpy(measurement->element, elements, trc_dtype_size(measurement->dtype));
    return trc_measurement_finish(measurement, state, count);
}

trc_status trc_measurement_finish(trc_measurement *measurement, trc_stats_state state, size_t count) {
    const uint64_t total = element_count(measurement);
    if (total > count) {
        trc_stats_add_zeros(&state, total - count);
        TRC_TRY(trc_histogram_merge(&measurement->histogram, &(trc_histogram){.zeros = total - count}));
    }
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
