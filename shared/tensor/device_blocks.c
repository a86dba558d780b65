#include "tensor/device_blocks.h"

#include "tensor/estimate.h"

#include <math.h>

static bool take_stats(const trc_device_block *block, uint64_t count, trc_stats *stats) {
    const bool has_any = block->finite > 0;
    const bool has_spread = block->least[0] < block->greatest[0];
    int exponent = 0;
    (void)frexp(has_any ? block->unit : 1, &exponent);
    const trc_device_sums sums = {
        .finite = block->finite,
        .zeros = block->zeros,
        .nan = (double)count - block->finite - block->positive_inf - block->negative_inf,
        .positive_inf = block->positive_inf,
        .negative_inf = block->negative_inf,
        .min = block->least[0],
        .max = block->greatest[0],
        .exponent = exponent - 1,
        .sum = block->pivot * block->finite + block->sum,
        .absolute_sum = block->absolute_sum,
        .squared_deviations =
            has_spread ? trc_greater(0, block->squares - block->sum * block->sum / block->finite) : 0,
    };
    return trc_stats_from_device(&sums, count, stats);
}

typedef struct {
    double low, high; /* every value beyond these is in its block's tails */
    uint32_t first_key;
    unsigned shift;
    size_t span;
} bulk;

/* Counts the values that are in the bulk, or else those that are not. */
static size_t count_values(const bulk *range, bool in_bulk, const double *values, size_t size,
                           uint32_t *counts) {
    size_t counted = 0;
    for (size_t i = 0; i < size; i++) {
        const double x = values[i];
        if (!isfinite(x) || x == 0 || (x >= range->low && x <= range->high) != in_bulk)
            continue;
        const uint32_t index = trc_histogram_key(x, range->shift) - range->first_key;
        if (index < range->span) {
            counts[index]++;
            counted++;
        }
    }
    return counted;
}

/* A block with few finite values has the same ones in both tails. */
static void count_tails(const bulk *range, bool in_bulk, const trc_device_block *block, uint32_t *counts) {
    const size_t others =
        (size_t)trc_lesser(trc_greater(block->finite - TRC_DEVICE_TAIL, 0), TRC_DEVICE_TAIL);
    (void)count_values(range, in_bulk, block->least, TRC_DEVICE_TAIL, counts);
    (void)count_values(range, in_bulk, block->greatest, others, counts);
}

trc_status trc_measurement_from_blocks(trc_measurement *measurement, const trc_device_block *blocks,
                                       size_t block_count, const double *sample, size_t sample_size) {
    uint64_t total = 0;
    (void)trc_shape_count(&measurement->shape, &total);
    if (total < 2 || block_count != (total + TRC_DEVICE_BLOCK - 1) / TRC_DEVICE_BLOCK)
        return TRC_BAD_ARGUMENT;
    bulk range = {.low = HUGE_VAL, .high = -HUGE_VAL};
    trc_stats *stats = &measurement->stats;
    for (size_t i = 0; i < block_count; i++) {
        trc_stats own;
        if (!take_stats(&blocks[i], i + 1 < block_count ? TRC_DEVICE_BLOCK : total - i * TRC_DEVICE_BLOCK,
                        &own))
            return TRC_BAD_ARGUMENT;
        *stats = i == 0 ? own : trc_stats_pool(stats, &own);
        range.low = trc_lesser(range.low, blocks[i].least[TRC_DEVICE_TAIL - 1]);
        range.high = trc_greater(range.high, blocks[i].greatest[TRC_DEVICE_TAIL - 1]);
    }
    range.span = trc_measurement_begin_bins(measurement);
    if (range.span == 0)
        return TRC_OK;
    range.shift = measurement->histogram.shift;
    range.first_key = trc_histogram_key(stats->min, range.shift);

    uint32_t exact[TRC_DEVICE_SLOTS] = {0};
    uint32_t sampled[TRC_DEVICE_SLOTS] = {0};
    const bool has_sample = count_values(&range, true, sample, sample_size, sampled) > 0;
    for (size_t i = 0; i < block_count; i++) {
        count_tails(&range, false, &blocks[i], exact);
        if (!has_sample) /* nearly all are zeros or not finite, so the tails hold most of the rest */
            count_tails(&range, true, &blocks[i], sampled);
    }
    const uint64_t unbinned = stats->zeros + stats->nan + stats->positive_inf + stats->negative_inf;
    return trc_histogram_estimate(&measurement->histogram, total - unbinned, exact, sampled);
}
