/* Holds this build's best kernel to the scalar one, bit for bit, and both to the plain definitions.
 * It uses no test library, so that it also builds for wasm and for Arm.
 *
 *     properties EXPECTED_KERNEL CASES   prints a checksum of all results, which is the same on every build
 */
#include "base/endian.h"
#include "system/crc32c_hardware.h"
#include "tensor/stats.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Most cases are small, and some have several chunks. */
enum { MOST_ELEMENTS = 3 * TRC_STATS_CHUNK };

/* What docs/reference/histograms.md promises for tensors that are large. */
enum { LEAST_LARGE = 4096, EXACT_TAIL = 16 };
#define SEVEN_DIGITS 2e-7L

static int case_number;
static uint64_t seed = 1;
static uint8_t storage[MOST_ELEMENTS * 16 + 16];
static double numbers[MOST_ELEMENTS];

#define CHECK(condition)                                                                                     \
    do {                                                                                                     \
        if (!(condition)) {                                                                                  \
            fprintf(stderr, "case %d, line %d: %s\n", case_number, __LINE__, #condition);                    \
            exit(1);                                                                                         \
        }                                                                                                    \
    } while (0)

static uint32_t below(uint32_t limit) {
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(seed >> 33) % limit;
}

static double around_zero(void) {
    return (double)below(1 << 30) * 0x1p-29 - 1;
}

typedef enum {
    BELL,
    FAR_FROM_ZERO,
    NARROW,
    ALL_MAGNITUDES,
    HUGE_SQUARES,
    SUBNORMAL,
    RELU,
    DRIFTING,
    TINY_SQUARES,
    SPARSE,
    SPIKES,
    LOWEST_MASK,
    TWO_NEIGHBOURS,
    SORTED,
    SHAPES
} shape;

static double draw(shape kind, bool wide, size_t index) {
    const double x = around_zero();
    switch (kind) {
    case FAR_FROM_ZERO:
        return (wide ? -1e9 : -1e6) + x;
    case NARROW:
        return 1 + x / 50;
    case ALL_MAGNITUDES:
        return ldexp(x, wide ? (int)below(2000) - 1000 : (int)below(250) - 125);
    case HUGE_SQUARES:
        return x * (wide ? DBL_MAX : (double)FLT_MAX);
    case SUBNORMAL:
        return x * (wide ? 1e-310 : 1e-41);
    case RELU:
        return x < 0 ? x * 0 : x;
    case DRIFTING:
        return 3 + x * (double)index * (double)index * 1e-8;
    case TINY_SQUARES:
        return ldexp(fabs(x), -40 - (int)below(60));
    case SPARSE:
        return below(1U << case_number % 11) == 0 ? x : 0;
    case SPIKES:
        return below(3000) == 0 ? x * 1e30 : x * 1e-9;
    case LOWEST_MASK:
        return index % 97 > 40 ? -(double)FLT_MAX : x;
    case TWO_NEIGHBOURS:
        return x < 0.9 ? 0.1 : 0.1 + 0x1p-27;
    case SORTED:
        return (double)index / 3 - 1000;
    default:
        return x + around_zero();
    }
}

static bool is_ever_sampled(trc_dtype dtype) {
    return dtype == TRC_FLOAT32 || dtype == TRC_BFLOAT16 || dtype == TRC_FLOAT16;
}

/* Rounds towards zero. float16 has no subnormals this way, but random bytes give it some. */
static void store(trc_dtype dtype, double number, uint8_t *element) {
    const uint32_t bits = dtype == TRC_FLOAT64 ? 0 : trc_bits_of_float((float)number);
    uint16_t half = (uint16_t)(bits >> 16);
    if (dtype == TRC_FLOAT16) {
        const uint32_t magnitude = fabs(number) < 0x1p-14 ? 0 : (bits << 1 >> 14) - ((127 - 15) << 10);
        half = (uint16_t)((half & 0x8000U) | (isnan(number) ? 0x7E00 : trc_at_most(magnitude, 0x7C00)));
    }
    const void *stored = dtype == TRC_FLOAT32 ? (const void *)&bits : &half;
    memcpy(element, dtype == TRC_FLOAT64 ? &number : stored, trc_dtype_size(dtype));
}

static void fill(trc_dtype dtype, uint8_t *elements, size_t count) {
    const bool wide = dtype == TRC_FLOAT64;
    if ((!wide && !is_ever_sampled(dtype)) || below(8) == 0) {
        for (size_t i = 0; i < count * trc_dtype_size(dtype); i++)
            elements[i] = (uint8_t)below(256);
        return;
    }
    const double specials[] = {(double)NAN, HUGE_VAL, -HUGE_VAL, 0, -0.0};
    const uint32_t specials_per_thousand[] = {0, 0, 0, 1, 500, 1000};
    const uint32_t share = specials_per_thousand[below(TRC_COUNT_OF(specials_per_thousand))];
    const shape kind = (shape)below(SHAPES);
    for (size_t i = 0; i < count; i++) {
        const double number =
            below(1000) < share ? specials[below(TRC_COUNT_OF(specials))] : draw(kind, wide, i);
        store(dtype, number, elements + i * trc_dtype_size(dtype));
    }
}

typedef struct {
    trc_stats stats;
    trc_histogram histogram;
    trc_intervals intervals;
} result;

/* In two pieces, the first of `split` elements. */
static result compute(const trc_kernel *kernel, trc_dtype dtype, const uint8_t *elements, size_t count,
                      size_t split) {
    result found = {0};
    trc_stats_state state = {0};
    CHECK(trc_stats_add(kernel, &state, &found.histogram, dtype, elements, split) == TRC_OK);
    CHECK(trc_stats_add(kernel, &state, &found.histogram, dtype, elements + split * trc_dtype_size(dtype),
                        count - split) == TRC_OK);
    CHECK(trc_histogram_intervals(&found.histogram, &found.intervals) == TRC_OK);
    found.stats = trc_stats_finish(&state);
    return found;
}

static void release(result *found) {
    free(found->histogram.bins.items);
    free(found->intervals.items);
}

static bool same_bits(const void *a, const void *b, size_t size) {
    return memcmp(a, b, size) == 0;
}

static bool same_intervals(const trc_intervals *a, const trc_intervals *b) {
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++)
        same = a->items[i].lower == b->items[i].lower && a->items[i].upper == b->items[i].upper &&
               a->items[i].count == b->items[i].count;
    return same;
}

