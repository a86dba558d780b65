/* Compiles a plain loop twice, for AVX2 and for any processor, and picks one at run time. */
#ifndef TRC_WIDE_H
#define TRC_WIDE_H

#define TRC_LOOP __attribute__((always_inline)) static inline

#if defined(__x86_64__)
#define TRC_WIDE __attribute__((target("avx2"))) static
#define TRC_IS_WIDE __builtin_cpu_supports("avx2")
#else
#define TRC_WIDE static
#define TRC_IS_WIDE 0
#endif

#endif
