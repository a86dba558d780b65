#include "format/reduce.h"

#include "tensor/stats.h"

#include <math.h>

/* What the infinities among some values add up to. */
static double sum_of_infinities(const trc_stats *stats) {
    return (stats->positive_inf > 0 ? HUGE_VAL : 0) + (stats->negative_inf > 0 ? -HUGE_VAL : 0);
}

static double from_stats(trc_reduction operation, const trc_stats *stats) {
    const bool has_inf = stats->positive_inf + stats->negative_inf > 0;
    switch (operation) {
    case TRC_REDUCE_MIN:
        return stats->negative_inf > 0 ? -HUGE_VAL : fmin(stats->min, has_inf ? HUGE_VAL : (double)NAN);
    case TRC_REDUCE_MAX:
        return stats->positive_inf > 0 ? HUGE_VAL : fmax(stats->max, has_inf ? -HUGE_VAL : (double)NAN);
    case TRC_REDUCE_MEAN:
        return has_inf ? sum_of_infinities(stats) : stats->mean;
    case TRC_REDUCE_STD:
        return has_inf ? (double)NAN : stats->std;
    case TRC_REDUCE_VARIANCE:
        return has_inf ? (double)NAN : stats->std * stats->std;
    default:
        if (has_inf || stats->count == 0)
            return has_inf ? HUGE_VAL : 0;
        return operation == TRC_REDUCE_L1 ? stats->l1 : stats->l2;
    }
}

double trc_reduce(trc_reduction reduction, trc_dtype dtype, const uint8_t *elements, size_t count) {
    const trc_reduction operation = reduction % TRC_REDUCE_ABS_MIN;
    const size_t size = trc_dtype_size(dtype);
    trc_stats_state state = {0};
    double sum = 0;
    double product = 1;
    double values[TRC_STATS_BLOCK];
    for (size_t done = 0; done < count; done += TRC_STATS_BLOCK) {
        const size_t block_count = count - done < TRC_STATS_BLOCK ? count - done : TRC_STATS_BLOCK;
        for (size_t i = 0; i < block_count; i++) {
            const double x = trc_dtype_read(dtype, elements + (done + i) * size);
            values[i] = reduction >= TRC_REDUCE_ABS_MIN ? fabs(x) : x;
            sum += values[i];
            product *= values[i];
        }
        (void)trc_stats_add(trc_kernel_best(), &state, NULL, TRC_FLOAT64, (const uint8_t *)values,
                            block_count);
    }
    if (operation == TRC_REDUCE_SUM || operation == TRC_REDUCE_PROD)
        return operation == TRC_REDUCE_SUM ? sum : product;
    const trc_stats stats = trc_stats_finish(&state);
    return stats.nan > 0 ? (double)NAN : from_stats(operation, &stats);
}
