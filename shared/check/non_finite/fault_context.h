/* What is known about a fault's origin: what went into it, and what was not recorded before it. */
#ifndef TRC_FAULT_CONTEXT_H
#define TRC_FAULT_CONTEXT_H

#include "check/non_finite/fault.h"

typedef struct {
    uint32_t tensor; /* the first of the inputs, or TRC_NO_ID */
    bool is_own_input;
    trc_figures figures;
    trc_inputs inputs;
} trc_fault_source;

typedef struct {
    const trc_fault *fault;
    uint32_t tensor; /* the origin */
    const trc_suspect *origin;
    bool observes_passes, has_order;
    trc_fault_source from;
    trc_figures figures;
    trc_dtype dtype;
    unsigned gaps;               /* what was not recorded at its step, and could have gone wrong before it */
    const trc_step_part *update; /* for a weight: the training step before, if there is one */
    bool is_update_seen; /* that step is the very last, and its gradients are known to have been finite */
    bool is_batch;
    bool is_only_first_recorded; /* something that was not recorded may have gone wrong before it */
} trc_fault_context;

trc_status trc_need_fault_context(trc_job *job, const trc_fault *fault, trc_fault_context *self);

#endif
