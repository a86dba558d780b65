#include "support.h"

#include "measure/measure_all.h"
#include "measure/team.h"

#include <dlfcn.h>
#include <fenv.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POOL = 11 * TRC_STATS_CHUNK, THREADS = 3 };
static float pool[POOL];

static const struct {
    trc_dtype dtype;
    size_t count, zeros_beyond;
} tensors[] = {
    {TRC_FLOAT32, POOL - 7, 0}, {TRC_FLOAT32, 1, 0},   {TRC_BFLOAT16, (size_t)3 * TRC_STATS_CHUNK, 0},
    {TRC_FLOAT32, 0, 0},        {TRC_FLOAT16, 1, 0},   {TRC_FLOAT32, TRC_STATS_CHUNK + 1, 1000},
    {TRC_FLOAT16, 9000, 0},     {TRC_FLOAT32, 0, 300}, {TRC_FLOAT64, 2 * TRC_STATS_CHUNK + 5, 0},
};

enum { TENSORS = TRC_COUNT_OF(tensors) };

/* As PyTorch does it. */
static int load_openmp(void **state) {
    (void)state;
    uint64_t seed = 3;
    for (size_t i = 0; i < POOL; i++)
        pool[i] =
            i % 100003 == 9 ? NAN : ldexpf((float)(next_random(&seed) % 99991) - 40000, -(int)(i % 150));
    return dlopen("libgomp.so.1", RTLD_NOW | RTLD_GLOBAL) != NULL ||
                   dlopen("libomp.dylib", RTLD_NOW | RTLD_GLOBAL) != NULL
               ? 0
               : -1;
}

static trc_measurement blank(size_t index) {
    return (trc_measurement){.dtype = tensors[index].dtype,
                             .shape = {1, {(int64_t)(tensors[index].count + tensors[index].zeros_beyond)}}};
}

static float divisor_of(size_t index, float divisor) {
    return trc_dtype_fits_float(tensors[index].dtype) ? divisor : 0;
}

static trc_measurement measure_one(size_t index, float divisor) {
    static float quotients[POOL];
    trc_measurement expected = blank(index);
    if (divisor != 0) {
        trc_dtype_to_floats(expected.dtype, (const uint8_t *)pool, tensors[index].count, quotients);
        for (size_t i = 0; i < tensors[index].count; i++)
            quotients[i] /= divisor;
        expected.dtype = TRC_FLOAT32;
    }
    assert_int_equal(trc_measurement_take(&expected, (const uint8_t *)(divisor != 0 ? quotients : pool),
                                          tensors[index].count),
                     TRC_OK);
    return expected;
}

static void assert_alike(const trc_measurement *a, const trc_measurement *b) {
    assert_int_equal(a->dtype, b->dtype);
    assert_memory_equal(&a->stats, &b->stats, sizeof a->stats);
    assert_memory_equal(a->element, b->element, sizeof a->element);
    assert_int_equal(a->histogram.zeros, b->histogram.zeros);
    assert_int_equal(a->histogram.bins.count, b->histogram.bins.count);
    for (size_t i = 0; i < a->histogram.bins.count; i++) {
        assert_int_equal(a->histogram.bins.items[i].key, b->histogram.bins.items[i].key);
        assert_int_equal(a->histogram.bins.items[i].count, b->histogram.bins.items[i].count);
    }
}

static void set_rounding(void *mode) {
    fesetround(*(int *)mode);
}

/* The measurements are used again, and every thread has a float mode that would change the sums. */
static void compare_with_one_by_one(float divisor) {
    trc_measurement found[TENSORS];
    trc_measurement expected[TENSORS];
    trc_measure_job jobs[TENSORS];
    for (size_t i = 0; i < TENSORS; i++) {
        found[i] = blank(i);
        expected[i] = measure_one(i, divisor_of(i, divisor));
        jobs[i] =
            (trc_measure_job){&found[i], (const uint8_t *)pool, tensors[i].count, divisor_of(i, divisor)};
    }
    for (unsigned threads = 1; threads <= THREADS; threads++) {
        for (size_t i = 0; i < TENSORS; i++)
            found[i].dtype = tensors[i].dtype;
        trc_team_run(set_rounding, &(int){FE_UPWARD}, threads);
        assert_int_equal(trc_measure_all(jobs, TENSORS, threads), TRC_OK);
        const volatile float tiny = 1e-30F;
        assert_true(1 + tiny > 1);
        trc_team_run(set_rounding, &(int){FE_TONEAREST}, threads);
        for (size_t i = 0; i < TENSORS; i++)
            assert_alike(&found[i], &expected[i]);
    }
    for (size_t i = 0; i < TENSORS; i++) {
        free(found[i].histogram.bins.items);
        free(expected[i].histogram.bins.items);
    }
}

static void threads_change_no_bit(void **state) {
    (void)state;
    compare_with_one_by_one(0);
}

static void a_divisor_gives_the_figures_of_the_quotients(void **state) {
    (void)state;
    compare_with_one_by_one(65536);
    compare_with_one_by_one(1000);
}

static void count_call(void *calls) {
    atomic_fetch_add((atomic_int *)calls, 1);
}

static int team_size(void) {
    atomic_int calls = 0;
    trc_team_run(count_call, &calls, THREADS);
    return calls;
}

static void the_team_is_used_but_not_after_a_fork(void **state) {
    (void)state;
    assert_int_equal(team_size(), THREADS);
    const pid_t child = fork();
    if (child == 0) {
        alarm(20);
        _exit(team_size());
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) == 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_change_no_bit),
        cmocka_unit_test(a_divisor_gives_the_figures_of_the_quotients),
        cmocka_unit_test(the_team_is_used_but_not_after_a_fork),
    };
    return cmocka_run_group_tests(tests, load_openmp, NULL);
}
