/* The promises of docs/reference/histograms.md, on the inputs that a sample is worst at. */
#include "support.h"

#include "tensor/estimate.h"
#include "tensor/stats.h"

#include <math.h>
#include <stdlib.h>

enum { COUNT = 4 * TRC_STATS_CHUNK };
static float values[COUNT];
static uint64_t seed = 5;

static float from_0_to_1(void) {
    return (float)(next_random(&seed) % (1U << 20) + 1) * 0x1p-20F;
}

static void fill_with_noise(size_t count) {
    for (size_t i = 0; i < count; i++)
        values[i] = 2 * from_0_to_1() - 1;
}

/* How many of the first `count` values the histogram has from `low` to `high`, which must be edges of bins.
 */
static uint64_t estimate_between(size_t count, double low, double high) {
    trc_stats_state state = {0};
    trc_histogram histogram = {0};
    trc_intervals bins = {0};
    assert_int_equal(
        trc_stats_add(trc_kernel_best(), &state, &histogram, TRC_FLOAT32, (const uint8_t *)values, count),
        TRC_OK);
    assert_int_equal(trc_histogram_intervals(&histogram, &bins), TRC_OK);
    uint64_t total = 0;
    uint64_t between = 0;
    for (size_t i = 0; i < bins.count; i++) {
        total += bins.items[i].count;
        between += bins.items[i].lower >= low && bins.items[i].upper <= high ? bins.items[i].count : 0;
    }
    assert_int_equal(total, state.finite);
    free(histogram.bins.items);
    free(bins.items);
    return between;
}

static void outliers_are_counted_once_wherever_they_lie(void **state) {
    (void)state;
    const size_t counts[] = {4096, 5000, 40000, TRC_STATS_CHUNK + 300};
    const size_t spacings[] = {1, 8, 64, 251};
    for (size_t c = 0; c < TRC_COUNT_OF(counts); c++) {
        for (size_t s = 0; s < TRC_COUNT_OF(spacings); s++) {
            fill_with_noise(counts[c]);
            for (size_t i = 0; i < 16; i++) {
                values[i * spacings[s]] = 1.25F + (float)i / 8;
                values[counts[c] - 1 - i * spacings[s]] = -1e30F;
            }
            assert_int_equal(estimate_between(counts[c], 1.25, HUGE_VAL), 16);
            assert_int_equal(estimate_between(counts[c], -HUGE_VAL, -2), 16);
        }
    }
}

/* Gives how many values it set. */
static uint64_t set_column(size_t width, size_t column, float value) {
    uint64_t rows = 0;
    for (size_t i = column; i < COUNT; i += width, rows++)
        values[i] = value;
    return rows;
}

static void a_hot_column_is_exact(void **state) {
    (void)state;
    const size_t widths[] = {256, 257, 511, 768, 1000, 1024, 3072};
    for (size_t w = 0; w < TRC_COUNT_OF(widths); w++) {
        fill_with_noise(COUNT);
        const uint64_t high_rows = set_column(widths[w], 0, 2.5F);
        const uint64_t low_rows = set_column(widths[w], 77, -900);
        assert_int_equal(estimate_between(COUNT, 2, HUGE_VAL), high_rows);
        assert_int_equal(estimate_between(COUNT, -HUGE_VAL, -2), low_rows);
    }
}

/* The column lies between other values, where only the sample can find it. */
static void no_period_biases_the_sample(void **state) {
    (void)state;
    for (size_t width = 2; width <= 512; width += width < 70 ? 1 : 64 - width % 64) {
        for (size_t i = 0; i < COUNT; i++)
            values[i] = i % 3 == 0 ? -1 : 1;
        const double rows = (double)set_column(width, next_random(&seed) % width, 0.3F);
        const double found = (double)estimate_between(COUNT, 0.25, 0.5);
        if (fabs(found - rows) > 4 * sqrt(64 * rows))
            fail_msg("a column in %zu has %.0f values, not %.0f", width, rows, found);
    }
}

