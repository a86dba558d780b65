#include "tensor/kernel.h"

#if defined(__aarch64__)

#include <arm_neon.h>

#define VECTOR_SIZE 16
#define KERNEL_FUNCTION static inline
#define WIDEN(address) vcvt_f64_f32(vreinterpret_f32_u8(vld1_u8(address)))
#define MIN_FLOATS vminq_f32
#define MAX_FLOATS vmaxq_f32
#define MIN_DOUBLES vminq_f64
#define MAX_DOUBLES vmaxq_f64
#include "tensor/kernel_vector.h"

/* Every 64-bit Arm processor has NEON. */
const trc_kernel *trc_kernel_neon(void) {
    static const trc_kernel kernel = {"NEON", sum_floats, sum_doubles, find_slots};
    return &kernel;
}

#else

const trc_kernel *trc_kernel_neon(void) {
    return NULL;
}

#endif
