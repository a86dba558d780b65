#include "tensor/kernel.h"

#if defined(__wasm_simd128__)

#include <wasm_simd128.h>

static inline v128_t from_float16(v128_t bits) {
    const v128_t magnitude = bits & 0x7FFF;
    const v128_t normal = ((magnitude << 13) + ((127 - 15) << 23)) | ((magnitude >= 0x7C00) & 0x7F800000);
    const v128_t subnormal = wasm_f32x4_mul(wasm_f32x4_convert_i32x4(magnitude), wasm_f32x4_splat(0x1p-24F));
    return wasm_i32x4_shl(bits & 0x8000, 16) | wasm_v128_bitselect(subnormal, normal, magnitude < 0x400);
}

#define VECTOR_SIZE 16
#define KERNEL_FUNCTION static inline
/* Volatile, or clang takes the pair from the vector that it has loaded, by a shuffle that engines do slowly.
 */
typedef const volatile int64_t float_pair __attribute__((aligned(1), may_alias));
#define WIDEN(address) wasm_f64x2_promote_low_f32x4(wasm_i64x2_splat(*(float_pair *)(address)))
#define LOAD_BFLOAT16(address) wasm_i32x4_shl(wasm_u32x4_load16x4(address), 16)
#define LOAD_FLOAT16(address) from_float16(wasm_u32x4_load16x4(address))
/* clang's own shift by a variable goes lane by lane. */
#define SHIFT_RIGHT(x, bits) wasm_u32x4_shr((v128_t)(x), bits)
#define LANE_BITS(comparison) wasm_i32x4_bitmask((v128_t)(comparison))
#define SETTLE(vector) (void)(vector)
/* The "pseudo" forms are one instruction on x86, where the true ones take up to eight. */
#define MIN_FLOATS(a, b) wasm_f32x4_pmin((v128_t)(a), (v128_t)(b))
#define MAX_FLOATS(a, b) wasm_f32x4_pmax((v128_t)(a), (v128_t)(b))
#define MIN_DOUBLES(a, b) wasm_f64x2_pmin((v128_t)(a), (v128_t)(b))
#define MAX_DOUBLES(a, b) wasm_f64x2_pmax((v128_t)(a), (v128_t)(b))
#include "tensor/kernel_vector.h"

const trc_kernel *trc_kernel_wasm(void) {
    static const trc_kernel kernel = KERNEL_NAMED("wasm SIMD");
    return &kernel;
}

#else

const trc_kernel *trc_kernel_wasm(void) {
    return NULL;
}

#endif
