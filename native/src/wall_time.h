#ifndef TRC_WALL_TIME_H
#define TRC_WALL_TIME_H

#include <time.h>

/* In seconds since 1970. */
static inline double trc_wall_time(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

#endif
