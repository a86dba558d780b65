#include "support.h"

#include "tensor/stats.h"

#include <float.h>
#include <math.h>

enum { RAMP_COUNT = 5 * TRC_STATS_BLOCK + 3, LONG_COUNT = 2 * TRC_STATS_CHUNK + RAMP_COUNT };
static double values[LONG_COUNT];

static trc_stats stats_of(const double *elements, size_t count) {
    trc_stats_state state = {0};
    trc_stats_add(trc_kernel_best(), &state, NULL, TRC_FLOAT64, (const uint8_t *)elements, count);
    return trc_stats_finish(&state);
}

#define assert_close(actual, expected, tolerance)                                                            \
    do {                                                                                                     \
        if (!(fabs((actual) - (expected)) <= (tolerance) * fabs(expected)))                                  \
            fail_msg("%s is %.17g, not %.17g", #actual, (actual), (double)(expected));                       \
    } while (0)

static void non_finite_values_are_counted_and_left_out(void **state) {
    (void)state;
    const double elements[] = {(double)NAN, 3, -0.0, HUGE_VAL, -4, 0, -HUGE_VAL, -HUGE_VAL, 6, (double)NAN};
    const trc_stats stats = stats_of(elements, TRC_COUNT_OF(elements));
    assert_true(stats.count == 10 && stats.nan == 2 && stats.positive_inf == 1 && stats.negative_inf == 2);
    assert_int_equal(stats.zeros, 2);
    assert_true(stats.min == -4 && stats.max == 6 && stats.mean == 1 && stats.l1 == 13);
    assert_close(stats.l2, sqrt(61), 1e-15);
    assert_close(stats.std, sqrt(56.0 / 5), 1e-15);
}

static void with_no_finite_value_statistics_are_nan(void **state) {
    (void)state;
    const double elements[] = {(double)NAN, HUGE_VAL};
    for (size_t count = 0; count <= 2; count++) {
        const trc_stats stats = stats_of(elements, count);
        assert_int_equal(stats.count, count);
        assert_true(isnan(stats.min) && isnan(stats.max) && isnan(stats.mean) && isnan(stats.std) &&
                    isnan(stats.l1) && isnan(stats.l2));
    }
}

static void a_constant_has_no_spread(void **state) {
    (void)state;
    const double constants[] = {0.1, -1e9 / 3, DBL_MAX, DBL_TRUE_MIN};
    for (size_t c = 0; c < TRC_COUNT_OF(constants); c++) {
        for (size_t i = 0; i < LONG_COUNT; i++)
            values[i] = constants[c];
        const trc_stats stats = stats_of(values, LONG_COUNT);
        assert_true(stats.mean == constants[c] && stats.std == 0);
    }
}

/* 0, 1, ... n - 1 has a known mean and deviation, and each block has a mean of its own. */
static void a_ramp_is_right_at_any_offset_and_magnitude(void **state) {
    (void)state;
    const double n = RAMP_COUNT;
    const double offsets[] = {0, -4000, 1e12};
    for (int exponent = -1020; exponent <= 980; exponent += 100) {
        for (size_t o = 0; o < TRC_COUNT_OF(offsets); o++) {
            for (size_t i = 0; i < RAMP_COUNT; i++)
                values[i] = ldexp(offsets[o] + (double)i, exponent);
            const trc_stats stats = stats_of(values, RAMP_COUNT);
            const double mean = offsets[o] + (n - 1) / 2;
            const double variance = (n * n - 1) / 12;
            assert_close(stats.mean, ldexp(mean, exponent), 1e-14);
            assert_close(stats.std, ldexp(sqrt(variance), exponent), 1e-10);
            if (offsets[o] < 1e12)
                assert_close(stats.l2, ldexp(sqrt(n * (variance + mean * mean)), exponent), 1e-14);
        }
    }
}

static void a_large_constant_of_floats_has_no_spread(void **state) {
    (void)state;
    static float floats[LONG_COUNT];
    const float constants[] = {0.1F, -1e9F / 3, 1e-25F, FLT_MAX, -FLT_TRUE_MIN};
    for (size_t c = 0; c < TRC_COUNT_OF(constants); c++) {
        for (size_t i = 0; i < LONG_COUNT; i++)
            floats[i] = constants[c];
        trc_stats_state sums = {0};
        trc_stats_add(trc_kernel_best(), &sums, NULL, TRC_FLOAT32, (const uint8_t *)floats, LONG_COUNT);
        const trc_stats stats = trc_stats_finish(&sums);
        assert_true(stats.mean == (double)constants[c] && stats.std == 0);
        assert_close(stats.l1, LONG_COUNT * fabs((double)constants[c]), 1e-7);
    }
}

static void whole_chunks_may_be_fed_apart(void **state) {
    (void)state;
    uint64_t seed = 7;
    for (size_t i = 0; i < LONG_COUNT; i++)
        values[i] = i % 97 == 0 ? (double)NAN : (double)next_random(&seed) / 3 - 1e8;
    trc_stats_state pieces = {0};
    const size_t first = (size_t)2 * TRC_STATS_CHUNK;
    trc_stats_add(trc_kernel_best(), &pieces, NULL, TRC_FLOAT64, (const uint8_t *)values, first);
    trc_stats_add(trc_kernel_best(), &pieces, NULL, TRC_FLOAT64, (const uint8_t *)(values + first),
                  LONG_COUNT - first);
    const trc_stats apart = trc_stats_finish(&pieces);
    const trc_stats together = stats_of(values, LONG_COUNT);
    assert_memory_equal(&apart, &together, sizeof apart);
}

static double decode(trc_dtype dtype, uint16_t bits) {
    const uint8_t unaligned[] = {0, (uint8_t)bits, (uint8_t)(bits >> 8)};
    return trc_dtype_read(dtype, unaligned + 1);
}

static void narrow_floats_have_their_published_limits(void **state) {
    (void)state;
    assert_true(decode(TRC_FLOAT16, 0x7BFF) == 65504 && decode(TRC_FLOAT16, 0x8001) == -0x1p-24);
    assert_true(decode(TRC_FLOAT16, 0xFC00) == -HUGE_VAL && isnan(decode(TRC_FLOAT16, 0x7C01)));
    assert_true(decode(TRC_BFLOAT16, 0xC049) == -3.140625 && decode(TRC_BFLOAT16, 0x7F80) == HUGE_VAL);
    assert_true(decode(TRC_FLOAT8_E4M3FN, 0x7E) == 448 && decode(TRC_FLOAT8_E4M3FN, 0x01) == 0x1p-9);
    assert_true(decode(TRC_FLOAT8_E4M3FN, 0x78) == 256 && isnan(decode(TRC_FLOAT8_E4M3FN, 0xFF)));
    assert_true(decode(TRC_FLOAT8_E5M2, 0x7B) == 57344 && decode(TRC_FLOAT8_E5M2, 0x01) == 0x1p-16);
    assert_true(decode(TRC_FLOAT8_E5M2, 0x7C) == HUGE_VAL && isnan(decode(TRC_FLOAT8_E5M2, 0x7D)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(non_finite_values_are_counted_and_left_out),
        cmocka_unit_test(with_no_finite_value_statistics_are_nan),
        cmocka_unit_test(a_constant_has_no_spread),
        cmocka_unit_test(a_ramp_is_right_at_any_offset_and_magnitude),
        cmocka_unit_test(a_large_constant_of_floats_has_no_spread),
        cmocka_unit_test(whole_chunks_may_be_fed_apart),
        cmocka_unit_test(narrow_floats_have_their_published_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
