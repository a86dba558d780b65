/* Points that stand far above those just before them. */
#ifndef TRC_SPIKES_H
#define TRC_SPIKES_H

#include "check/analysis/curve.h"

#define TRC_SPIKE_PARAMETERS                                                                                 \
    {"window", TRC_POSITIVE_WHOLE_NUMBER, 128, "How many earlier points to compare with", NULL}, {           \
        "deviations", TRC_NUMBER, 6, "The least height, in robust standard deviations", NULL                 \
    }

/* The fewest points among which one can be told for a spike. */
enum { TRC_LEAST_SPIKE_POINTS = 4 };

typedef struct {
    size_t first, peak;
    size_t
        recovery; /* the first point that is usual again, or the curve's count if none is within a window */
    double median, threshold;
} trc_spike;

/* The least that counts as a spike after a window with this median and maximum, whatever its deviations. */
typedef double trc_spike_floor(double median, double maximum, const void *context);

typedef struct {
    trc_curve curve;
    bool is_logarithmic; /* the curve has the logarithms of what was recorded */
    trc_spike_floor *floor_of;
    const void *context;

    /* Start these from zeros */
    size_t origin, cursor; /* no point before the origin is compared with */
    bool has_noise;
    double noise; /* of the logarithms */
} trc_spike_search;

/* Finds the next, and merges its neighbours into it. */
bool trc_next_spike(trc_job *job, trc_spike_search *search, trc_spike *spike);

/* Takes what was found for a new level, and searches on from there. */
void trc_spike_search_restart(trc_spike_search *search, const trc_spike *spike);

/* Adds a detail that says whether it recovered. */
void trc_tell_of_recovery(trc_job *job, trc_curve curve, const trc_spike *spike);

#endif
