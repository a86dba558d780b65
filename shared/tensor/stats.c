/* One pass over memory, in chunks that stay in the cache. Deviations are taken from a value near the mean and
 * merged by Chan's formula, because a variance from raw sums of squares is noise when the mean dwarfs the
 * spread. Large chunks of floats are summed in float32, and the rest here, in doubles. */
#include "tensor/stats.h"

#include "tensor/float_sums.h"
#include "tensor/sample.h"

#include <math.h>

/* With fewer elements, a sample would save little. */
enum { LEAST_LARGE_CHUNK = 4096 };

/* Between these magnitudes, any number of squares can be added with no scaling. */
#define LEAST_UNSCALED 0x1p-400
#define MOST_UNSCALED 0x1p400
enum { MAX_EXPONENT = 1000 };

/* Some finite values, of float32 or float64. */
typedef struct {
    const uint8_t *values;
    size_t value_size, count;
    trc_sums sums;
} block;

static void sum_block(const trc_kernel *kernel, block *part, double pivot) {
    const size_t in_groups = part->count - part->count % TRC_KERNEL_GROUP;
    trc_sums sums = (part->value_size == sizeof(float) ? kernel->sum_floats
                                                       : kernel->sum_doubles)(part->values, in_groups, pivot);
    for (size_t i = in_groups; i < part->count; i++) {
        const double x = trc_load_real(part->values, part->value_size, i);
        sums.min = trc_lesser(sums.min, x);
        sums.max = trc_greater(sums.max, x);
        sums.sum += x;
        sums.absolute_sum += fabs(x);
        sums.squares += (x - pivot) * (x - pivot);
        sums.zeros += x == 0;
    }
    if (part->count > 1) { /* -0 becomes 0, since kernels differ in which they meet first */
        sums.min += 0;
        sums.max += 0;
    }
    part->sums = sums;
}

static double first_value(const block *part) {
    return trc_load_real(part->values, part->value_size, 0);
}

/* Counts the non-finite values, and copies the rest to `kept`, which may be `values`. Has no branch to
 * mispredict, since half of an attention mask is -inf. */
static inline size_t keep_finite(trc_stats_state *state, const uint8_t *values, size_t value_size,
                                 size_t count, uint8_t *kept) {
    size_t kept_count = 0;
    size_t positive_inf = 0;
    size_t negative_inf = 0;
    for (size_t i = 0; i < count; i++) {
        const double x = trc_load_real(values, value_size, i);
        memmove(kept + kept_count * value_size, values + i * value_size, value_size);
        kept_count += fabs(x) < HUGE_VAL;
        positive_inf += x == HUGE_VAL;
        negative_inf += x == -HUGE_VAL;
    }
    state->positive_inf += positive_inf;
    state->negative_inf += negative_inf;
    state->nan += count - kept_count - positive_inf - negative_inf;
    return kept_count;
}

/* Sums the finite values about the first of them. `spare` has room for all, and may be where they are. */
static void sum_finite(const trc_kernel *kernel, trc_stats_state *state, block *part, uint8_t *spare) {
    sum_block(kernel, part, first_value(part));
    if (isfinite(part->sums.absolute_sum))
        return;
    /* A constant size lets the compiler make a loop for each. */
    part->count = part->value_size == sizeof(float)
                      ? keep_finite(state, part->values, sizeof(float), part->count, spare)
                      : keep_finite(state, part->values, sizeof(double), part->count, spare);
    part->values = spare;
    if (part->count > 0)
        sum_block(kernel, part, first_value(part));
}

/* Rounding can put a mean just outside its values, which would give a constant tensor a spread. */
static double bounded_mean(double sum, uint64_t count, double min, double max) {
    return trc_lesser(trc_greater(sum / (double)count, min), max);
}

static double mean_of(const block *part) {
    return bounded_mean(part->sums.sum, part->count, part->sums.min, part->sums.max);
}

static double scale_of(const trc_stats_state *state) {
    return state->exponent == 0 ? 1 : ldexp(1, -state->exponent);
}

static double scaled_mean(const trc_stats_state *state) {
    const double scale = scale_of(state);
    return bounded_mean(state->sum, state->finite, state->min * scale, state->max * scale);
}

static void merge_extremes(trc_stats_state *state, double min, double max) {
    state->min = state->finite == 0 ? min : trc_lesser(state->min, min);
    state->max = state->finite == 0 ? max : trc_greater(state->max, max);
}

/* Both are at one scale, and the state's extremes already cover both. */
static void merge_sums(trc_stats_state *state, const block *part, double squared_deviations) {
    state->squared_deviations += squared_deviations;
    if (state->finite > 0) {
        const double gap = mean_of(part) - scaled_mean(state);
        const double before = (double)state->finite;
        const double added = (double)part->count;
        state->squared_deviations += gap * gap * (before * added / (before + added));
    }
    state->sum += part->sums.sum;
    state->absolute_sum += part->sums.absolute_sum;
    state->zeros += part->sums.zeros;
    state->finite += part->count;
}

