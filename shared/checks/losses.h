/* The losses of a run, in training and in validation. */
#ifndef TRC_LOSSES_H
#define TRC_LOSSES_H

#include "checks/curve.h"

/* Sets the check's main loss: the one training loss, or among several the one that is named as their total.
 * There is none otherwise: they may be adversaries', none of which need fall. */
void trc_find_losses(trc_check *check);

/* For a rule's `suits`. A log has only its curves to show, so the second also takes Keras's batch_loss there,
 * and each of several losses that have no total. */
bool trc_is_main_loss(const trc_job *job, uint32_t tensor);
bool trc_is_watched_loss(const trc_job *job, uint32_t tensor);

#define TRC_NEEDS_MAIN_LOSS                                                                                  \
    "Record the loss, as with run.log(loss=loss) or register_loss. Among several, choose with tensor_regex."

/* A point for each evaluation: the mean of a run of EVAL steps, or a loss with a name such as "val_loss".
 * In a log each point is one.
 * `tensor` is the training loss, and *validation becomes the tensor that answered. */
trc_status trc_need_evaluations(trc_job *job, uint32_t tensor, uint32_t *validation, trc_curve *evaluations);

/* Ends the scope where the main loss has fallen to a hundredth, after which tiny gradients are no fault. It
 * does nothing if the user chose the tensors. */
trc_status trc_end_at_convergence(trc_job *job, trc_scope *scope);

#endif
