/* A classifier that guesses evenly among K classes has a cross-entropy of ln K. */
#ifndef TRC_CHANCE_H
#define TRC_CHANCE_H

#include "check/analysis/curve.h"

/* A loss's medians: at its start, over the quarter after its first point, and over its third and last
 * quarters. */
typedef struct {
    double start, early, late, end;
} trc_course;

/* Sets *classes to the K at whose chance the loss ends, or to 0. A loss may lie near ln K by accident, so the
 * less that the trial says of K, the nearer it must have stayed. */
trc_status trc_need_chance(trc_job *job, uint32_t loss, trc_course course, double *classes);

#endif
