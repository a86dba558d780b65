#ifndef TRC_WALL_TIME_H
#define TRC_WALL_TIME_H

#include "system/float_mode.h"

#include <time.h>

/* In seconds since 1970. */
static inline double trc_wall_time(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    /* The sum is rounded, which a caller may trap on. Volatile keeps it between the two calls. */
    const trc_float_mode callers_mode = trc_float_mode_enter();
    const volatile long nanoseconds = now.tv_nsec;
    const volatile double seconds = (double)now.tv_sec + (double)nanoseconds * 1e-9;
    trc_float_mode_leave(callers_mode);
    return seconds;
}

#endif
