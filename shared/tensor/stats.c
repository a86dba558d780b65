/* Works on blocks that stay in the cache. Each block's deviations are taken from its own mean and merged by
 * Chan's formula, because a variance from raw sums of squares is noise when the mean dwarfs the spread. */
#include "tensor/stats.h"

#include <math.h>
#include <string.h>

/* 128 bits compile to SSE2, NEON and wasm SIMD alike, with the same order of additions in each. */
typedef double pair __attribute__((vector_size(16)));
typedef int64_t pair_mask __attribute__((vector_size(16)));

enum { PAIRS = 4, STRIDE = 2 * PAIRS, MAX_EXPONENT = 1000 };

typedef struct {
    double min, max, sum, absolute_sum;
    uint64_t zeros;
} block_summary;

static pair load_pair(const double *values) {
    pair loaded;
    memcpy(&loaded, values, sizeof loaded);
    return loaded;
}

static pair choose(pair_mask mask, pair if_set, pair otherwise) {
    return (pair)(((pair_mask)if_set & mask) | ((pair_mask)otherwise & ~mask));
}

static double total(const pair sums[PAIRS]) {
    const pair both = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    return both[0] + both[1];
}

static double lesser(double a, double b) {
    return b < a ? b : a;
}

static double greater(double a, double b) {
    return b > a ? b : a;
}

static block_summary summarise(const double *values, size_t count) {
    pair low = {HUGE_VAL, HUGE_VAL};
    pair high = -low;
    pair sums[PAIRS] = {0};
    pair absolute_sums[PAIRS] = {0};
    pair_mask zeros = {0};
    size_t at = 0;
    for (; at + STRIDE <= count; at += STRIDE) {
        for (size_t lane = 0; lane < PAIRS; lane++) {
            const pair x = load_pair(values + at + 2 * lane);
            low = choose((pair_mask)(x < low), x, low);
            high = choose((pair_mask)(x > high), x, high);
            sums[lane] += x;
            absolute_sums[lane] += (pair)((pair_mask)x & INT64_MAX);
            zeros -= (pair_mask)(x == 0); /* a true comparison is -1 */
        }
    }
    block_summary block = {lesser(low[0], low[1]), greater(high[0], high[1]), total(sums),
                           total(absolute_sums), (uint64_t)(zeros[0] + zeros[1])};
    for (; at < count; at++) {
        block.min = lesser(block.min, values[at]);
        block.max = greater(block.max, values[at]);
        block.sum += values[at];
        block.absolute_sum += fabs(values[at]);
        block.zeros += values[at] == 0;
    }
    return block;
}

static double squared_deviations(const double *values, size_t count, double scale, double scaled_mean) {
    pair sums[PAIRS] = {0};
    size_t at = 0;
    for (; at + STRIDE <= count; at += STRIDE) {
        for (size_t lane = 0; lane < PAIRS; lane++) {
            const pair deviation = load_pair(values + at + 2 * lane) * scale - scaled_mean;
            sums[lane] += deviation * deviation;
        }
    }
    double sum = total(sums);
    for (; at < count; at++) {
        const double deviation = values[at] * scale - scaled_mean;
        sum += deviation * deviation;
    }
    return sum;
}

/* Counts the non-finite values and closes the gaps that they leave. Returns how many values remain. */
static size_t drop_non_finite(trc_stats_state *state, double *values, size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (isfinite(values[i]))
            values[kept++] = values[i];
        else if (isnan(values[i]))
            state->nan++;
        else if (values[i] > 0)
            state->positive_inf++;
        else
            state->negative_inf++;
    }
    return kept;
}

/* Moves the sums to the scale of the greatest magnitude so far. Returns the factor to apply to values. */
static double rescale(trc_stats_state *state) {
    int exponent = 0;
    (void)frexp(greater(-state->min, state->max), &exponent);
    if (exponent > MAX_EXPONENT)
        exponent = MAX_EXPONENT;
    if (exponent < -MAX_EXPONENT)
        exponent = -MAX_EXPONENT;
    const int shift = state->exponent - exponent;
    state->sum = ldexp(state->sum, shift);
    state->absolute_sum = ldexp(state->absolute_sum, shift);
    state->squared_deviations = ldexp(state->squared_deviations, 2 * shift);
    state->exponent = exponent;
    return ldexp(1, -exponent);
}

/* Rounding can put a mean just outside its values, which would give a constant tensor a spread. */
static double bounded_mean(double sum, uint64_t count, double min, double max) {
    return lesser(greater(sum / (double)count, min), max);
}

static double scaled_mean(const trc_stats_state *state) {
    return bounded_mean(state->sum, state->finite, ldexp(state->min, -state->exponent),
                        ldexp(state->max, -state->exponent));
}

static void add_block(trc_stats_state *state, double *values, size_t count) {
    block_summary block = summarise(values, count);
    if (!isfinite(block.absolute_sum)) {
        count = drop_non_finite(state, values, count);
        if (count == 0)
            return;
        block = summarise(values, count);
    }
    state->zeros += block.zeros;
    state->min = state->finite == 0 ? block.min : lesser(state->min, block.min);
    state->max = state->finite == 0 ? block.max : greater(state->max, block.max);

    const double scale = rescale(state);
    double unapplied_scale = scale;
    if (isinf(block.absolute_sum)) { /* finite values whose sum overflowed */
        for (size_t i = 0; i < count; i++)
            values[i] *= scale;
        block = summarise(values, count);
        unapplied_scale = 1;
    }
    const double sum = block.sum * unapplied_scale;
    const double mean = bounded_mean(sum, count, block.min * unapplied_scale, block.max * unapplied_scale);
    state->squared_deviations += squared_deviations(values, count, unapplied_scale, mean);
    if (state->finite > 0) {
        const double gap = mean - scaled_mean(state);
        const double before = (double)state->finite;
        state->squared_deviations += gap * gap * (before * (double)count / (before + (double)count));
    }
    state->sum += sum;
    state->absolute_sum += block.absolute_sum * unapplied_scale;
    state->finite += count;
}

void trc_stats_add(trc_stats_state *state, trc_dtype dtype, const uint8_t *elements, size_t count) {
    double values[TRC_STATS_BLOCK];
    for (size_t done = 0; done < count; done += TRC_STATS_BLOCK) {
        const size_t block_count = count - done < TRC_STATS_BLOCK ? count - done : TRC_STATS_BLOCK;
        trc_dtype_to_doubles(dtype, elements + done * trc_dtype_size(dtype), block_count, values);
        add_block(state, values, block_count);
    }
}

trc_stats trc_stats_finish(const trc_stats_state *state) {
    trc_stats stats = {
        .count = state->finite + state->nan + state->positive_inf + state->negative_inf,
        .zeros = state->zeros,
        .nan = state->nan,
        .positive_inf = state->positive_inf,
        .negative_inf = state->negative_inf,
    };
    if (state->finite == 0) {
        stats.min = stats.max = stats.mean = stats.std = stats.l1 = stats.l2 = (double)NAN;
        return stats;
    }
    const double finite = (double)state->finite;
    const double mean = scaled_mean(state);
    stats.min = state->min;
    stats.max = state->max;
    stats.mean = ldexp(mean, state->exponent);
    stats.std = ldexp(sqrt(state->squared_deviations / finite), state->exponent);
    stats.l1 = ldexp(state->absolute_sum, state->exponent);
    stats.l2 = ldexp(sqrt(state->squared_deviations + finite * mean * mean), state->exponent);
    return stats;
}