static int ascending(const void *left, const void *right) {
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

/* Leaves the finite values in `numbers`, sorted, and returns how many there are. */
static size_t check_counts(const trc_stats *stats, trc_dtype dtype, const uint8_t *elements, size_t count) {
    trc_stats plain = {0};
    size_t finite = 0;
    for (size_t i = 0; i < count; i++) {
        const double x = trc_dtype_read(dtype, elements + i * trc_dtype_size(dtype));
        plain.zeros += x == 0;
        plain.nan += isnan(x) != 0;
        plain.positive_inf += x == HUGE_VAL;
        plain.negative_inf += x == -HUGE_VAL;
        if (isfinite(x))
            numbers[finite++] = x;
    }
    CHECK(stats->count == count && stats->zeros == plain.zeros && stats->nan == plain.nan);
    CHECK(stats->positive_inf == plain.positive_inf && stats->negative_inf == plain.negative_inf);
    qsort(numbers, finite, sizeof *numbers, ascending);
    return finite;
}

static bool near(double actual, long double expected, long double tolerance) {
    return fabsl(expected) > (long double)DBL_MAX ? isinf(actual)
                                                  : fabsl(actual - expected) <= tolerance + DBL_TRUE_MIN;
}

/* long double has the range for float64's squares on x86-64, Arm Linux and wasm. */
static void check_moments(const trc_stats *stats, size_t finite, bool is_large) {
    long double sum = 0;
    long double absolute_sum = 0;
    long double squares = 0;
    for (size_t i = 0; i < finite; i++) {
        sum += numbers[i];
        absolute_sum += fabs(numbers[i]);
        squares += (long double)numbers[i] * numbers[i];
    }
    const long double mean = sum / finite;
    long double deviations = 0;
    for (size_t i = 0; i < finite; i++)
        deviations += (numbers[i] - mean) * (numbers[i] - mean);
    const long double std = sqrtl(deviations / finite);
    CHECK(stats->min == numbers[0] && stats->max == numbers[finite - 1]);
    const long double rounding = is_large ? SEVEN_DIGITS : 0;
    CHECK(near(stats->mean, mean, 1e-13L * absolute_sum / finite + rounding * std));
    CHECK(near(stats->std, std, (is_large ? SEVEN_DIGITS : 5e-8L) * std));
    CHECK(near(stats->l1, absolute_sum, (1e-13L + rounding) * absolute_sum));
    CHECK(near(stats->l2, sqrtl(squares), (1e-11L + rounding) * sqrtl(squares)));
}

/* How many of the sorted numbers are in the bins before a key's, but for the zeros. */
static size_t count_before(uint64_t key, unsigned shift, size_t finite, uint64_t zeros) {
    size_t at = 0;
    TRC_SEEK(at, finite, trc_histogram_key(numbers[at], shift) < key);
    return at - (key > trc_histogram_key(0, shift) ? (size_t)zeros : 0);
}

/* No bin is made up, the tails are exact, and each edge has nearly the right share below it. */
static void check_sampled_histogram(const trc_histogram *histogram, size_t finite) {
    const unsigned shift = histogram->shift;
    const size_t binned = finite - (size_t)histogram->zeros;
    uint64_t total = 0;
    for (size_t i = 0; i < histogram->bins.count; i++) {
        const trc_bin bin = histogram->bins.items[i];
        const size_t before = count_before(bin.key, shift, finite, histogram->zeros);
        const size_t through = count_before((uint64_t)bin.key + 1, shift, finite, histogram->zeros);
        CHECK(bin.count > 0 && through > before && (i == 0 || histogram->bins.items[i - 1].key < bin.key));
        if (count_before((uint64_t)bin.key + 1, shift, finite, 0) <= EXACT_TAIL)
            CHECK(total == before && bin.count == through - before);
        if (finite - count_before(bin.key, shift, finite, 0) <= EXACT_TAIL)
            CHECK(total == before && bin.count == through - before);
        total += bin.count;
        const double error = fabs((double)total - (double)through);
        CHECK(error <= 5 * sqrt(64 * (double)trc_at_most(through, binned - through)) + 128);
        CHECK(error <= (binned == finite ? 0.07 : 0.14) * (double)binned);
    }
    CHECK(total == binned && histogram->min == numbers[0] && histogram->max == numbers[finite - 1]);
    CHECK(numbers[0] == 0 || histogram->bins.items[0].key == trc_histogram_key(numbers[0], shift));
    CHECK(numbers[finite - 1] == 0 || histogram->bins.items[histogram->bins.count - 1].key ==
                                          trc_histogram_key(numbers[finite - 1], shift));
}

static void check_histogram(const result *found, size_t finite) {
    const trc_intervals *intervals = &found->intervals;
    size_t next = 0;
    for (size_t i = 0; i < intervals->count; i++) {
        const trc_interval bin = intervals->items[i];
        CHECK(bin.count > 0 && next + bin.count <= finite);
        const double least = numbers[next];
        const double greatest = numbers[next + bin.count - 1];
        CHECK(bin.lower <= least && greatest <= bin.upper);
        CHECK(i == 0 || (intervals->items[i - 1].upper <= bin.lower && numbers[next - 1] < least));
        if (trc_lesser(fabs(least), fabs(greatest)) > (double)FLT_MIN &&
            trc_greater(-least, greatest) < (double)FLT_MAX)
            CHECK(bin.upper - bin.lower <= trc_lesser(fabs(bin.lower), fabs(bin.upper)) / 4);
        next += (size_t)bin.count;
    }
    CHECK(next == finite);
    CHECK(trc_intervals_quantile(intervals->items, intervals->count, 0) == numbers[0]);
    CHECK(trc_intervals_quantile(intervals->items, intervals->count, 1) == numbers[finite - 1]);
}

static size_t draw_count(trc_dtype dtype) {
    if (below(dtype == TRC_FLOAT64 ? 200 : 60) == 0)
        return below(MOST_ELEMENTS);
    return below(is_ever_sampled(dtype) ? 4 : 10) == 0 ? below(20000) : below(below(2) ? 20 : LEAST_LARGE);
}

static void check_case(trc_dtype dtype, const trc_crc32c *crc, uint32_t *checksum) {
    const size_t count = draw_count(dtype);
    const bool is_large = is_ever_sampled(dtype) && count >= LEAST_LARGE;
    uint8_t *elements = storage + below(16);
    fill(dtype, elements, count);

    result best = compute(trc_kernel_best(), dtype, elements, count, 0);
    result scalar = compute(trc_kernel_scalar(), dtype, elements, count, count - count % TRC_STATS_CHUNK);
    result merged = compute(trc_kernel_best(), dtype, elements, count, below((uint32_t)count + 1));
    CHECK(same_bits(&best.stats, &scalar.stats, sizeof best.stats));
    CHECK(same_intervals(&best.intervals, &scalar.intervals));
    CHECK(is_large || same_intervals(&best.intervals, &merged.intervals));

    const size_t finite = check_counts(&best.stats, dtype, elements, count);
    if (finite > 0) {
        check_moments(&best.stats, finite, is_large);
        if (is_large) {
            check_sampled_histogram(&best.histogram, finite);
            check_sampled_histogram(&merged.histogram, finite);
        } else {
            check_histogram(&best, finite);
        }
        *checksum = trc_crc32c_extend(crc, *checksum, (const uint8_t *)&best.stats, sizeof best.stats);
        *checksum = trc_crc32c_extend(crc, *checksum, (const uint8_t *)best.intervals.items,
                                      best.intervals.count * sizeof(trc_interval));
    } else {
        CHECK(isnan(best.stats.mean) && best.intervals.count == 0);
    }
    release(&best);
    release(&scalar);
    release(&merged);
}

int main(int argc, char **argv) {
    CHECK(argc == 3 && strcmp(trc_kernel_best()->name, argv[1]) == 0);
    static trc_crc32c crc;
    trc_crc32c_init(&crc);
    trc_crc32c_use_hardware(&crc);
    uint32_t checksum = 0;
    const long cases = strtol(argv[2], NULL, 10);
    CHECK(cases > 0);
    for (case_number = 0; case_number < cases; case_number++) {
        const trc_dtype floats[] = {TRC_FLOAT32,  TRC_FLOAT64, TRC_FLOAT32,
                                    TRC_BFLOAT16, TRC_FLOAT64, TRC_FLOAT16};
        uint32_t dtype = floats[below(TRC_COUNT_OF(floats))];
        if (case_number % 4 == 3)
            do
                dtype = below(32);
            while (!trc_dtype_is_known(dtype) || dtype == TRC_STRING);
        check_case((trc_dtype)dtype, &crc, &checksum);
    }
    printf("%08x\n", (unsigned)checksum);
    return 0;
}