static void sparse_values_are_exact(void **state) {
    (void)state;
    memset(values, 0, sizeof values);
    for (size_t i = 0; i < 768; i++) /* one row of an embedding's gradient */
        values[100000 + i] = i % 3 == 0 ? 0.3F : from_0_to_1() * 0.2F - (float)(i % 2);
    assert_int_equal(estimate_between(COUNT, 0.25, 0.5), 256);
    memset(values + 100000, 0, 768 * sizeof *values);
    const uint64_t rows = set_column(101, 0, 0.6F);
    (void)set_column(303, 1, 7);
    assert_int_equal(estimate_between(COUNT, 0.5, 1), rows);
}

static void sorted_values_are_right_to_a_stride(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT; i++)
        values[i] = (float)i - 1000;
    assert_in_range(estimate_between(COUNT, 4096, 0x1p17), 0x20000 - 4096 - 128, 0x20000 - 4096 + 128);
}

static void an_estimate_scales_only_the_sample(void **state) {
    (void)state;
    const uint32_t exact[TRC_TALLY_SLOTS] = {2, 1};
    const uint32_t sampled[TRC_TALLY_SLOTS] = {0, 1, 0, 3};
    trc_histogram histogram = {.min = 1, .max = 1e9};
    assert_int_equal(trc_histogram_estimate(&histogram, 404, exact, sampled), TRC_OK);
    const uint64_t expected[] = {2, 101, 300, 1};
    assert_int_equal(histogram.bins.count, TRC_COUNT_OF(expected));
    for (size_t i = 0; i < TRC_COUNT_OF(expected); i++)
        assert_int_equal(histogram.bins.items[i].count, expected[i]);
    assert_int_equal(histogram.bins.items[3].key, trc_histogram_key(1e9, histogram.shift));

    const uint32_t none[TRC_TALLY_SLOTS] = {0};
    assert_int_equal(trc_histogram_estimate(&histogram, 7, exact, sampled), TRC_BAD_ARGUMENT);
    assert_int_equal(trc_histogram_estimate(&histogram, 5, exact, none), TRC_BAD_ARGUMENT);
    free(histogram.bins.items);
}

static size_t changed_count;

/* It stands for another thread, which writes to the tensor after its sums have been taken. */
static void find_slots_after_change(const uint8_t *floats, size_t count, trc_slotting slotting,
                                    uint32_t *slots) {
    for (size_t i = 0; i < changed_count; i++)
        values[i] = i % 3 == 0 ? 0 : ldexpf(from_0_to_1() - 0.5F, (int)(i % 40) - 20);
    changed_count = 0;
    trc_kernel_best()->find_slots(floats, count, slotting, slots);
}

static void a_tensor_that_changes_meanwhile_still_adds_up(void **state) {
    (void)state;
    trc_kernel kernel = *trc_kernel_best();
    kernel.find_slots = find_slots_after_change;
    for (size_t count = 2; count <= TRC_STATS_CHUNK; count *= 2) {
        for (size_t spacing = 1; spacing < 1000; spacing *= 9) {
            for (size_t i = 0; i < count; i++)
                values[i] = i % spacing == 0 ? from_0_to_1() : 0;
            changed_count = count;
            trc_stats_state sums = {0};
            trc_histogram histogram = {0};
            assert_int_equal(
                trc_stats_add(&kernel, &sums, &histogram, TRC_FLOAT32, (const uint8_t *)values, count),
                TRC_OK);
            uint64_t total = histogram.zeros;
            for (size_t i = 0; i < histogram.bins.count; i++) {
                assert_true(histogram.bins.items[i].count > 0);
                total += histogram.bins.items[i].count;
            }
            assert_int_equal(total, count);
            free(histogram.bins.items);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(outliers_are_counted_once_wherever_they_lie),
        cmocka_unit_test(a_hot_column_is_exact),
        cmocka_unit_test(no_period_biases_the_sample),
        cmocka_unit_test(sparse_values_are_exact),
        cmocka_unit_test(sorted_values_are_right_to_a_stride),
        cmocka_unit_test(an_estimate_scales_only_the_sample),
        cmocka_unit_test(a_tensor_that_changes_meanwhile_still_adds_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
