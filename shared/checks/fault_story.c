#include "checks/fault.h"

#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NAMED = 5 };

trc_phrase trc_non_finite_kinds(unsigned flags) {
    static const char *const kinds[] = {"",     "NaN",          "+inf",          "NaN and +inf",
                                        "-inf", "NaN and -inf", "+inf and -inf", "NaN, +inf and -inf"};
    trc_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%s", kinds[flags & TRC_NON_FINITE]);
    return phrase;
}

static trc_scope at_step(const trc_part *part, uint32_t tensor) {
    return (trc_scope){tensor, part->worker, part->step.mode, part->step.global, part->step.global, 0,
                       false,  false};
}

static bool is_at(const trc_job *job, uint32_t tensor, const trc_part *part) {
    return tensor != TRC_NO_ID && trc_catalog_sample(&job->trial->catalog, tensor, part).kinds != 0;
}

/* For "fc_output_1", "_output" and "_input_0", that is "fc_input_0". */
static uint32_t of_same_module(trc_job *job, uint32_t tensor, const char *own_suffix, const char *suffix) {
    const char *name = trc_name(job, tensor);
    const char *found = strstr(name, own_suffix);
    char *stem = found != NULL ? trc_job_allocate(job, (size_t)(found - name), 1) : NULL;
    return stem != NULL ? trc_named(job, memcpy(stem, name, (size_t)(found - name)), suffix) : TRC_NO_ID;
}

/* Tensors are numbered as they were first recorded, but for evidence, which comes late. */
static uint32_t forward_tensor_before(trc_job *job, uint32_t origin, const trc_part *part) {
    const bool is_input = trc_role_of(job, origin) == TRC_ROLE_INPUT;
    const uint32_t output = is_input ? of_same_module(job, origin, "_input_", "_output_0") : TRC_NO_ID;
    for (uint32_t tensor = output < origin ? output : origin; tensor-- > 0;) {
        const trc_role role = trc_role_of(job, tensor);
        if ((role == TRC_ROLE_ACTIVATION || (role == TRC_ROLE_INPUT && !is_input)) &&
            is_at(job, tensor, part))
            return tensor;
    }
    return TRC_NO_ID;
}

static void add_input(const trc_job *job, uint32_t tensor, const trc_part *part, trc_inputs *inputs) {
    if (inputs->count < TRC_MOST_INPUTS && is_at(job, tensor, part))
        inputs->tensors[inputs->count++] = tensor;
}

/* A recorder that knows the graph lists them in the collection "inputs_of/NAME". Otherwise they are named as
 * the module's: "fc_input_0", or "dense/inputs" in Keras. */
