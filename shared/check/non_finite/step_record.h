/* What was recorded at one step, in what order, and what was not. */
#ifndef TRC_STEP_RECORD_H
#define TRC_STEP_RECORD_H

#include "check/engine/job.h"

trc_scope trc_scope_at(const trc_step_part *part, uint32_t tensor);

/* False for TRC_NO_ID. */
bool trc_is_recorded_at(const trc_job *job, uint32_t tensor, const trc_step_part *part);

/* Whether the step has any tensor with a role from `first` to `last`. */
bool trc_has_roles_at(const trc_job *job, trc_role first, trc_role last, const trc_step_part *part);

/* Our recorders keep it, as do smdebug's hooks on modules. Its others write in an order of their own. */
bool trc_is_order_recorded(const trc_job *job, const trc_step_part *part);

/* The global step at which the worker first recorded the tensor. Tensors that arrived together are numbered
 * in their order of execution. Between others, only a step's rows tell. */
int64_t trc_arrival_of(const trc_job *job, uint32_t tensor, uint32_t worker);

/* The activation that came last before a tensor that has this place in the step's order, or the input if
 * inputs count; or TRC_NO_ID. */
trc_status trc_need_forward_tensor_before(trc_job *job, const trc_step_part *part, uint32_t tensor,
                                          size_t order, bool counts_inputs, uint32_t *found);

/* What a step may lack */
enum {
    TRC_LACKS_WEIGHTS = 1,
    TRC_LACKS_BATCH = 2,
    TRC_LACKS_LAYERS = 4,      /* the outputs of all of them */
    TRC_LACKS_MOST_LAYERS = 8, /* of those that have weights */
    TRC_LACKS_OUTPUT = 16,     /* the model's */
    TRC_LACKS_LOSS = 32,
    TRC_LACKS_GRADIENTS = 64,
};

unsigned trc_gaps_at(trc_job *job, const trc_step_part *part);

/* As in "the weights and the layers' outputs". */
trc_phrase trc_gaps_in_words(unsigned gaps);

#endif
