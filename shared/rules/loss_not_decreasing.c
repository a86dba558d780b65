#include "checks/losses.h"

enum { LEAST_WINDOWS = 10 };

static bool suits(const trc_job *job, uint32_t tensor) {
    return trc_number(job, "use_losses_collection") != 0 && trc_is_main_loss(job, tensor);
}

static trc_status examine(trc_job *job) {
    const uint32_t tensor = job->scope.tensor;
    const size_t window = trc_whole_number(job, "num_steps");
    trc_curve loss;
    TRC_TRY(trc_need_curve(job, job->scope, trc_mean, &loss));
    if (loss.count / window < (trc_is_given(job, "num_steps") ? 2 : LEAST_WINDOWS))
        return trc_abstain(job,
                           "The loss has %s, which is too few to tell a trend from noise. Record it at every "
                           "step, or lower num_steps.",
                           trc_counted(loss.count, "point").text);
    const size_t quarter = loss.count / 4 > window ? loss.count / 4 : window;
    const trc_curve first = trc_curve_slice(loss, 0, window);
    const trc_curve last = trc_curve_slice(loss, loss.count - quarter, quarter);
    const double start = trc_median(job, first);
    const double end = trc_median(job, last);
    const double error = trc_median_error(job, last);
    const double noise = 2 * error * sqrt(1 + (double)quarter / (double)window);
    const double goal = start - fmax(trc_number(job, "diff_percent") / 100 * fabs(start), noise);
    const trc_part *part = last.parts[last.count - 1];
    if (end >= goal) {
        trc_fire(job, TRC_FINDING(tensor, part, end, goal),
                 "%s has not measurably fallen by %s: its median is %s at first, and %s over the last %s.",
                 trc_name(job, tensor), trc_when(job, part).text, trc_shown(start).text, trc_shown(end).text,
                 trc_counted(quarter, "point").text);
        return TRC_OK;
    }
    double best = end;
    for (size_t at = 0; at + quarter <= loss.count; at += quarter)
        best = fmin(best, trc_median(job, trc_curve_slice(loss, at, quarter)));
    const double limit =
        best +
        fmax(trc_number(job, "increase_threshold_percent") / 100 * fmax(fabs(best), start - best), 5 * error);
    if (end > limit)
        trc_fire(job, TRC_FINDING(tensor, part, end, limit),
                 "%s has risen again by %s: its median was %s at best, and is %s over the last %s.",
                 trc_name(job, tensor), trc_when(job, part).text, trc_shown(best).text, trc_shown(end).text,
                 trc_counted(quarter, "point").text);
    return TRC_OK;
}

const trc_rule trc_rule_loss_not_decreasing = {
    .name = "LossNotDecreasing",
    .summary =
        "the loss's median over the last quarter is not below its first, beyond noise; or it has risen again",
    .needs = TRC_NEEDS_MAIN_LOSS,
    .advice = "Try to overfit one batch. If that fails too, check the learning rate, that labels belong to "
              "their inputs, and that the optimizer steps.",
    .parameters =
        (const trc_parameter[]){
            {"use_losses_collection", TRC_FLAG, 1, "Take the main loss unless tensors are chosen", NULL},
            {"num_steps", TRC_POSITIVE_WHOLE_NUMBER, 10, "How many recorded points count as the start", NULL},
            {"diff_percent", TRC_NUMBER, 0.1, "The least fall, as a percentage", NULL},
            {"increase_threshold_percent", TRC_NUMBER, 5,
             "The greatest rise, as a percentage of its best or of its fall", NULL},
            {0}},
    .suits = suits,
    .is_by_tensor = true,
    .examine = examine,
};