static trc_inputs own_inputs(trc_job *job, uint32_t origin, const trc_part *part) {
    const char *name = trc_name(job, origin);
    const char *suffix = strstr(name, "_output") != NULL ? "_output" : "/outputs";
    const char *end = strstr(name, suffix);
    trc_prose collection = {0};
    trc_prose prefix = {0};
    trc_prose_add(&collection, "inputs_of/%s", name);
    if (end != NULL)
        trc_prose_add(&prefix, "%.*s%s", (int)(end - name), name, suffix[0] == '_' ? "_input_" : "/inputs");
    trc_inputs inputs = {0};
    for (uint32_t tensor = 0; tensor < trc_tensor_count(job); tensor++)
        if (trc_is_in_collection(job, trc_prose_text(&collection), tensor) ||
            (end != NULL && trc_text_after(trc_name(job, tensor), trc_prose_text(&prefix)) != NULL))
            add_input(job, tensor, part, &inputs);
    job->outcome.lacks_memory |= collection.failed || prefix.failed;
    free(collection.bytes.items);
    free(prefix.bytes.items);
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

static trc_status find_source(trc_job *job, const trc_fault *fault, source *found) {
    const uint32_t origin = fault->tensors[fault->origin];
    const trc_role role = trc_role_of(job, origin);
    if (!trc_role_is_forward(role) && role != TRC_ROLE_LOSS)
        return TRC_OK;
    trc_inputs inputs = own_inputs(job, origin, fault->part);
    const bool are_own = inputs.count > 0;
    if (!are_own)
        add_input(job, forward_tensor_before(job, origin, fault->part), fault->part, &inputs);
    if (inputs.count == 0)
        return TRC_OK;
    const uint32_t tensor = inputs.tensors[0];
    const trc_history *history = NULL;
    TRC_TRY(trc_need_history(job, at_step(fault->part, tensor), &history));
    if (history->series.row_count == 1 && trc_order_at(history, 0) < fault->suspects[fault->origin].order)
        *found = (source){tensor, are_own, trc_figures_at(history, 0), inputs};
    return TRC_OK;
}

static void tell_of_source(trc_job *job, const source *from) {
    const double *of = from->figures.of;
    const char *relation = from->is_own_input ? "Its input" : "The tensor recorded before it";
    if ((unsigned)of[TRC_STAT_FLAGS] & TRC_NON_FINITE)
        trc_detail(job, "%s, %s, held %s, as it had done in sound steps.", relation,
                   trc_name(job, from->tensor), trc_non_finite_kinds((unsigned)of[TRC_STAT_FLAGS]).text);
    else if (isnan(of[TRC_STAT_MIN] + of[TRC_STAT_MAX]))
        trc_detail(job, "%s, %s, was finite.", relation, trc_name(job, from->tensor));
    else
        trc_detail(job, "%s, %s, was finite: from %s to %s%s%s.", relation, trc_name(job, from->tensor),
                   trc_shown(of[TRC_STAT_MIN]).text, trc_shown(of[TRC_STAT_MAX]).text,
                   of[TRC_STAT_ZEROS] > 0 ? ", with " : "",
                   of[TRC_STAT_ZEROS] > 0 ? trc_counted((size_t)of[TRC_STAT_ZEROS], "exact zero").text : "");
}

static const char *stage_of(trc_role role, const source *from) {
    if (trc_role_is_parameter(role))
        return ", before the forward pass";
    if (trc_role_is_backward(role))
        return ", in the backward pass";
    if (role == TRC_ROLE_INPUT && from->tensor == TRC_NO_ID)
        return ", in the batch itself";
    return role == TRC_ROLE_OTHER ? "" : ", in the forward pass";
}

static const char *advice_for(const trc_suspect *origin, const source *from, trc_dtype dtype) {
    if (trc_role_is_parameter(origin->role))
        return "An update or a load put it there. Lower the learning rate, check the optimizer's epsilon "
               "(1e-8 is 0 in "
               "float16), and check any checkpoint that was loaded.";
    if (trc_role_is_backward(origin->role))
        return "Look just after this layer for an operation whose derivative is infinite where its value is "
               "not: sqrt, "
               "norm, std or pow at 0, acos at 1, or the unused branch of a where. Add an epsilon inside it.";
    if (origin->role == TRC_ROLE_INPUT && from->tensor == TRC_NO_ID)
        return "The model is not at fault. Look in the data pipeline for missing values, or a division by a "
               "deviation of 0.";
    if (origin->role == TRC_ROLE_OTHER)
        return "If this is intended, leave the tensor out with exclude_regex.";
    if ((origin->flags & TRC_ROW_HAS_POSITIVE_INF) == 0 && from->figures.of[TRC_STAT_MIN] == 0)
        return "This looks like the logarithm of a zero, or a division by zero. Use a fused form, such as "
               "log_softmax or "
               "cross_entropy on the logits, or clamp the input.";
    if (dtype == TRC_FLOAT16 && (origin->flags & ~(unsigned)TRC_ROW_HAS_NAN))
        return "It has overflowed float16, whose largest number is 65504. Run this layer in float32 or "
               "bfloat16, or "
               "normalise what goes into it.";
    if (trc_magnitude(&from->figures) > 1e4)
        return "The numbers were already huge. Lower the learning rate, add a warm-up, or clip the "
               "gradients.";
    return "Look there for a division by zero, a logarithm or root of a number that is not positive, an exp "
           "of a large "
           "one, or a softmax over a row that is all masked.";
}

static trc_status tell_of_last_clean_step(trc_job *job, uint32_t tensor, const trc_part *part) {
    const bool has_mode = part->step.mode != TRC_GLOBAL;
    trc_parts before;
    TRC_TRY(trc_parts_in(
        job, (trc_scope){tensor, part->worker, part->step.mode, 0, part->step.global - 1, 1, false, false},
        &before));
    if (before.count == 0) {
        trc_detail(job, "It had not been recorded at any earlier%s%s step.", has_mode ? " " : "",
                   has_mode ? trc_mode_name(part->step.mode) : "");
        return TRC_OK;
    }
    const trc_history *history = NULL;
    TRC_TRY(trc_need_history(job, at_step(before.items[0], tensor), &history));
    if (trc_flags_at(history, 0) & TRC_NON_FINITE & ~(unsigned)TRC_ROW_HAS_NEGATIVE_INF) {
        trc_detail(job, "It was not finite at %s either, so the fault may have begun earlier.",
                   trc_when(job, before.items[0]).text);
        return TRC_OK;
    }
    const int64_t gap = trc_step_number(part->step, part->step.mode) -
                        trc_step_number(before.items[0]->step, part->step.mode) - 1;
    if (gap > 0)
        trc_detail(job,
                   "The last clean step is %s. It was not recorded for %s after that, in which the fault may "
                   "have begun.",
                   trc_when(job, before.items[0]).text, trc_counted((size_t)gap, "step").text);
    else
        trc_detail(job, "The last clean step is %s.", trc_when(job, before.items[0]).text);
    return TRC_OK;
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

static void tell_of_first_nan(trc_job *job, const trc_fault *fault) {
    size_t at = fault->origin;
    while (at < fault->count && (fault->suspects[at].flags & TRC_ROW_HAS_NAN) == 0)
        at++;
    if (at == fault->origin || at == fault->count)
        return;
    trc_finding finding = TRC_FINDING(fault->tensors[at], fault->part, TRC_UNSET, TRC_UNSET);
    finding.order = 1;
    trc_fire(job, finding, "From it came the first NaN, in %s.", trc_name(job, fault->tensors[at]));
}

static void announce(trc_job *job, const trc_fault *fault, const trc_figures *figures, const source *from) {
    const uint32_t tensor = fault->tensors[fault->origin];
    const double count = figures->of[TRC_STAT_NAN] + figures->of[TRC_STAT_INF];
    trc_phrase share = {""};
    if (count > 0 && figures->of[TRC_STAT_COUNT] > 1)
        snprintf(share.text, sizeof share.text, " (%.0f of its %.0f elements)", count,
                 figures->of[TRC_STAT_COUNT]);
    trc_finding finding = TRC_FINDING(tensor, fault->part, TRC_UNSET, TRC_UNSET);
    finding.order = 0;
    finding.inputs = from->inputs;
    trc_fire(job, finding, "%s is the first to hold %s%s, at %s%s.", trc_name(job, tensor),
             trc_non_finite_kinds(fault->suspects[fault->origin].flags).text, share.text,
             trc_when(job, fault->part).text,
             job->trial->catalog.is_of_log ? "" : stage_of(fault->suspects[fault->origin].role, from));
}

trc_status trc_tell_of_fault(trc_job *job, const trc_fault *fault) {
    const uint32_t tensor = fault->tensors[fault->origin];
    const trc_suspect *origin = &fault->suspects[fault->origin];
    const bool has_order = trc_is_order_recorded(job, fault->part);
    const trc_history *history = NULL;
    const trc_value *type = NULL;
    source from = no_source();
    TRC_GATHER(trc_need_history(job, at_step(fault->part, tensor), &history));
    TRC_GATHER(trc_need_type(job, at_step(fault->part, tensor), &type));
    if (has_order)
        TRC_GATHER(find_source(job, fault, &from));
    TRC_TRY(trc_job_wait(job));

    const trc_figures figures = trc_figures_at(history, 0);
    announce(job, fault, &figures, &from);
    if (from.tensor != TRC_NO_ID)
        tell_of_source(job, &from);
    if (origin->role == TRC_ROLE_INPUT && from.tensor != TRC_NO_ID)
        trc_detail(job, "So it arose between those two, in an operation that is not a module.");
    if (trc_role_is_backward(origin->role) && fault->origin == 0 && !job->trial->catalog.is_of_log)
        trc_detail(job, "All that was recorded of the forward pass was finite.");
    if (!has_order && fault->count > 1)
        tell_of_some(job, fault, 0, fault->count,
                     "The order of execution was not recorded, so the origin may be any of these");
    else
        tell_of_some(job, fault, 0, fault->origin, "Non-finite before it, but taken to be so by design");
    TRC_TRY(tell_of_last_clean_step(job, tensor, fault->part));
    TRC_TRY(trc_tell_of_growth(job, fault->part));
    if (fault->later_tensors > 0)
        trc_detail(job, "%s turned non-finite afterwards.",
                   trc_counted(fault->later_tensors, "more tensor").text);
    if (trc_is_in_collection(job, "evidence", tensor))
        trc_detail(job, "Its value and its inputs' are stored, in the collection \"evidence\".");
    job->outcome.advice =
        job->trial->catalog.is_of_log
            ? "A log shows when, but not where. Run it again under trialscope.watch, which names the layer."
            : advice_for(origin, &from, type->has_dtype ? type->dtype : TRC_FLOAT32);
    if (has_order)
        tell_of_first_nan(job, fault);
    return TRC_OK;
}
