/* Tells of a fault. Each sentence states only what was recorded, and says so where that is not all. */
#include "check/non_finite/fault.h"

#include "check/non_finite/step_record.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NAMED = 5 };

trc_phrase trc_non_finite_kinds(unsigned flags) {
    static const char *const kinds[] = {"",     "NaN",          "+inf",          "NaN and +inf",
                                        "-inf", "NaN and -inf", "+inf and -inf", "NaN, +inf and -inf"};
    trc_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%s",
             flags & TRC_ROW_HAS_NAN_OR_INF ? "an infinity or NaN" : kinds[flags & TRC_NON_FINITE]);
    return phrase;
}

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

typedef struct {
    uint32_t tensor; /* the first of the inputs, or TRC_NO_ID */
    bool is_own_input;
    trc_figures figures;
    trc_inputs inputs;
} source;

static source no_source(void) {
    return (source){.tensor = TRC_NO_ID, .figures = trc_figures_unknown()};
}

/* A model that is called twice in a step, as on two views, does not make its own second input. */
static bool follows_earlier_call(const trc_job *job, uint32_t input, uint32_t before) {
    return before != TRC_NO_ID && trc_role_of(job, input) == TRC_ROLE_INPUT &&
           trc_has_trait(job, input, TRC_OF_WHOLE_MODEL) &&
           strcmp(trc_meaning_of(job, input)->said.module, trc_meaning_of(job, before)->said.module) == 0;
}

static trc_status find_source(trc_job *job, const trc_fault *fault, source *found) {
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
        *found = (source){tensor, are_own, trc_figures_at(history, 0), inputs};
    return TRC_OK;
}

/* What is known of the gravest fault. */
typedef struct {
    const trc_fault *fault;
    uint32_t tensor; /* the origin */
    const trc_suspect *origin;
    bool observes_passes, has_order;
    source from;
    trc_dtype dtype;
    unsigned gaps;               /* what was not recorded at its step, and could have gone wrong before it */
    const trc_step_part *update; /* for a weight: the training step before, if there is one */
    bool is_update_seen; /* that step is the very last, and its gradients are known to have been finite */
} story;

static bool is_batch(const trc_job *job, const story *self) {
    return self->origin->role == TRC_ROLE_INPUT && self->from.tensor == TRC_NO_ID &&
           trc_has_trait(job, self->tensor, TRC_OF_WHOLE_MODEL);
}

