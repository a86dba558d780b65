#include "check/non_finite/fault_context.h"

#include "catalog/find_meanings.h"
#include "check/non_finite/step_record.h"

#include <stdlib.h>
#include <string.h>

static void add_input(const trc_job *job, uint32_t tensor, const trc_step_part *part, trc_inputs *inputs) {
    if (inputs->count < TRC_MOST_INPUTS && trc_is_recorded_at(job, tensor, part))
        inputs->tensors[inputs->count++] = tensor;
}

static trc_inputs own_inputs(trc_job *job, uint32_t origin, const trc_step_part *part) {
    trc_ids listed = {0};
    job->outcome.lacks_memory |=
        trc_meanings_list_inputs(job->trial, &job->check->meanings, origin, &listed) != TRC_OK;
    trc_inputs inputs = {0};
    for (size_t i = 0; i < listed.count; i++)
        add_input(job, listed.items[i], part, &inputs);
    free(listed.items);
    if (inputs.count == 0)
        add_input(job, trc_meaning_of(job, origin)->of, part, &inputs);
    return inputs;
}

/* A model that is called twice in a step, as on two views, does not make its own second input. */
static bool follows_earlier_call(const trc_job *job, uint32_t input, uint32_t before) {
    return before != TRC_NO_ID && trc_role_of(job, input) == TRC_ROLE_INPUT &&
           trc_has_trait(job, input, TRC_OF_WHOLE_MODEL) &&
           strcmp(trc_meaning_of(job, input)->said.module, trc_meaning_of(job, before)->said.module) == 0;
}

static trc_status find_source(trc_job *job, const trc_fault *fault, trc_fault_source *found) {
    const uint32_t origin = fault->tensors[fault->origin];
    const size_t order = fault->suspects[fault->origin].order;
    const trc_role role = trc_role_of(job, origin);
    if (!trc_role_is_forward(role) && role != TRC_ROLE_LOSS)
        return TRC_OK;
    trc_inputs inputs = own_inputs(job, origin, fault->part);
    const bool are_own = inputs.count > 0;
    if (!are_own) {
        uint32_t before = TRC_NO_ID;
        TRC_TRY(
            trc_need_forward_tensor_before(job, fault->part, origin, order, role != TRC_ROLE_INPUT, &before));
        if (!follows_earlier_call(job, origin, before))
            add_input(job, before, fault->part, &inputs);
    }
    if (inputs.count == 0)
        return TRC_OK;
    const uint32_t tensor = inputs.tensors[0];
    const trc_history *history = NULL;
    TRC_TRY(trc_need_history(job, trc_scope_at(fault->part, tensor), &history));
    if (history->series.row_count == 1 && trc_order_at(history, 0) < order)
        *found = (trc_fault_source){tensor, are_own, trc_figures_at(history, 0), inputs};
    return TRC_OK;
}

static unsigned gaps_that_matter(trc_job *job, const trc_fault_context *self) {
    const trc_role role = self->origin->role;
    if (!self->observes_passes || trc_role_is_parameter(role) || role == TRC_ROLE_OTHER || self->is_batch)
        return 0;
    const unsigned gaps = trc_gaps_at(job, self->fault->part);
    const unsigned layers = TRC_LACKS_LAYERS | TRC_LACKS_MOST_LAYERS;
    const unsigned forward = gaps & (TRC_LACKS_WEIGHTS | TRC_LACKS_BATCH | layers);
    if (trc_role_is_backward(role)) /* a finite loss or output vouches for the forward pass */
        return (gaps & TRC_LACKS_GRADIENTS) |
               ((gaps & TRC_LACKS_LOSS) && (gaps & TRC_LACKS_OUTPUT) ? forward | TRC_LACKS_LOSS : 0);
    if (role == TRC_ROLE_LOSS)
        return self->from.is_own_input || !(gaps & TRC_LACKS_OUTPUT)
                   ? 0
                   : forward | (gaps & layers ? 0 : TRC_LACKS_OUTPUT);
    if (self->from.tensor == TRC_NO_ID)
        return forward;
    const bool is_pinned = self->from.is_own_input && !trc_has_trait(job, self->tensor, TRC_OF_WHOLE_MODEL);
    return gaps & (TRC_LACKS_WEIGHTS | (is_pinned ? 0 : layers));
}

static trc_status find_update(trc_job *job, trc_fault_context *self) {
    const trc_step_part *part = self->fault->part;
    const trc_mode mode = job->check->has_training_mode ? TRC_TRAIN : TRC_GLOBAL;
    trc_parts before;
    TRC_TRY(trc_parts_in(
        job, (trc_scope){TRC_NO_ID, part->worker, mode, 0, part->step.global - 1, 1, false, false}, &before));
    self->update = before.count > 0 ? before.items[0] : NULL;
    if (self->update == NULL ||
        (part->step.mode == self->update->step.mode &&
         trc_step_number(part->step, mode) != trc_step_number(self->update->step, mode) + 1))
        return TRC_OK;
    const uint32_t own = trc_meaning_of(job, self->tensor)->gradient;
    const uint32_t gradient =
        trc_is_recorded_at(job, own, self->update) ? own : trc_first_with_role(job, TRC_ROLE_GRADIENT_NORM);
    if (!trc_is_recorded_at(job, gradient, self->update))
        return TRC_OK;
    const trc_history *history = NULL;
    TRC_TRY(trc_need_history(job, trc_scope_at(self->update, gradient), &history));
    self->is_update_seen = history->series.row_count == 1 && (trc_flags_at(history, 0) & TRC_NON_FINITE) == 0;
    return TRC_OK;
}

trc_status trc_need_fault_context(trc_job *job, const trc_fault *fault, trc_fault_context *self) {
    *self = (trc_fault_context){.fault = fault,
                                .tensor = fault->tensors[fault->origin],
                                .origin = &fault->suspects[fault->origin],
                                .observes_passes = job->trial->traits->observes_passes,
                                .has_order = trc_is_order_recorded(job, fault->part),
                                .from = {.tensor = TRC_NO_ID, .figures = trc_figures_unknown()}};
    const trc_role role = self->origin->role;
    const trc_history *history = NULL;
    const trc_value *type = NULL;
    TRC_GATHER(trc_need_history(job, trc_scope_at(fault->part, self->tensor), &history));
    TRC_GATHER(trc_need_type(job, trc_scope_at(fault->part, self->tensor), &type));
    if (self->has_order)
        TRC_GATHER(find_source(job, fault, &self->from));
    if (trc_role_is_parameter(role) && self->observes_passes)
        TRC_GATHER(find_update(job, self));
    TRC_TRY(trc_job_wait(job));
    self->figures = trc_figures_at(history, 0);
    self->dtype = type->has_dtype ? type->dtype : TRC_FLOAT32;
    const bool came_from_nowhere = role == TRC_ROLE_INPUT && self->from.tensor == TRC_NO_ID;
    self->is_batch = came_from_nowhere && trc_has_trait(job, self->tensor, TRC_OF_WHOLE_MODEL);
    self->gaps = role == TRC_ROLE_DROPPED ? 0 : gaps_that_matter(job, self);
    self->is_only_first_recorded = trc_role_is_parameter(role)
                                       ? self->update != NULL && !self->is_update_seen
                                       : self->gaps != 0 || (came_from_nowhere && !self->is_batch);
    return TRC_OK;
}
