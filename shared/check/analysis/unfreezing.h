/* The gradients' norm steps up when more layers begin to be trained. That is no spike. */
#ifndef TRC_UNFREEZING_H
#define TRC_UNFREEZING_H

#include "check/analysis/spikes.h"

/* Sets *is_unfreezing, and adds a note if so. `norms` has the logarithms of the norm that `scope` gives. */
trc_status trc_need_unfreezing(trc_job *job, trc_scope scope, trc_curve norms, const trc_spike *spike,
                               bool *is_unfreezing);

#endif
