/* The time that recording takes from a training run, in nanoseconds of any one clock. */
#ifndef TRC_STOPWATCH_H
#define TRC_STOPWATCH_H

#include <stdbool.h>
#include <stdint.h>

/* All zeros has timed nothing. */
typedef struct {
    bool has_started;
    int64_t start, end; /* of the first stretch, and of the last */
    int64_t spent;
} trc_stopwatch;

/* What overlaps an earlier stretch counts once. */
static inline void trc_stopwatch_add(trc_stopwatch *stopwatch, int64_t began, int64_t ended) {
    if (!stopwatch->has_started)
        *stopwatch = (trc_stopwatch){true, began, began, 0};
    if (began < stopwatch->end)
        began = stopwatch->end;
    if (ended > began) {
        stopwatch->spent += ended - began;
        stopwatch->end = ended;
    }
}

#endif
