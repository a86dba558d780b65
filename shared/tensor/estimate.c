#include "tensor/estimate.h"

#include "tensor/kernel.h"

enum { SWEEP = 16 };

static bool has_any(const uint32_t *exact, const uint32_t *sampled) {
    typedef uint64_t four_counts __attribute__((vector_size(16), aligned(4), may_alias));
    four_counts any = {0};
    for (size_t i = 0; i < SWEEP; i += 4)
        any |= *(const four_counts *)(exact + i) | *(const four_counts *)(sampled + i);
    return (any[0] | any[1]) != 0;
}

/* Most slots of a tensor with both signs are empty, since they are for magnitudes near zero. */
static size_t find_filled(const uint32_t *exact, const uint32_t *sampled, size_t end, uint16_t *filled) {
    size_t count = 0;
    size_t slot = 0;
    for (; slot + SWEEP <= end; slot += SWEEP) {
        if (!has_any(exact + slot, sampled + slot))
            continue;
        for (size_t i = slot; i < slot + SWEEP; i++) {
            filled[count] = (uint16_t)i;
            count += (exact[i] | sampled[i]) != 0;
        }
    }
    for (; slot < end; slot++) {
        filled[count] = (uint16_t)slot;
        count += (exact[slot] | sampled[slot]) != 0;
    }
    return count;
}

trc_status trc_histogram_estimate(trc_histogram *histogram, uint64_t binned, const uint32_t *exact,
                                  const uint32_t *sampled) {
    histogram->shift = trc_histogram_shift(histogram->min, histogram->max);
    histogram->bins.count = 0;
    const uint32_t first_key = trc_histogram_key(histogram->min, histogram->shift);
    const size_t last = trc_histogram_key(histogram->max, histogram->shift) - first_key;

    /* An extreme is known to be there, even if the sample missed its bin. */
    const bool misses_min = histogram->min != 0 && (exact[0] | sampled[0]) == 0;
    const bool misses_max =
        histogram->max != 0 && (exact[last] | sampled[last]) == 0 && !(misses_min && last == 0);
    uint16_t filled[TRC_TALLY_SLOTS];
    const size_t count = find_filled(exact, sampled, last + 1, filled);
    uint64_t known = (uint64_t)misses_min + misses_max;
    uint64_t sample_size = 0;
    for (size_t i = 0; i < count; i++) {
        known += exact[filled[i]];
        sample_size += sampled[filled[i]];
    }
    if (known + sample_size > binned || (sample_size == 0 && known < binned))
        return TRC_BAD_ARGUMENT;
    if (binned == 0)
        return TRC_OK;

    trc_bin *bin = TRC_ARRAY_OPEN(&histogram->bins, 0, count + misses_min + misses_max);
    if (bin == NULL)
        return TRC_NO_MEMORY;
    if (misses_min)
        *bin++ = (trc_bin){first_key, 1};
    /* Rounding the running total, and not each count, keeps the total exact. */
    const double weight = sample_size > 0 ? (double)(binned - known) / (double)sample_size : 0;
    int64_t seen = 0;
    int64_t given = 0;
    for (size_t i = 0; i < count; i++) {
        seen += sampled[filled[i]];
        const int64_t due = (int64_t)((double)seen * weight + 0.5);
        *bin++ = (trc_bin){first_key + filled[i], exact[filled[i]] + (uint64_t)(due - given)};
        given = due;
    }
    if (misses_max)
        *bin = (trc_bin){first_key + (uint32_t)last, 1};
    return TRC_OK;
}
