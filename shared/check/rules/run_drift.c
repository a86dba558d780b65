#include "check/analysis/comparison.h"
#include "check/engine/lost_steps.h"

/* Timings differ in every run. */
static bool suits(const trc_job *job, uint32_t tensor) {
    return !trc_has_trait(job, tensor, TRC_TIMING);
}

static void report(trc_job *job, const trc_parting *parting) {
    static const char *const names[TRC_STATISTICS] = {
        "count of elements",  "minimum", "maximum", "mean", "deviation", "L1 norm", "L2 norm", "count of NaN",
        "count of infinities"};
    const double found = parting->found.of[parting->statistic];
    const double expected = parting->expected.of[parting->statistic];
    const char *name = trc_name(job, parting->tensor);
    const trc_phrase when = trc_when(job, parting->part);
    trc_finding finding = TRC_FINDING(parting->tensor, parting->part, found, expected);
    finding.order = parting->order;
    if (parting->statistic == TRC_STAT_FLAGS) {
        finding.value = finding.threshold = TRC_UNSET;
        trc_fire(job, finding,
                 "%s parts from the baseline at %s: they do not hold the same non-finite values.", name,
                 when.text);
        return;
    }
    const bool is_scalar = parting->statistic == TRC_STAT_MEAN && parting->found.of[TRC_STAT_COUNT] == 1;
    trc_fire(job, finding, "%s parts from the baseline at %s: its %s is %s, against %s.", name, when.text,
             is_scalar ? "value" : names[parting->statistic], trc_shown_to(found, 7).text,
             trc_shown_to(expected, 7).text);
}

static const char *advice_for(trc_role role, bool is_at_start) {
    if (trc_role_is_parameter(role))
        return is_at_start ? "The runs start from different weights. Compare their seeds, initialisation and "
                             "checkpoints."
                           : "The step before was the same, as far as it was recorded. Compare the "
                             "optimizers and their settings.";
    if (role == TRC_ROLE_INPUT)
        return "The runs were given different data. Compare their samplers, shuffling and augmentation.";
    return role == TRC_ROLE_LEARNING_RATE ? "Compare the runs' learning rates and schedules." : NULL;
}

static void report_first_parting(trc_job *job, const trc_comparison *comparison) {
    const trc_parting *first = comparison->partings;
    for (const trc_parting *each = first; each < comparison->partings + comparison->count; each++)
        if (each->part < first->part || (each->part == first->part && each->order < first->order))
            first = each;
    report(job, first);
    if (comparison->count > 1)
        trc_detail(job, "After it, the runs differ in at least %s.",
                   trc_counted(comparison->count - 1, "more tensor").text);
    const bool is_at_start =
        first->part->step.global == job->trial->catalog.tensors.items[first->tensor].first_step;
    job->outcome.advice = advice_for(trc_role_of(job, first->tensor), is_at_start);
}

static trc_status examine(trc_job *job) {
    trc_comparison comparison;
    TRC_TRY(trc_need_comparison(job, &comparison));
    if (comparison.count > 0)
        report_first_parting(job, &comparison);
    /* A running job may yet record what it lacks, and a damaged trial may have had it. */
    const bool can_fall_short = !trc_is_running(job) && !trc_has_lost_steps(job->trial) &&
                                (job->outcome.is_evaluated || !comparison.is_last_stretch);
    if (can_fall_short)
        trc_shortfall_report(job, &comparison.shortfall);
    if (job->outcome.findings.count > 0) {
        job->outcome.wants_more = false;
        if (comparison.count == 0)
            job->outcome.advice =
                "See that the run finished, and was recorded as the baseline was. To compare "
                "only a part, choose the tensors, the mode, the worker or the steps.";
    } else if (job->outcome.is_evaluated && comparison.is_last_stretch && !job->outcome.met_damage) {
        trc_note(job, "The runs agree in all %s that both have%s%s.",
                 trc_counted((size_t)job->outcome.compared, "record").text,
                 comparison.last != NULL ? ", up to " : "",
                 comparison.last != NULL ? trc_when(job, comparison.last).text : "");
    }
    return TRC_OK;
}

const trc_rule trc_rule_run_drift = {
    .name = "RunDrift",
    .trouble = "differed from the baseline",
    .summary = "a tensor's statistics differ from the baseline's at the same step, or the run lacks a step, "
               "a tensor or a worker that the baseline has",
    .why = "A seeded run should repeat itself. The first difference shows what a change affected.",
    .condition = "Tensors are paired by name, mode and step. Counts must be equal. Other statistics may "
                 "differ by `atol` plus `rtol` times the baseline's value, or times the tensor's root mean "
                 "square if that is greater. Metrics that measure time are ignored.",
    .needs = "Give it a baseline.",
    .advice = "Look at what computes that tensor. If the change is intended, record the baseline again; if "
              "it is only rounding, raise rtol.",
    .is_fact = true,
    .occasion = TRC_GIVEN_A_BASELINE,
    .parameters = (const trc_parameter[]){TRC_TOLERANCES, {0}},
    .suits = suits,
    .needs_baseline = true,
    .examine = examine,
};
