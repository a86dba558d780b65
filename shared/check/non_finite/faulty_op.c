/* Finds the first op of a trace that gave an infinity or NaN, and tells of it. */
#include "check/non_finite/fault.h"

#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>

/* How far an op's record can trail those of the ops that took its output. */
enum { MOST_OVERTAKERS = 1000 };

static trc_figures figures_of(const trc_job *job, trc_op_output output) {
    const trc_point_track *track = trc_catalog_point_track(&job->trial->catalog, output.tensor, TRC_GLOBAL);
    return trc_point_figures(trc_point_track_find(track, output.step, 0));
}

static unsigned flags_of(const trc_job *job, trc_op_output output) {
    return (unsigned)figures_of(job, output).of[TRC_STAT_FLAGS];
}

static trc_phrase kinds_in(const trc_job *job, trc_op_output output) {
    return trc_non_finite_kinds(flags_of(job, output));
}

/* Finding it */

static bool counts(const trc_job *job, trc_scope scope, const trc_faulty_op *fault, unsigned flags) {
    return fault->output.step >= scope.first_step && fault->output.step <= scope.last_step &&
           (flags_of(job, fault->output) & flags) != 0 && trc_is_selected(job, fault->output.tensor);
}

/* A graph's ops are recorded by other ops, on several threads, so an input's record can come late. */
static const trc_faulty_op *find_first(const trc_job *job, trc_scope scope, unsigned flags) {
    const trc_faulty_op *faults = job->trial->ops.faults.items;
    const size_t count = job->trial->ops.faults.count;
    size_t start = 0;
    while (start < count && !counts(job, scope, &faults[start], flags))
        start++;
    size_t first = start;
    for (size_t hops = 0, at = start + 1;
         at < count && at < start + MOST_OVERTAKERS && hops < MOST_OVERTAKERS; at++) {
        if (trc_faulty_op_takes(&faults[first], faults[at].output) &&
            counts(job, scope, &faults[at], flags)) {
            first = at;
            at = start;
            hops++;
        }
    }
    return first < count ? &faults[first] : NULL;
}

/* Telling of it */

static void tell_of_input(trc_job *job, trc_op_output input) {
    const trc_figures figures = figures_of(job, input);
    const double *of = figures.of;
    const char *name = trc_name(job, input.tensor);
    if (of[TRC_STAT_FLAGS] != 0) {
        trc_detail(job, "Its input %s held %s.", name, kinds_in(job, input).text);
        return;
    }
    trc_prose told = {0};
    if (!isnan(of[TRC_STAT_MIN]))
        trc_prose_add(&told, ", from %s to %s", trc_shown(of[TRC_STAT_MIN]).text,
                      trc_shown(of[TRC_STAT_MAX]).text);
    if (of[TRC_STAT_ZEROS] > 0)
        trc_prose_add(&told, ", with %s",
                      trc_counted((size_t)fmin(of[TRC_STAT_ZEROS], INT32_MAX), "exact zero").text);
    if (input.negatives > 0)
        trc_prose_add(&told, "%s %s", of[TRC_STAT_ZEROS] > 0 ? " and" : ", with",
                      trc_counted((size_t)fmin(input.negatives, INT32_MAX), "negative number").text);
    trc_detail(job, "Its input %s %s%s.", name, isnan(of[TRC_STAT_NAN]) ? "is not of floats" : "was finite",
               trc_prose_text(&told));
    job->outcome.lacks_memory |= told.failed;
    free(told.bytes.items);
}

static void tell_of(trc_job *job, const trc_faulty_op *fault, size_t order) {
    const trc_catalog *catalog = &job->trial->catalog;
    const trc_op_output output = fault->output;
    const trc_step_part *part = &catalog->parts.items[trc_catalog_seek_step(catalog, output.step)];
    const trc_description *said = &trc_meaning_of(job, output.tensor)->said;
    const trc_figures figures = figures_of(job, output);
    const double count = figures.of[TRC_STAT_NAN] + figures.of[TRC_STAT_INF];
    trc_phrase share = {""};
    if (count > 0 && figures.of[TRC_STAT_COUNT] > 1)
        snprintf(share.text, sizeof share.text, " (%.0f of its %.0f elements)", count,
                 figures.of[TRC_STAT_COUNT]);
    trc_finding finding = TRC_FINDING(output.tensor, part, TRC_UNSET, TRC_UNSET);
    finding.order = order;
    for (size_t i = 0; i < fault->input_count && i < TRC_MOST_INPUTS; i++)
        finding.inputs.tensors[finding.inputs.count++] = fault->inputs[i].tensor;
    trc_fire(job, finding, "%s is the first op to give %s%s, at %s. The op is %s%s%s",
             trc_name(job, output.tensor), order == 0 ? kinds_in(job, output).text : "NaN", share.text,
             trc_when(job, part).text, said->op, said->source[0] != '\0' ? ", made at " : ".", said->source);
    for (size_t i = 0; i < fault->input_count; i++)
        tell_of_input(job, fault->inputs[i]);
    if (fault->input_count == 0)
        trc_detail(job, "The %s has none of its inputs: they may be constants, data or integers.",
                   job->trial->traits->noun);
}

static const char *advice_for(const char *type) {
    if (trc_text_after(type, "Log") != NULL)
        return "This is the logarithm of a number that is not positive. Use a fused form, such as "
               "softmax_cross_entropy_with_logits, or clamp the input.";
    if (trc_text_has(type, "div") || trc_text_has(type, "reciprocal") || trc_text_has(type, "sqrt"))
        return "Look for a zero in the divisor, or under a root a zero or a negative number. Add an epsilon.";
    if (trc_text_after(type, "Const") != NULL || trc_text_after(type, "Fill") != NULL)
        return "If this is a mask, leave it and the ops that carry it out with exclude_regex.";
    return "If its inputs were finite, it overflowed or went outside its domain. Lower the learning rate, or "
           "clamp them.";
}

trc_status trc_tell_of_faulty_op(trc_job *job, trc_scope scope) {
    const trc_op_trace *trace = &job->trial->ops;
    if (trace->lacks_health != NULL)
        return trc_abstain(job, "%s", trace->lacks_health);
    const trc_faulty_op *first = find_first(job, scope, TRC_NON_FINITE);
    if (first == NULL) {
        if (trace->may_lack_start != NULL)
            trc_note(job, "%s", trace->may_lack_start);
        return TRC_OK;
    }
    tell_of(job, first, 0);
    if (trace->may_lack_start != NULL)
        trc_detail(job, "%s", trace->may_lack_start);
    job->outcome.advice = advice_for(trc_meaning_of(job, first->output.tensor)->said.op);
    job->check->last_sound_step = first->output.step - 1;
    const trc_faulty_op *first_nan = find_first(job, scope, TRC_ROW_HAS_NAN);
    if (first_nan != NULL && (flags_of(job, first->output) & (TRC_ROW_HAS_NAN | TRC_ROW_HAS_NAN_OR_INF)) == 0)
        tell_of(job, first_nan, 1);
    return TRC_OK;
}