/* Floats that lie close together add up exactly in doubles, so the first value does as well as the mean for
 * a pivot, and one visit is enough. */
static void add_floats(const trc_kernel *kernel, trc_stats_state *state, trc_dtype dtype,
                       const uint8_t *elements, size_t count) {
    float spare[TRC_STATS_BLOCK];
    block part = {.values = elements, .value_size = sizeof(float), .count = count};
    if (dtype != TRC_FLOAT32) {
        trc_dtype_to_floats(dtype, elements, count, spare);
        part.values = (const uint8_t *)spare;
    }
    sum_finite(kernel, state, &part, (uint8_t *)spare);
    if (part.count == 0)
        return;
    const double offset_sum = part.sums.sum - (double)part.count * first_value(&part);
    merge_extremes(state, part.sums.min, part.sums.max);
    merge_sums(state, &part,
               trc_greater(0, part.sums.squares - offset_sum * offset_sum / (double)part.count));
}

static void set_exponent(trc_stats_state *state, int exponent) {
    const int shift = state->exponent - exponent;
    if (shift == 0)
        return;
    state->sum = ldexp(state->sum, shift);
    state->absolute_sum = ldexp(state->absolute_sum, shift);
    state->squared_deviations = ldexp(state->squared_deviations, 2 * shift);
    state->exponent = exponent;
}

/* Moves the sums to a scale that suits the greatest magnitude so far. */
static void rescale(trc_stats_state *state) {
    const double greatest = trc_greater(-state->min, state->max);
    int exponent = 0;
    if (greatest < LEAST_UNSCALED || greatest > MOST_UNSCALED)
        (void)frexp(greatest, &exponent);
    if (exponent > MAX_EXPONENT)
        exponent = MAX_EXPONENT;
    if (exponent < -MAX_EXPONENT)
        exponent = -MAX_EXPONENT;
    set_exponent(state, exponent);
}

/* Doubles have no spare digits, so a block is visited again once its mean is known. */
static void add_doubles(const trc_kernel *kernel, trc_stats_state *state, trc_dtype dtype,
                        const uint8_t *elements, size_t count) {
    double values[TRC_STATS_BLOCK];
    trc_dtype_to_doubles(dtype, elements, count, values);
    block part = {.values = (const uint8_t *)values, .value_size = sizeof(double), .count = count};
    sum_finite(kernel, state, &part, (uint8_t *)values);
    if (part.count == 0)
        return;
    merge_extremes(state, part.sums.min, part.sums.max);
    rescale(state);
    const uint64_t zeros = part.sums.zeros; /* scaling may make more */
    if (state->exponent != 0) {
        const double scale = scale_of(state);
        for (size_t i = 0; i < part.count; i++)
            values[i] *= scale;
        sum_block(kernel, &part, 0);
    }
    sum_block(kernel, &part, mean_of(&part));
    part.sums.zeros = zeros;
    merge_sums(state, &part, part.sums.squares);
}

void trc_stats_merge(trc_stats_state *state, const trc_stats_state *next) {
    state->nan += next->nan;
    state->positive_inf += next->positive_inf;
    state->negative_inf += next->negative_inf;
    if (next->finite == 0)
        return;
    merge_extremes(state, next->min, next->max);
    rescale(state);
    trc_stats_state added = *next;
    set_exponent(&added, state->exponent);
    const double scale = scale_of(state);
    const block part = {
        .count = (size_t)added.finite,
        .sums = {added.min * scale, added.max * scale, added.sum, added.absolute_sum, 0, added.zeros}};
    merge_sums(state, &part, added.squared_deviations);
}

static trc_status measure_exactly(const trc_kernel *kernel, trc_stats_state *chunk, trc_histogram *histogram,
                                  const trc_elements *elements) {
    const trc_dtype dtype = elements->dtype;
    *chunk = (trc_stats_state){0};
    for (size_t done = 0; done < elements->count; done += TRC_STATS_BLOCK)
        (trc_dtype_fits_float(dtype) ? add_floats : add_doubles)(
            kernel, chunk, dtype, elements->bytes + done * trc_dtype_size(dtype),
            trc_at_most(elements->count - done, TRC_STATS_BLOCK));
    if (histogram == NULL || chunk->finite == 0)
        return TRC_OK;
    trc_tally tally;
    trc_tally_begin(&tally, kernel, chunk);
    trc_tally_add_all(&tally, elements);
    return trc_tally_end(&tally, histogram);
}

static trc_status measure_stretches(const trc_kernel *kernel, trc_stats_state *chunk,
                                    trc_histogram *histogram, const trc_elements *elements) {
    trc_cells cells;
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
    const double mean = scaled_mean(state);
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
    both.mean = bounded_mean(share_of_a * a->mean + share_of_b * b->mean, 1, both.min, both.max);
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
