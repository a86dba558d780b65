#include "tensor/kernel.h"

#if defined(__wasm_simd128__)

#include <wasm_simd128.h>

#define VECTOR_SIZE 16
#define KERNEL_FUNCTION static inline
/* Volatile, or clang takes the pair from the vector that it has loaded, by a shuffle that engines do slowly.
 */
typedef const volatile int64_t float_pair __attribute__((aligned(1), may_alias));
#define WIDEN(address) wasm_f64x2_promote_low_f32x4(wasm_i64x2_splat(*(float_pair *)(address)))
/* The "pseudo" forms are one instruction on x86, where the true ones take up to eight. */
#define MIN_FLOATS(a, b) wasm_f32x4_pmin((v128_t)(a), (v128_t)(b))
#define MAX_FLOATS(a, b) wasm_f32x4_pmax((v128_t)(a), (v128_t)(b))
#define MIN_DOUBLES(a, b) wasm_f64x2_pmin((v128_t)(a), (v128_t)(b))
#define MAX_DOUBLES(a, b) wasm_f64x2_pmax((v128_t)(a), (v128_t)(b))
#include "tensor/kernel_vector.h"

const trc_kernel *trc_kernel_wasm(void) {
    static const trc_kernel kernel = {"wasm SIMD", sum_floats, sum_doubles, find_slots};
    return &kernel;
}

#else

const trc_kernel *trc_kernel_wasm(void) {
    return NULL;
}

#endif
