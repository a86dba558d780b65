/* Points that stand far above those just before them. */
#ifndef TRC_SPIKES_H
#define TRC_SPIKES_H

#include "checks/curve.h"

#define TRC_SPIKE_PARAMETERS                                                                                 \
    {"window", TRC_POSITIVE_WHOLE_NUMBER, 128, "How many recorded points before it to compare with", NULL},  \
    {                                                                                                        \
        "deviations", TRC_NUMBER, 6, "How many robust deviations above their median it must be", NULL        \
    }

typedef struct {
    size_t first, peak;
    size_t
        recovery; /* the first point that is usual again, or the curve's count if none is within a window */
    double median, threshold;
} trc_spike;

/* The least that counts as a spike after a window with this median and maximum, whatever its deviations. */
typedef double trc_spike_floor(double median, double maximum, const void *context);

/* Finds the next, and merges its neighbours into it. Start from a cursor of 0. It is silent until a quarter
 * of the window has filled. */
bool trc_next_spike(trc_job *job, trc_curve curve, trc_spike_floor *floor_of, const void *context,
                    size_t *cursor, trc_spike *spike);

/* Adds a detail that says whether it recovered. */
void trc_tell_of_recovery(trc_job *job, trc_curve curve, const trc_spike *spike);

#endif
