#include "check/analysis/curve.h"

/* A scaler halves from 65,536, so by then it has found a scale or is under 1. */
enum { MOST_STEPS_TO_FIND_A_SCALE = 17, LEAST_SKIPS = 4 };

static bool suits(const trc_job *job, uint32_t tensor) {
    return trc_role_of(job, tensor) == TRC_ROLE_LOSS_SCALE;
}

/* Where skips were not recorded, each fall of the scale stands for one. */
static trc_status need_skips(trc_job *job, trc_curve scales, trc_curve *skips) {
    trc_scope scope = job->scope;
    scope.tensor = trc_first_with_role(job, TRC_ROLE_SKIPPED);
    if (scope.tensor != TRC_NO_ID)
        return trc_need_curve(job, scope, trc_mean, skips);
    TRC_TRY(trc_curve_new(job, scales.count, skips));
    for (size_t at = 0; at + 1 < scales.count; at++)
        trc_curve_add(skips, scales.parts[at], scales.values[at + 1] < scales.values[at]);
    return TRC_OK;
}

static trc_curve after_warm_up(trc_curve curve, double steps) {
    const double first = curve.count > 0 ? (double)curve.parts[0]->step.in_mode + steps : 0;
    size_t at = 0;
    TRC_SEEK(at, curve.count, (double)curve.parts[at]->step.in_mode < first);
    return trc_curve_slice(curve, at, curve.count);
}

static void examine_skips(trc_job *job, trc_curve skips) {
    const size_t window = trc_whole_number(job, "window");
    const double threshold = trc_number(job, "skipped_percent");
    /* Over fewer points than a window, a few chance skips are a large share. */
    const bool is_short = skips.count < window && !trc_is_running(job) && !trc_is_given(job, "window");
    size_t total = 0;
    for (size_t at = 0, recent = 0; at < skips.count; at++) {
        total += skips.values[at] > 0;
        recent += (size_t)(skips.values[at] > 0) - (size_t)(at >= window && skips.values[at - window] > 0);
        const bool is_many = is_short && recent >= LEAST_SKIPS && 4 * recent > skips.count;
        const double percent = 100 * (double)recent / (double)(is_many ? skips.count : window);
        if (percent > threshold) {
            trc_fire(job, TRC_FINDING(job->scope.tensor, skips.parts[at], percent, threshold),
                     "The loss scaler has skipped %zu of the last %s at %s.", recent,
                     trc_counted(at < window ? at + 1 : window, "recorded step").text,
                     trc_when(job, skips.parts[at]).text);
            return;
        }
    }
    if (total > 0)
        trc_note(job, "The loss scaler skipped %s after its first ones, as it does to find its scale.",
                 trc_counted(total, "step").text);
}

static trc_status examine(trc_job *job) {
    trc_curve scales;
    trc_curve skips;
    TRC_TRY(trc_need_curve(job, job->scope, trc_mean, &scales));
    TRC_TRY(need_skips(job, scales, &skips));
    const double wanted = trc_number(job, "warmup_steps");
    const bool may_fit = scales.count > 0 && !trc_is_running(job) && !trc_is_given(job, "warmup_steps");
    const double warm_up = may_fit ? fmin(wanted, floor((double)trc_steps_spanned(scales) / 2)) : wanted;
    scales = after_warm_up(scales, warm_up);
    if (scales.count == 0)
        return trc_abstain(job,
                           "The run ends within warmup_steps, while a scaler is still finding its scale.");
    const double least = trc_number(job, "min_scale");
    for (size_t at = 0; at < scales.count; at++) {
        if (scales.values[at] < least) {
            trc_fire(job, TRC_FINDING(job->scope.tensor, scales.parts[at], scales.values[at], least),
                     "The loss scale is down to %s at %s, under %s.", trc_shown(scales.values[at]).text,
                     trc_when(job, scales.parts[at]).text, trc_shown(least).text);
            return TRC_OK;
        }
    }
    examine_skips(job, after_warm_up(skips, may_fit ? fmax(warm_up, MOST_STEPS_TO_FIND_A_SCALE) : warm_up));
    return TRC_OK;
}

const trc_rule trc_rule_loss_scale_collapse = {
    .name = "LossScaleCollapse",
    .trouble = "had a collapsed loss scale",
    .summary = "the loss scale falls under 1, or the scaler keeps skipping steps",
    .why = "The scaler skips every update whose gradients are not finite, so the model can stop learning "
           "with no error.",
    .condition = "After `warmup_steps`, the scale is under `min_scale`, or more than `skipped_percent` of "
                 "the last `window` steps were skipped. In a run shorter than the window, skipping over a "
                 "quarter of the steps also counts.",
    .needs = "It is for runs with a loss scaler, whose scale watch records by itself.",
    .advice =
        "If FirstNonFinite names an op, mend that, since no scale helps. If it names none, the gradients may "
        "be too large for float16: lower the learning rate, or use bfloat16.",
    .parameters =
        (const trc_parameter[]){
            {"warmup_steps", TRC_WHOLE_NUMBER, 50,
             "How many of the first steps to ignore; by default, at most half of the run", NULL},
            {"min_scale", TRC_NUMBER, 1, "The least scale", NULL},
            {"window", TRC_POSITIVE_WHOLE_NUMBER, 200, "Among how many recorded steps to count skips", NULL},
            {"skipped_percent", TRC_NUMBER, 5, "The greatest percentage of skipped steps", NULL},
            {0}},
    .suits = suits,
    .is_by_tensor = true,
    .examine = examine,
};
