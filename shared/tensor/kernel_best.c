#include "tensor/kernel.h"

const trc_kernel *trc_kernel_best(void) {
    const trc_kernel *const fastest_first[] = {trc_kernel_avx2(), trc_kernel_neon(), trc_kernel_wasm()};
    for (size_t i = 0; i < sizeof fastest_first / sizeof(trc_kernel *); i++)
        if (fastest_first[i] != NULL)
            return fastest_first[i];
    return trc_kernel_scalar();
}
