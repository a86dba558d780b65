#include "checks/losses.h"

enum { LEAST_WINDOW = 8, FIRST_POINTS = 3, LEAP_POINTS = 3, LEAP_FACTOR = 3 };

/* Updates can throw the loss far up and leave a wrecked model, which settles at chance. If it had learnt
 * little by then, no median is much above the best. */
static void find_leap(trc_job *job, trc_curve loss, size_t window, double best) {
    const double first = loss.values[0];
    const trc_curve last = trc_curve_slice(loss, loss.count - window, window);
    const double end = trc_median(job, last);
    if (first <= 0 || end < 0.75 * first)
        return;
    const double threshold = fmax(LEAP_FACTOR * fmax(first, end), end + 6 * trc_spread(job, last));
    for (size_t at = 1, high = 0; at + window < loss.count; at++) {
        high = loss.values[at] > threshold ? high + 1 : 0;
        /* A shorter leap must be higher. */
        if (high != LEAP_POINTS && loss.values[at] <= LEAP_FACTOR * threshold)
            continue;
        const size_t since = at + 1 - high;
        if (since >= window && end <= best + 5 * trc_median_error(job, last))
            return; /* it recovered, which is LossSpike's to tell */
        const double height = trc_median(job, trc_curve_slice(loss, since, high));
        trc_fire(job, TRC_FINDING(job->scope.tensor, loss.parts[since], height, threshold),
                 "%s leaps to %s at %s, and ends at %s, little or no better than the %s it began at.",
                 trc_name(job, job->scope.tensor), trc_shown(height).text,
                 trc_when(job, loss.parts[since]).text, trc_shown(end).text, trc_shown(first).text);
        return;
    }
}

static trc_status examine(trc_job *job) {
    trc_curve loss;
    TRC_TRY(trc_need_curve(job, job->scope, trc_mean, &loss));
    const size_t wanted = trc_whole_number(job, "window");
    const size_t window = trc_has_ended(job) && loss.count / 4 < wanted ? loss.count / 4 : wanted;
    if ((window < LEAST_WINDOW && window < wanted) || loss.count <= 2 * window)
        return trc_abstain(job, "The loss was recorded at too few steps. Record it at every step.");
    /* A loss that is ruined by the first updates has no good window, but it has its start. */
    const double start = trc_median(job, trc_curve_slice(loss, 0, FIRST_POINTS));
    double best = fmin(start, loss.values[0] + 2 * trc_median_error(job, trc_curve_slice(loss, 0, window)));
    size_t since = 0;
    for (size_t at = 1; at + window <= loss.count; at += window / 8 + 1) {
        const trc_curve recent = trc_curve_slice(loss, at, window);
        const double median = trc_median(job, recent);
        /* Near zero, half of the best is nothing beside the ground that was gained. */
        const double threshold = best + fmax(trc_number(job, "ratio") * fabs(best), (start - best) / 4);
        const bool is_high = median > threshold && median - 3 * trc_median_error(job, recent) > best;
        since = !is_high ? 0 : since > 0 ? since : at;
        best = fmin(best, median);
        if (is_high && at >= since + window) {
            while (loss.values[since] <= threshold)
                since++;
            trc_fire(job, TRC_FINDING(job->scope.tensor, loss.parts[since], median, threshold),
                     "%s rises from %s to a median of %s, and stays there, from %s on.",
                     trc_name(job, job->scope.tensor), trc_shown(best).text, trc_shown(median).text,
                     trc_when(job, loss.parts[since]).text);
            return TRC_OK;
        }
    }
    find_leap(job, loss, window, best);
    return TRC_OK;
}

const trc_rule trc_rule_divergence = {
    .name = "Divergence",
    .summary = "the loss's median rises well above its best, and stays there for another window; or the loss "
               "leaps, and ends little or no better than it began",
    .needs = TRC_NEEDS_MAIN_LOSS,
    .advice = "Lower the learning rate, add a warm-up, or clip the gradients; and go back to a checkpoint "
              "from before that step.",
    .parameters =
        (const trc_parameter[]){
            {"window", TRC_POSITIVE_WHOLE_NUMBER, 128,
             "How many recorded points a median is of; at most a quarter of a run that has ended", NULL},
            {"ratio", TRC_NUMBER, 0.5, "By what share of its best it must rise", NULL},
            {0}},
    .suits = trc_is_watched_loss,
    .is_by_tensor = true,
    .examine = examine,
};
