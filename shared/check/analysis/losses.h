/* The losses of a run, in training and in validation. */
#ifndef TRC_LOSSES_H
#define TRC_LOSSES_H

#include "check/analysis/curve.h"
#include "check/engine/loss_kinds.h"

/* For a rule's `suits`. Those that stand for the run's progress are judged, and should fall. In a game that
 * goes only for a total, and only if the rule was asked for by name. */
bool trc_is_main_loss(const trc_job *job, uint32_t tensor);
bool trc_is_judged_loss(const trc_job *job, uint32_t tensor);

/* A game's loss, or a penalty with no total beside it. It may rise, but not without bound. */
bool trc_is_unsteady_loss(const trc_job *job, uint32_t tensor);

#define TRC_NEEDS_LOSS                                                                                       \
    "Record the loss, as with run.log(loss=loss) or register_loss, or choose it with tensor_regex."
#define TRC_NEEDS_MAIN_LOSS                                                                                  \
    "Record the loss, as with run.log(loss=loss) or register_loss. Among several, choose with tensor_regex."

/* Its curve; with a point for each evaluation, if it was recorded only in evaluations. */
trc_status trc_need_loss(trc_job *job, uint32_t tensor, trc_curve *loss);

/* A point for each evaluation: the mean of a run of EVAL steps, or a loss with a name such as "val_loss".
 * In a log each point is one.
 * `tensor` is the training loss, and *validation becomes the tensor that answered. */
trc_status trc_need_evaluations(trc_job *job, uint32_t tensor, uint32_t *validation, trc_curve *evaluations);

/* Ends the scope where the main loss has fallen to a hundredth, after which tiny gradients are no fault. It
 * does nothing if the user chose the tensors. */
trc_status trc_end_at_convergence(trc_job *job, trc_scope *scope);

#endif
