/* Whether a run had been diverging before a fault, as opposed to learning. */
#ifndef TRC_GROWTH_H
#define TRC_GROWTH_H

#include "check/rerun/account.h"

/* How the figures of such a run begin. */
#define TRC_HAD_BEEN_DIVERGING "The run had been diverging"

/* Up to and including this step. The figures belong to the job. */
trc_status trc_need_growth(trc_job *job, const trc_step_part *part, trc_growth *growth);

#endif
