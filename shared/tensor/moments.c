/* Each block's deviations are taken from a value within it and merged by Chan's formula, because a variance
 * from raw sums of squares is noise when the mean dwarfs the spread. */
#include "tensor/moments.h"

#include <math.h>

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

static double mean_of(const block *part) {
    return trc_bounded_mean(part->sums.sum, part->count, part->sums.min, part->sums.max);
}

static double scale_of(const trc_stats_state *state) {
    return state->exponent == 0 ? 1 : ldexp(1, -state->exponent);
}

double trc_scaled_mean(const trc_stats_state *state) {
    const double scale = scale_of(state);
    return trc_bounded_mean(state->sum, state->finite, state->min * scale, state->max * scale);
}

static void merge_extremes(trc_stats_state *state, double min, double max) {
    state->min = state->finite == 0 ? min : trc_lesser(state->min, min);
    state->max = state->finite == 0 ? max : trc_greater(state->max, max);
}

/* Both are at one scale, and the state's extremes already cover both. */
static void merge_sums(trc_stats_state *state, const block *part, double squared_deviations) {
    state->squared_deviations += squared_deviations;
    if (state->finite > 0) {
        const double gap = mean_of(part) - trc_scaled_mean(state);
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

trc_stats_state trc_sum_in_doubles(const trc_kernel *kernel, trc_dtype dtype, const uint8_t *elements,
                                   size_t count) {
    trc_stats_state state = {0};
    for (size_t done = 0; done < count; done += TRC_STATS_BLOCK)
        (trc_dtype_fits_float(dtype) ? add_floats : add_doubles)(kernel, &state, dtype,
                                                                 elements + done * trc_dtype_size(dtype),
                                                                 trc_at_most(count - done, TRC_STATS_BLOCK));
    return state;
}
