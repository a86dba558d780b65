#include "tensor/histogram.h"

#include "tensor/kernel.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

float trc_histogram_narrow(double number) {
    const double magnitude = trc_lesser(fabs(number), (double)FLT_MAX);
    const float nearest = (float)magnitude;
    uint32_t bits = trc_bits_of_float(nearest) - ((double)nearest > magnitude);
    bits += bits == 0 && number != 0;
    return trc_float_of_bits(number < 0 ? bits | TRC_FLOAT_SIGN : bits);
}

uint32_t trc_histogram_key(double number, unsigned shift) {
    return trc_float_rank(trc_bits_of_float(trc_histogram_narrow(number))) >> shift;
}

unsigned trc_histogram_shift(double min, double max) {
    const uint32_t low = trc_histogram_key(min, 0);
    const uint32_t high = trc_histogram_key(max, 0);
    unsigned shift = TRC_HISTOGRAM_MAX_SHIFT;
    while (shift > 0 && (high >> (shift - 1)) - (low >> (shift - 1)) < TRC_HISTOGRAM_NARROW_BINS)
        shift--;
    return shift;
}

bool trc_histogram_is_empty(const trc_histogram *histogram) {
    return histogram->zeros == 0 && histogram->bins.count == 0;
}

/* The key of a bin at a shift that is no less than its histogram's; past the last bin, more than any key. */
static uint64_t key_at(const trc_histogram *histogram, size_t index, unsigned shift) {
    return index < histogram->bins.count ? histogram->bins.items[index].key >> (shift - histogram->shift)
                                         : UINT64_MAX;
}

trc_status trc_histogram_merge(trc_histogram *into, const trc_histogram *from) {
    if (trc_histogram_is_empty(from))
        return TRC_OK;
    trc_histogram merged = {
        .min = trc_histogram_is_empty(into) ? from->min : trc_lesser(into->min, from->min),
        .max = trc_histogram_is_empty(into) ? from->max : trc_greater(into->max, from->max),
        .zeros = into->zeros + from->zeros,
    };
    merged.shift = trc_histogram_shift(merged.min, merged.max);
    trc_bin *bins = TRC_ARRAY_OPEN(&merged.bins, 0, into->bins.count + from->bins.count);
    if (bins == NULL)
        return TRC_NO_MEMORY;

    size_t count = 0;
    size_t left = 0;
    size_t right = 0;
    /* The usual case has a loop with no branch to mispredict. */
    const bool is_alike = into->shift == merged.shift && from->shift == merged.shift;
    for (size_t left_count = is_alike ? into->bins.count : 0, right_count = from->bins.count;
         left < left_count && right < right_count;) {
        const trc_bin a = into->bins.items[left];
        const trc_bin b = from->bins.items[right];
        const uint64_t takes_a = a.key <= b.key;
        const uint64_t takes_b = b.key <= a.key;
        bins[count++] = (trc_bin){a.key < b.key ? a.key : b.key, takes_a * a.count + takes_b * b.count};
        left += (size_t)takes_a;
        right += (size_t)takes_b;
    }
    while (left < into->bins.count || right < from->bins.count) {
        const uint64_t left_key = key_at(into, left, merged.shift);
        const uint64_t right_key = key_at(from, right, merged.shift);
        const uint32_t key = (uint32_t)(left_key < right_key ? left_key : right_key);
        if (count == 0 || bins[count - 1].key != key)
            bins[count++] = (trc_bin){key, 0};
        bins[count - 1].count +=
            left_key < right_key ? into->bins.items[left++].count : from->bins.items[right++].count;
    }
    merged.bins.count = count;
    free(into->bins.items);
    *into = merged;
    return TRC_OK;
}

static trc_interval interval_of(trc_bin bin, unsigned shift) {
    const uint32_t rank = bin.key << shift;
    const bool negative = rank < TRC_FLOAT_SIGN;
    const uint32_t width = UINT32_C(1) << shift;
    const uint32_t inner_bits = negative ? TRC_FLOAT_SIGN - width - rank : rank - TRC_FLOAT_SIGN;
    /* The least float32 also stands for the doubles below it. */
    const double inner = inner_bits == 1 ? 0 : (double)trc_float_of_bits(inner_bits);
    const double outer = (double)trc_float_of_bits(inner_bits + width);
    return negative ? (trc_interval){-outer, 0 - inner, bin.count} : (trc_interval){inner, outer, bin.count};
}

trc_status trc_histogram_intervals(const trc_histogram *histogram, trc_intervals *intervals) {
    const size_t count = histogram->bins.count + (histogram->zeros > 0);
    trc_interval *out = TRC_ARRAY_OPEN(intervals, intervals->count, count);
    if (out == NULL)
        return TRC_NO_MEMORY;
    size_t next_bin = 0;
    for (size_t i = 0; i < count; i++) {
        const bool past_negatives =
            key_at(histogram, next_bin, histogram->shift) >= TRC_FLOAT_SIGN >> histogram->shift;
        if (histogram->zeros > 0 && i == next_bin && past_negatives)
            out[i] = (trc_interval){0, 0, histogram->zeros};
        else
            out[i] = interval_of(histogram->bins.items[next_bin++], histogram->shift);
    }
    if (count > 0) {
        out[0].lower = histogram->min;
        out[count - 1].upper = histogram->max;
    }
    return TRC_OK;
}

double trc_intervals_quantile(const trc_interval *intervals, size_t count, double share) {
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += intervals[i].count;
    double left = share * (double)total;
    for (size_t i = 0; i < count; i++) {
        const trc_interval interval = intervals[i];
        const double within = left / (double)interval.count;
        if (within < 1)
            return interval.lower + within * (interval.upper - interval.lower);
        if (within == 1 || i == count - 1)
            return interval.upper;
        left -= (double)interval.count;
    }
    return (double)NAN;
}
