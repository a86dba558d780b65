/* The first unexpected NaN or infinity of a run: finding it, and telling its story. */
#ifndef TRC_FAULT_H
#define TRC_FAULT_H

#include "checks/job.h"

/* It belongs to the job. */
typedef struct {
    const trc_part *part; /* NULL if there is no fault */
    /* Some or all of that step's non-finite tensors, in execution order */
    trc_suspect *suspects;
    uint32_t *tensors;
    size_t count, origin;
    size_t later_tensors; /* how many others turned non-finite from then on */
} trc_fault;

/* The scope is of all modes. Adds a note if it passed over steps that a loss scaler seems to have skipped. */
trc_status trc_find_fault(trc_job *job, trc_scope scope, trc_fault *fault);

/* The same for a TensorBoard log. Its tags can count on different axes, so the first is the first in time. */
trc_status trc_find_logged_fault(trc_job *job, trc_scope scope, trc_fault *fault);

/* Finds the first op of a tfdbg dump that gave an infinity or NaN, and fires if there is one. */
trc_status trc_tell_of_faulty_op(trc_job *job, trc_scope scope);

#define TRC_DUMP_LACKS_HEALTH                                                                                \
    "The dump does not tell which outputs were finite. Record it with tensor_debug_mode=\"FULL_HEALTH\"."

/* Our recorders keep it, as do smdebug's hooks on modules. Its others write in an order of their own. */
bool trc_is_order_recorded(const trc_job *job, const trc_part *part);

/* Fires, with the details and the advice that the fault calls for. */
trc_status trc_tell_of_fault(trc_job *job, const trc_fault *fault);

/* Adds a detail on the tensors whose magnitude grew most in the steps before this one, if any did. */
trc_status trc_tell_of_growth(trc_job *job, const trc_part *part);

/* As in "NaN and -inf". */
trc_phrase trc_non_finite_kinds(unsigned flags);

#endif
