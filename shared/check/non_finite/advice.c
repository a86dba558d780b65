#include "check/non_finite/advice.h"

#define RECORD_MORE                                                                                          \
    "Run it again with every tensor recorded at every step, as trialscope.watch does by default, to see "    \
    "where it began."

static const char *advice_on_weight(const trc_fault_context *self) {
    if (self->update == NULL)
        return "It was so at the first step that was recorded. Check the initialisation, and any checkpoint "
               "that was loaded.";
    if (!self->is_update_seen)
        return RECORD_MORE;
    return "Its gradient was finite at the step before, so an update or a load put it there. Lower the "
           "learning rate, check the optimizer's epsilon (1e-8 is 0 in float16), and check any checkpoint "
           "that was loaded.";
}

static const char *advice_on_operation(const trc_fault_context *self) {
    const unsigned flags = self->origin->flags;
    if ((flags & TRC_ROW_HAS_POSITIVE_INF) == 0 && self->from.figures.of[TRC_STAT_MIN] == 0)
        return "This looks like the logarithm of a zero, or a division by zero. Use a fused form, such as "
               "log_softmax or cross_entropy on the logits, or clamp the input.";
    if (self->dtype == TRC_FLOAT16 && (flags & ~(unsigned)TRC_ROW_HAS_NAN))
        return "This looks like an overflow of float16, whose largest number is 65504. Run this layer in "
               "float32 or bfloat16, or normalise what goes into it.";
    if (trc_magnitude(&self->from.figures) > 1e4)
        return "The numbers were already huge. Lower the learning rate, add a warm-up, or clip the "
               "gradients.";
    if (self->origin->role == TRC_ROLE_LOSS)
        return "Check the labels for NaN. Then look in the loss for a division by zero, a mean over no "
               "elements, or a logarithm or root of a number that is not positive.";
    return "Look there for a division by zero, a logarithm or root of a number that is not positive, an exp "
           "of a large one, or a softmax over a row that is all masked.";
}

const char *trc_advice_on_fault(const trc_fault_context *self) {
    const trc_role role = self->origin->role;
    if (!self->observes_passes)
        return "A log shows when, but not where. Run it again under trialscope.watch, which names the layer.";
    if (role == TRC_ROLE_DROPPED)
        return "The loop dropped that batch. If it does so often, look at those batches and at that tensor's "
               "layer.";
    if (role == TRC_ROLE_OTHER)
        return "If this is intended, leave the tensor out with exclude_regex.";
    if (trc_role_is_parameter(role))
        return advice_on_weight(self);
    if (self->is_batch)
        return "It was there before the model was called. Look in the data pipeline for missing values, or a "
               "division by a deviation of 0.";
    if (self->is_only_first_recorded)
        return RECORD_MORE;
    if (trc_role_is_backward(role))
        return "Look just after this layer for an operation whose derivative is infinite where its value is "
               "not: sqrt, norm, std or pow at 0, acos at 1, or the unused branch of a where. Add an epsilon "
               "inside it.";
    return advice_on_operation(self);
}
