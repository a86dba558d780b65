/* One pass over memory, in chunks that stay in the cache for their histograms. */
#include "tensor/stats.h"

#include "tensor/float_sums.h"
#include "tensor/sample.h"

#include <math.h>

/* With fewer elements, a sample would save little. */
enum { LEAST_LARGE_CHUNK = 4096 };

static trc_status measure_exactly(const trc_kernel *kernel, trc_stats_state *chunk, trc_histogram *histogram,
                                  const trc_elements *elements) {
    *chunk = trc_sum_in_doubles(kernel, elements->dtype, elements->bytes, elements->count);
    if (histogram == NULL || chunk->finite == 0)
        return TRC_OK;
    trc_tally tally;
    trc_tally_begin(&tally, kernel, chunk);
    trc_tally_add_all(&tally, elements);
    return trc_tally_end(&tally, histogram);
}

static trc_status measure_stretches(const trc_kernel *kernel, trc_stats_state *chunk,
                                    trc_histogram *histogram, const trc_elements *elements) {
    _Alignas(32) trc_cells cells;
    *chunk = trc_sum_in_floats(kernel, elements, &cells);
    if (histogram == NULL || chunk->finite == 0)
        return TRC_OK;
    trc_tally tally;
    trc_tally_begin(&tally, kernel, chunk);
    trc_tally_sample(&tally, elements, &cells);
    return trc_tally_end(&tally, histogram);
}

/* Rules count labels and fp8's clipped values by their bins, so those types are never sampled. */
trc_status trc_stats_of_chunk(const trc_kernel *kernel, uint64_t position, trc_stats_state *chunk,
                              trc_histogram *histogram, trc_dtype dtype, const uint8_t *elements,
                              size_t count) {
    if (count < LEAST_LARGE_CHUNK || (dtype != TRC_FLOAT32 && dtype != TRC_BFLOAT16 && dtype != TRC_FLOAT16))
        return measure_exactly(kernel, chunk, histogram, &(trc_elements){dtype, elements, count, position});
    const size_t whole = count - count % TRC_STRETCH;
    TRC_TRY(measure_stretches(kernel, chunk, histogram, &(trc_elements){dtype, elements, whole, position}));
    if (whole == count)
        return TRC_OK;
    trc_stats_state rest;
    TRC_TRY(measure_exactly(
        kernel, &rest, histogram,
        &(trc_elements){dtype, elements + whole * trc_dtype_size(dtype), count - whole, position + whole}));
    trc_stats_merge(chunk, &rest);
    return TRC_OK;
}

static uint64_t count_of(const trc_stats_state *state) {
    return state->finite + state->nan + state->positive_inf + state->negative_inf;
}

trc_status trc_stats_add(const trc_kernel *kernel, trc_stats_state *state, trc_histogram *histogram,
                         trc_dtype dtype, const uint8_t *elements, size_t count) {
    for (size_t done = 0; done < count; done += TRC_STATS_CHUNK) {
        trc_stats_state chunk;
        TRC_TRY(trc_stats_of_chunk(kernel, count_of(state), &chunk, histogram, dtype,
                                   elements + done * trc_dtype_size(dtype),
                                   trc_at_most(count - done, TRC_STATS_CHUNK)));
        trc_stats_merge(state, &chunk);
    }
    return TRC_OK;
}

void trc_stats_add_zeros(trc_stats_state *state, uint64_t count) {
    trc_stats_merge(state, &(trc_stats_state){.finite = count, .zeros = count});
}

trc_stats trc_stats_finish(const trc_stats_state *state) {
    trc_stats stats = {
        .count = count_of(state),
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
    const double mean = trc_scaled_mean(state);
    stats.min = state->min;
    stats.max = state->max;
    stats.mean = ldexp(mean, state->exponent);
    stats.std = ldexp(sqrt(state->squared_deviations / finite), state->exponent);
    stats.l1 = ldexp(state->absolute_sum, state->exponent);
    stats.l2 = ldexp(sqrt(state->squared_deviations + finite * mean * mean), state->exponent);
    return stats;
}

static double finite_count(const trc_stats *stats) {
    return (double)(stats->count - stats->nan - stats->positive_inf - stats->negative_inf);
}

trc_stats trc_stats_pool(const trc_stats *a, const trc_stats *b) {
    trc_stats both = finite_count(a) > 0 ? *a : *b;
    both.count = a->count + b->count;
    both.zeros = a->zeros + b->zeros;
    both.nan = a->nan + b->nan;
    both.positive_inf = a->positive_inf + b->positive_inf;
    both.negative_inf = a->negative_inf + b->negative_inf;
    if (finite_count(a) == 0 || finite_count(b) == 0)
        return both;
    const double share_of_a = finite_count(a) / finite_count(&both);
    const double share_of_b = finite_count(b) / finite_count(&both);
    const double balance = sqrt(share_of_a * share_of_b);
    both.min = trc_lesser(a->min, b->min);
    both.max = trc_greater(a->max, b->max);
    both.mean = trc_bounded_mean(share_of_a * a->mean + share_of_b * b->mean, 1, both.min, both.max);
    both.std = trc_hypot(trc_hypot(sqrt(share_of_a) * a->std, sqrt(share_of_b) * b->std),
                         2 * balance * (a->mean / 2 - b->mean / 2));
    both.l1 = a->l1 + b->l1;
    both.l2 = trc_hypot(a->l2, b->l2);
    return both;
}

trc_stats trc_stats_of_one(double element) {
    if (isfinite(element))
        return (trc_stats){
            1, element == 0, 0, 0, 0, element, element, element, 0, fabs(element), fabs(element)};
    return trc_stats_finish(&(trc_stats_state){
        .nan = isnan(element) ? 1U : 0U, .positive_inf = element > 0, .negative_inf = element < 0});
}
