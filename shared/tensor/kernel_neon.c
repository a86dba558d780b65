#include "tensor/kernel.h"

#if defined(__aarch64__)

#include <arm_neon.h>

#define VECTOR_SIZE 16
#define KERNEL_FUNCTION static inline
#define WIDEN(address) vcvt_f64_f32(vreinterpret_f32_u8(vld1_u8(address)))
#define LOAD_BFLOAT16(address) vshll_n_u16(vreinterpret_u16_u8(vld1_u8(address)), 16)
#define LOAD_FLOAT16(address) vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(address)))
#define SHIFT_RIGHT(x, bits) ((x) >> (bits))
#define LANE_BITS(comparison) vaddvq_u32((uint32x4_t)(comparison) & (uint32x4_t){1, 2, 4, 8})
#define SETTLE(vector) (void)(vector)
#define MIN_FLOATS vminq_f32
#define MAX_FLOATS vmaxq_f32
#define MIN_DOUBLES vminq_f64
#define MAX_DOUBLES vmaxq_f64
#include "tensor/kernel_vector.h"

/* Every 64-bit Arm processor has NEON. */
const trc_kernel *trc_kernel_neon(void) {
    static const trc_kernel kernel = KERNEL_NAMED("NEON");
    return &kernel;
}

#else

const trc_kernel *trc_kernel_neon(void) {
    return NULL;
}

#endif
