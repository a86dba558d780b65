/* A training process may flush subnormals to zero, trap on NaN or round another way, and may test the
 * exception flags. Statistics are computed in the default mode, and leave the caller's as it was. */
#ifndef TRC_FLOAT_MODE_H
#define TRC_FLOAT_MODE_H

#if defined(__x86_64__)

/* fegetenv would also save the x87 unit, which takes longer than a small tensor's statistics. */
#include <xmmintrin.h>

typedef unsigned trc_float_mode;

static inline trc_float_mode trc_float_mode_enter(void) {
    const trc_float_mode previous = _mm_getcsr();
    _mm_setcsr(_MM_MASK_MASK);
    return previous;
}

static inline void trc_float_mode_leave(trc_float_mode previous) {
    _mm_setcsr(previous);
}

#else

#include <fenv.h>

typedef fenv_t trc_float_mode;

static inline trc_float_mode trc_float_mode_enter(void) {
    trc_float_mode previous;
    fegetenv(&previous);
    fesetenv(FE_DFL_ENV);
    return previous;
}

static inline void trc_float_mode_leave(trc_float_mode previous) {
    fesetenv(&previous);
}

#endif

#endif
