/* Times the statistics of a file of elements, natively or under Node as wasm.
 *
 *     kernels DTYPE_NUMBER WITH_HISTOGRAM < elements     reports the time that one pass takes */
#include "measure.h"
#include "tensor/stats.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_BYTES = 16 << 20, WARM_UP_PASSES = 20, PASSES = 60 };

int main(int argc, char **argv) {
    static uint8_t elements[MOST_BYTES];
    if (argc != 3)
        return 2;
    const trc_dtype dtype = (trc_dtype)strtol(argv[1], NULL, 10);
    const size_t count = fread(elements, trc_dtype_size(dtype), MOST_BYTES / trc_dtype_size(dtype), stdin);
    double start = 0;
    for (int pass = -WARM_UP_PASSES; pass < PASSES; pass++) {
        if (pass == 0)
            start = seconds();
        trc_stats_state state = {0};
        trc_histogram histogram = {0};
        const trc_status status = trc_stats_add(
            trc_kernel_best(), &state, argv[2][0] == '1' ? &histogram : NULL, dtype, elements, count);
        free(histogram.bins.items);
        if (status != TRC_OK || trc_stats_finish(&state).count != count)
            return 1;
    }
    report((seconds() - start) / PASSES);
    return 0;
}
