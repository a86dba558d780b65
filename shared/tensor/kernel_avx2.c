#include "tensor/kernel.h"

#if defined(__x86_64__)

#include <immintrin.h>

#define VECTOR_SIZE 32
#define KERNEL_FUNCTION __attribute__((target("avx2"))) static inline
#define WIDEN(address) _mm256_cvtps_pd(_mm_castsi128_ps(_mm_loadu_si128((const __m128i_u *)(address))))
#define MIN_FLOATS _mm256_min_ps
#define MAX_FLOATS _mm256_max_ps
#define MIN_DOUBLES _mm256_min_pd
#define MAX_DOUBLES _mm256_max_pd
#include "tensor/kernel_vector.h"

const trc_kernel *trc_kernel_avx2(void) {
    static const trc_kernel kernel = {"AVX2", sum_floats, sum_doubles, find_slots};
    return __builtin_cpu_supports("avx2") ? &kernel : NULL;
}

#else

const trc_kernel *trc_kernel_avx2(void) {
    return NULL;
}

#endif
