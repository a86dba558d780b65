/* Times the statistics of a file of elements, natively or under Node as wasm.
 *
 *     kernels DTYPE_NUMBER COUNT read|figures|histogram < elements     reports the time that one pass takes
 *
 * "read" only compares each four bytes with a number, in the same vectors. */
#include "measure.h"
#include "tensor/stats.h"

#include <stdio.h>
#include <stdlib.h>

enum { TIMED_BYTES = 1 << 30, WARM_UP_SHARE = 3 };

static bool pass_over(const char *work, trc_dtype dtype, const void *elements, size_t count) {
    if (strcmp(work, "read") == 0)
        return trc_kernel_best()->count_above(elements, count * trc_dtype_size(dtype) / sizeof(float), 0) > 0;
    trc_stats_state state = {0};
    trc_histogram histogram = {0};
    const trc_status status =
        trc_stats_add(trc_kernel_best(), &state, strcmp(work, "histogram") == 0 ? &histogram : NULL, dtype,
                      elements, count);
    free(histogram.bins.items);
    return status == TRC_OK && trc_stats_finish(&state).count == count;
}

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    const trc_dtype dtype = (trc_dtype)strtol(argv[1], NULL, 10);
    const size_t count = (size_t)strtol(argv[2], NULL, 10);
    if (count == 0)
        return 2;
    void *elements = aligned_alloc(64, count * trc_dtype_size(dtype));
    bool ok = elements != NULL && fread(elements, trc_dtype_size(dtype), count, stdin) == count;
    const long passes = (long)(TIMED_BYTES / sizeof(float) / count);
    double start = 0;
    double timed = 0;
    for (long pass = -passes / WARM_UP_SHARE; ok && pass < passes; pass++) {
        if (pass == 0)
            start = seconds();
        ok = pass_over(argv[3], dtype, elements, count);
        timed += pass >= 0;
    }
    if (ok)
        report((seconds() - start) / timed);
    free(elements);
    return ok ? 0 : 1;
}