static unsigned gaps_that_matter(trc_job *job, const story *self) {
    const trc_role role = self->origin->role;
    if (!self->observes_passes || trc_role_is_parameter(role) || role == TRC_ROLE_OTHER ||
        is_batch(job, self))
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

static trc_status find_update(trc_job *job, story *self) {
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

/* Whether something that was not recorded may have gone wrong before the origin. */
static bool is_only_first_recorded(const trc_job *job, const story *self) {
    if (trc_role_is_parameter(self->origin->role))
        return self->observes_passes && self->update != NULL && !self->is_update_seen;
    return self->gaps != 0 ||
           (self->origin->role == TRC_ROLE_INPUT && self->from.tensor == TRC_NO_ID && !is_batch(job, self));
}

static void tell_of_source(trc_job *job, const source *from) {
    const double *of = from->figures.of;
    const char *relation = from->is_own_input ? "Its input" : "The tensor recorded before it";
    if ((unsigned)of[TRC_STAT_FLAGS] & TRC_NON_FINITE)
        trc_detail(job, "%s, %s, held %s, which is taken to be by design.", relation,
                   trc_name(job, from->tensor), trc_non_finite_kinds((unsigned)of[TRC_STAT_FLAGS]).text);
    else if (isnan(of[TRC_STAT_MIN] + of[TRC_STAT_MAX]))
        trc_detail(job, "%s, %s, was finite.", relation, trc_name(job, from->tensor));
    else
        trc_detail(job, "%s, %s, was finite: from %s to %s%s%s.", relation, trc_name(job, from->tensor),
                   trc_shown(of[TRC_STAT_MIN]).text, trc_shown(of[TRC_STAT_MAX]).text,
                   of[TRC_STAT_ZEROS] > 0 ? ", with " : "",
                   of[TRC_STAT_ZEROS] > 0 ? trc_counted((size_t)of[TRC_STAT_ZEROS], "exact zero").text : "");
}

static const char *stage_of(const trc_job *job, const story *self) {
    const trc_role role = self->origin->role;
    if (!self->observes_passes || role == TRC_ROLE_OTHER || role == TRC_ROLE_DROPPED)
        return "";
    if (trc_role_is_parameter(role)) /* a recorder that keeps no order may take them after the update */
        return self->has_order ? ", before the forward pass" : "";
    if (trc_role_is_backward(role))
        return self->gaps & TRC_LACKS_LOSS ? "" : ", in the backward pass";
    if (is_batch(job, self))
        return ", in the batch itself";
    return is_only_first_recorded(job, self) ? "" : ", in the forward pass";
}

#define RECORD_MORE                                                                                          \
    "Run it again with every tensor recorded at every step, as trialscope.watch does by default, to see "    \
    "where it began."

static const char *advice_on_weight(const story *self) {
    if (self->update == NULL)
        return "It was so at the first step that was recorded. Check the initialisation, and any checkpoint "
               "that was loaded.";
    if (!self->is_update_seen)
        return RECORD_MORE;
    return "Its gradient was finite at the step before, so an update or a load put it there. Lower the "
           "learning rate, "
           "check the optimizer's epsilon (1e-8 is 0 in float16), and check any checkpoint that was loaded.";
}

static const char *advice_on_operation(const story *self) {
    const unsigned flags = self->origin->flags;
    if ((flags & TRC_ROW_HAS_POSITIVE_INF) == 0 && self->from.figures.of[TRC_STAT_MIN] == 0)
        return "This looks like the logarithm of a zero, or a division by zero. Use a fused form, such as "
               "log_softmax or cross_entropy on the logits, or clamp the input.";
    if (self->dtype == TRC_FLOAT16 && (flags & ~(unsigned)TRC_ROW_HAS_NAN))
        return "This looks like an overflow of float16, whose largest number is 65504. Run this layer in "
               "float32 or "
               "bfloat16, or normalise what goes into it.";
    if (trc_magnitude(&self->from.figures) > 1e4)
        return "The numbers were already huge. Lower the learning rate, add a warm-up, or clip the "
               "gradients.";
    if (self->origin->role == TRC_ROLE_LOSS)
        return "Check the labels for NaN. Then look in the loss for a division by zero, a mean over no "
               "elements, or a "
               "logarithm or root of a number that is not positive.";
    return "Look there for a division by zero, a logarithm or root of a number that is not positive, an exp "
           "of a large one, or a softmax over a row that is all masked.";
}

static const char *advice_for(const trc_job *job, const story *self) {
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
    if (is_batch(job, self))
        return "It was there before the model was called. Look in the data pipeline for missing values, or a "
               "division by a "
               "deviation of 0.";
    if (is_only_first_recorded(job, self))
        return RECORD_MORE;
    if (trc_role_is_backward(role))
        return "Look just after this layer for an operation whose derivative is infinite where its value is "
               "not: sqrt, norm, std or pow at 0, acos at 1, or the unused branch of a where. Add an epsilon "
               "inside it.";
    return advice_on_operation(self);
}

static void tell_of_gaps(trc_job *job, const story *self) {
    if (self->gaps != 0)
        trc_detail(job, "It may have begun in what was not recorded at that step: %s.",
                   trc_gaps_in_words(self->gaps).text);
    else if (is_only_first_recorded(job, self) && self->origin->role == TRC_ROLE_INPUT)
        trc_detail(job, "It came into that module from the batch, or from a layer that was not recorded.");
    else if (is_only_first_recorded(job, self))
        trc_detail(job, "Its gradient was not seen to be finite at the step just before, so it may have "
                        "begun in an earlier pass.");
}

static trc_status tell_of_last_clean_step(trc_job *job, const story *self,
                                          const trc_step_part *previous_event) {
    const trc_step_part *part = self->fault->part;
    const bool has_mode = part->step.mode != TRC_GLOBAL;
    trc_parts before;
    TRC_TRY(trc_parts_in(
        job,
        (trc_scope){self->tensor, part->worker, part->step.mode, 0, part->step.global - 1, 1, false, false},
        &before));
    if (before.count == 0) {
        trc_detail(job, "It had not been recorded at any earlier%s%s step.", has_mode ? " " : "",
                   has_mode ? trc_mode_name(part->step.mode) : "");
        return TRC_OK;
    }
    const trc_step_part *last = before.items[0];
    const trc_history *history = NULL;
    TRC_TRY(trc_need_history(job, trc_scope_at(last, self->tensor), &history));
    if (trc_flags_at(history, 0) & TRC_NON_FINITE & ~(unsigned)TRC_ROW_HAS_NEGATIVE_INF) {
        trc_detail(job, "It was not finite at %s either, %s.", trc_when(job, last).text,
                   last == previous_event ? "in a separate event" : "so the fault may have begun earlier");
        return TRC_OK;
    }
    /* A step is not clean for the sake of one finite tensor. */
    const bool is_clean =
        last != previous_event && (!self->observes_passes || !(trc_gaps_at(job, last) & self->gaps));
    const char *opening = is_clean ? "The last clean step is" : "It was last finite at";
    const int64_t gap =
        trc_step_number(part->step, part->step.mode) - trc_step_number(last->step, part->step.mode) - 1;
    if (gap > 0)
        trc_detail(job, "%s %s. It was not recorded for %s after that, in which the fault may have begun.",
                   opening, trc_when(job, last).text, trc_counted((size_t)gap, "step").text);
    else
        trc_detail(job, "%s %s.", opening, trc_when(job, last).text);
    return TRC_OK;
}

static void tell_of_aftermath(trc_job *job, const trc_fault *fault) {
    if (fault->aftermath == TRC_FATAL)
        return;
    const char *indicator = trc_name(job, fault->indicator);
    if (fault->step_count > 1)
        trc_detail(job, "%s was not finite for %s, up to %s%s.", indicator,
                   trc_counted(fault->step_count, "recorded step").text, trc_when(job, fault->last).text,
                   fault->spoiled_weights ? ", and it had reached the weights" : "");
    const trc_phrase when = fault->proof != NULL ? trc_when(job, fault->proof) : (trc_phrase){""};
    const char *opening =
        trc_has_recovered(fault) ? "The run recovered:" : "It was not seen finite again, but";
    switch (fault->aftermath) {
    case TRC_FINITE_AGAIN:
        trc_detail(job, "%s %s was finite again at %s.", opening, indicator, when.text);
        break;
    case TRC_FINITE_GRADIENTS:
        trc_detail(job, "%s the gradients of %s were finite.", opening, when.text);
        break;
    case TRC_FINITE_WEIGHTS:
        trc_detail(job, "%s the weights were finite at %s.", opening, when.text);
        break;
    case TRC_FINITE_TRAINING:
        trc_detail(job, "%s training went on, and %s was sound.", opening, when.text);
        break;
    case TRC_FINITE_LOSS:
        trc_detail(job, "%s training went on, and its loss was finite at %s.", opening, when.text);
        break;
    case TRC_BATCH_DROPPED:
        trc_detail(job, "%s that batch was left out of the update.", opening);
        break;
    default:
        trc_detail(job, "Nothing that was recorded shows whether the run recovered.");
    }
}

static void tell_of_some(trc_job *job, const trc_fault *fault, size_t first, size_t end,
                         const char *introduction) {
    trc_prose names = {0};
    for (size_t at = first; at < end && at < first + MOST_NAMED; at++)
        trc_prose_add(&names, "%s%s", at > first ? ", " : "", trc_name(job, fault->tensors[at]));
    if (end > first + MOST_NAMED)
        trc_prose_add(&names, " and %zu more", end - first - MOST_NAMED);
    if (end > first)
        trc_detail(job, "%s: %s.", introduction, trc_prose_text(&names));
    job->outcome.lacks_memory |= names.failed;
    free(names.bytes.items);
}

static trc_finding finding_at(const trc_fault *fault, size_t suspect, size_t event) {
    trc_finding finding = TRC_FINDING(fault->tensors[suspect], fault->part, TRC_UNSET, TRC_UNSET);
    finding.order = suspect;
    finding.event = event;
    finding.has_recovered = trc_has_recovered(fault);
    return finding;
}

static void tell_of_first_nan(trc_job *job, const trc_fault *fault) {
    size_t at = fault->origin;
    while (at < fault->count && (fault->suspects[at].flags & TRC_ROW_HAS_NAN) == 0)
        at++;
    if (at != fault->origin && at != fault->count)
        trc_fire(job, finding_at(fault, at, 1), "The first NaN came after it, in %s.",
                 trc_name(job, fault->tensors[at]));
}

static void tell_of_evidence(trc_job *job, const story *self) {
    if (trc_is_in_collection(job, "evidence", self->tensor) &&
        trc_catalog_sample(&job->trial->catalog, self->tensor, self->fault->part).has_stored_value)
        trc_detail(job, "Its value is stored, with the others in the collection \"evidence\".");
}

static void announce(trc_job *job, const story *self, const trc_figures *figures) {
    const double count = figures->of[TRC_STAT_NAN] + figures->of[TRC_STAT_INF];
    trc_phrase share = {""};
    if (count > 0 && figures->of[TRC_STAT_COUNT] > 1)
        snprintf(share.text, sizeof share.text, " (%.0f of its %.0f elements)", count,
                 figures->of[TRC_STAT_COUNT]);
    trc_finding finding = finding_at(self->fault, self->fault->origin, 1);
    finding.inputs = self->from.inputs;
    trc_fire(job, finding, "%s is the first %sto hold %s%s, at %s%s.", trc_name(job, self->tensor),
             is_only_first_recorded(job, self) ? "recorded tensor " : "",
             trc_non_finite_kinds(self->origin->flags).text, share.text,
             trc_when(job, self->fault->part).text, stage_of(job, self));
}

static void tell_of_origin(trc_job *job, const story *self) {
    const trc_fault *fault = self->fault;
    const trc_role role = self->origin->role;
    if (self->from.tensor != TRC_NO_ID)
        tell_of_source(job, &self->from);
    if (role == TRC_ROLE_INPUT && self->from.tensor != TRC_NO_ID && self->gaps == 0)
        trc_detail(
            job,
            "So it arose in something that was not recorded, such as an operation that is not a module.");
    if (trc_role_is_backward(role) && fault->origin == 0 && self->observes_passes &&
        !(self->gaps & TRC_LACKS_LOSS))
        trc_detail(job, "All that was recorded of the forward pass was finite.");
    tell_of_gaps(job, self);
    if (!self->has_order && fault->count > 1)
        tell_of_some(job, fault, 0, fault->count,
                     "The order of execution was not recorded, so the origin may be any of these");
    else
        tell_of_some(job, fault, 0, fault->origin, "Non-finite before it, but taken to be so by design");
}

trc_status trc_tell_of_fault(trc_job *job, const trc_fault *fault, const trc_step_part *previous) {
    story self = {.fault = fault,
                  .tensor = fault->tensors[fault->origin],
                  .origin = &fault->suspects[fault->origin],
                  .observes_passes = job->trial->traits->observes_passes,
                  .has_order = trc_is_order_recorded(job, fault->part),
                  .from = no_source()};
    const trc_history *history = NULL;
    const trc_value *type = NULL;
    TRC_GATHER(trc_need_history(job, trc_scope_at(fault->part, self.tensor), &history));
    TRC_GATHER(trc_need_type(job, trc_scope_at(fault->part, self.tensor), &type));
    if (self.has_order)
        TRC_GATHER(find_source(job, fault, &self.from));
    if (trc_role_is_parameter(self.origin->role) && self.observes_passes)
        TRC_GATHER(find_update(job, &self));
    TRC_TRY(trc_job_wait(job));
    self.dtype = type->has_dtype ? type->dtype : TRC_FLOAT32;
    self.gaps = self.origin->role == TRC_ROLE_DROPPED ? 0 : gaps_that_matter(job, &self);

    const trc_figures figures = trc_figures_at(history, 0);
    announce(job, &self, &figures);
    tell_of_origin(job, &self);
    tell_of_aftermath(job, fault);
    if (self.origin->role != TRC_ROLE_DROPPED) {
        TRC_TRY(tell_of_last_clean_step(job, &self, previous));
        TRC_TRY(trc_tell_of_growth(job, fault->part));
    }
    if (fault->later_tensors > 0)
        trc_detail(job, "%s turned non-finite afterwards.",
                   trc_counted(fault->later_tensors, "more tensor").text);
    tell_of_evidence(job, &self);
    job->outcome.advice = advice_for(job, &self);
    if (self.has_order)
        tell_of_first_nan(job, fault);
    return TRC_OK;
}

void trc_tell_of_lesser_fault(trc_job *job, const trc_fault *fault, size_t event) {
    trc_fire(job, finding_at(fault, fault->origin, event), "In a separate event%s, %s held %s at %s.",
             trc_has_recovered(fault) ? " from which the run recovered" : "",
             trc_name(job, fault->tensors[fault->origin]),
             trc_non_finite_kinds(fault->suspects[fault->origin].flags).text,
             trc_when(job, fault->part).text);
    tell_of_aftermath(job, fault);
}
