#include "tensor/kernel.h"

#if defined(__x86_64__)

#include <immintrin.h>

#define VECTOR_SIZE 32
#define KERNEL_FUNCTION __attribute__((target("avx2,f16c"))) static inline
#define LOAD_HALF(address) _mm_loadu_si128((const __m128i_u *)(address))
#define WIDEN(address) _mm256_cvtps_pd(_mm_castsi128_ps(LOAD_HALF(address)))
/* One shuffle, where widening and shifting are two operations. */
#define LOAD_BFLOAT16(address)                                                                               \
    _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(LOAD_HALF(address)),                                     \
                        _mm256_setr_epi16(-1, 0x100, -1, 0x302, -1, 0x504, -1, 0x706, -1, 0x908, -1, 0xB0A,  \
                                          -1, 0xD0C, -1, 0xF0E))
#define LOAD_FLOAT16(address) _mm256_cvtph_ps(LOAD_HALF(address))
#define SHIFT_RIGHT(x, bits) ((x) >> (bits))
#define LANE_BITS(comparison) _mm256_movemask_ps((__m256)(comparison))
/* NOLINTNEXTLINE(portability-no-assembler): it has no instruction */
#define SETTLE(vector) __asm__ volatile("" : "+x"(vector))
#define MIN_FLOATS _mm256_min_ps
#define MAX_FLOATS _mm256_max_ps
#define MIN_DOUBLES _mm256_min_pd
#define MAX_DOUBLES _mm256_max_pd
#include "tensor/kernel_vector.h"

/* Every processor that has AVX2 has F16C. */
const trc_kernel *trc_kernel_avx2(void) {
    static const trc_kernel kernel = KERNEL_NAMED("AVX2");
    return __builtin_cpu_supports("avx2") ? &kernel : NULL;
}

#else

const trc_kernel *trc_kernel_avx2(void) {
    return NULL;
}

#endif
