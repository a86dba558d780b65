/* A logged weight on one of the loss's terms, such as a VAE's beta, which changes as the run goes on. The
 * loss then moves though the model may not. */
#ifndef TRC_ANNEALING_H
#define TRC_ANNEALING_H

#include "check/analysis/spikes.h"

typedef struct {
    uint32_t tensor; /* a weight that changes, and one that rises if any does; or TRC_NO_ID */
    bool rises;
    bool lifts_as_it_falls; /* none rises, and the curve climbs in step with this one's fall, as under a bonus
                             */
    double *weights;        /* if it rises: at each point of the curve, as a share of its greatest */
    trc_curve steady;       /* the points at which the weight is at its greatest; or all, unless it rises */
} trc_annealing;

/* For a curve of `tensor`, or of TRC_NO_ID. Several weights that rise count as their product. */
trc_status trc_need_annealing(trc_job *job, uint32_t tensor, trc_curve curve, trc_annealing *annealing);

/* Whether the weight grew enough, just before a spike, to multiply the curve by `factor` there. */
bool trc_annealing_explains(const trc_annealing *annealing, trc_curve curve, const trc_spike *spike,
                            double factor);

#endif
