#include "check/analysis/annealing.h"
#include "check/analysis/losses.h"
#include "check/analysis/tiny_batches.h"

#include <stdio.h>

enum {
    LEAST_WINDOW = 8,
    FIRST_POINTS = 3,
    LEAP_POINTS = 3,
    LEAP_FACTOR = 3,
    POOLED_POINTS = 8,
    FEW_POINTS = 16,
    FEW_UPDATES = 32,
    LEAST_POINTS_OF_AN_OPEN_RUN = 30,
    MANY_POINTS = 128,
    EXPLOSION_FACTOR = 10,
    RUIN_FACTOR = 100,
    RUNAWAY_FACTOR = 1000
};

/* Near zero, half of the best is nothing beside the ground that was gained. But a vast start excuses
 * no rise to many times the best. */
static double threshold_above(double best, double start, double ratio) {
    return best + fmax(ratio * fabs(best), fmin((start - best) / 4, RUIN_FACTOR * fmax(fabs(best), 1)));
}

static bool tell_of_rise(trc_job *job, const char *name, const trc_step_part *since, double best,
                         double median, double threshold) {
    trc_fire(job, TRC_FINDING(job->scope.tensor, since, median, threshold),
             "%s rises from %s to a median of %s, and stays there, from %s on.", name, trc_shown(best).text,
             trc_shown(median).text, trc_when(job, since).text);
    return true;
}

/* Too few to tell a wrecked model from one that has yet to learn. */
static bool has_few_updates(const trc_job *job, trc_curve loss) {
    return job->trial->traits->has_common_steps && trc_first_with_role(job, TRC_ROLE_GRADIENT) != TRC_NO_ID &&
           trc_steps_spanned(loss) < FEW_UPDATES;
}

/* Updates can throw the loss far up and leave a wrecked model, which settles at chance. If it had learnt
 * little by then, no median is much above the best. */
static bool find_leap(trc_job *job, const char *name, trc_curve loss, size_t window, double best) {
    const double first = loss.values[0];
    const trc_curve last = trc_curve_slice(loss, loss.count - window, window);
    const double end = trc_median(job, last);
    if (first <= 0 || end < 0.75 * first || (end < LEAP_FACTOR * first && has_few_updates(job, loss)))
        return false;
    const double threshold = fmax(LEAP_FACTOR * fmax(first, end), end + 6 * trc_spread(job, last));
    for (size_t at = 1, high = 0; at + window < loss.count; at++) {
        high = loss.values[at] > threshold ? high + 1 : 0;
        /* A shorter leap must be higher. */
        if (high != LEAP_POINTS && loss.values[at] <= LEAP_FACTOR * threshold)
            continue;
        const size_t since = at + 1 - high;
        if (since >= window && end <= best + 5 * trc_median_error(job, last))
            return false; /* it recovered, which is LossSpike's to tell */
        const double height = trc_median(job, trc_curve_slice(loss, since, high));
        trc_fire(job, TRC_FINDING(job->scope.tensor, loss.parts[since], height, threshold),
                 "%s leaps to %s at %s, and ends at %s, little or no better than the %s it began at.", name,
                 trc_shown(height).text, trc_when(job, loss.parts[since]).text, trc_shown(end).text,
                 trc_shown(first).text);
        return true;
    }
    return false;
}

/* Lowers *best to the least median that it meets. */
static bool find_high_windows(trc_job *job, const char *name, trc_curve loss, size_t window, double *best) {
    /* A loss that is ruined by the first updates has no good window, but it has its start. */
    const double start = trc_median(job, trc_curve_slice(loss, 0, FIRST_POINTS));
    *best = fmin(start, loss.values[0] + 2 * trc_median_error(job, trc_curve_slice(loss, 0, window)));
    size_t since = 0;
    for (size_t at = 1; at + window <= loss.count; at += window / 8 + 1) {
        const trc_curve recent = trc_curve_slice(loss, at, window);
        const double median = trc_median(job, recent);
        const double threshold = threshold_above(*best, start, trc_number(job, "ratio"));
        const bool is_high = median > threshold && median - 3 * trc_median_error(job, recent) > *best;
        since = !is_high ? 0 : since > 0 ? since : at;
        *best = fmin(*best, median);
        if (is_high && at >= since + window) {
            while (loss.values[since] <= threshold)
                since++;
            return tell_of_rise(job, name, loss.parts[since], *best, median, threshold);
        }
    }
    return false;
}

/* The first of the points above a threshold with which the curve ends; or its count. */
static size_t start_of_ending(trc_curve loss, double threshold) {
    size_t since = loss.count;
    while (since > 1 && loss.values[since - 1] > threshold)
        since--;
    return since;
}

static bool tell_of_ending(trc_job *job, const char *name, trc_curve loss, size_t since, double best,
                           double threshold) {
    if (since + 1 < loss.count)
        return tell_of_rise(job, name, loss.parts[since], best,
                            trc_median(job, trc_curve_slice(loss, since, loss.count)), threshold);
    trc_fire(job, TRC_FINDING(job->scope.tensor, loss.parts[since], loss.values[since], threshold),
             "%s rises from %s to %s at its last point, %s.", name, trc_shown(best).text,
             trc_shown(loss.values[since]).text, trc_when(job, loss.parts[since]).text);
    return true;
}

/* A running job's loss may yet come back, so more of it must be high. */
static size_t least_ending(const trc_job *job, size_t count, size_t least) {
    return trc_is_running(job)
               ? (size_t)fmax(LEAST_WINDOW, fmin((double)count / 4, trc_number(job, "window")))
               : least;
}

/* It ends on points that are all many times the size of its first ones. That takes no windows. */
static bool find_explosion(trc_job *job, const char *name, trc_curve loss, double factor, double least_size) {
    const size_t first_count = loss.count / 8 < FEW_POINTS ? loss.count / 8 + 1 : FEW_POINTS;
    double size = fmax(least_size, fabs(loss.values[0]));
    for (size_t at = 1; at < first_count && fabs(loss.values[at]) <= factor * size; at++)
        size = fmax(size, fabs(loss.values[at]));
    const size_t since = start_of_ending(loss, factor * size);
    const bool is_vast = loss.values[loss.count - 1] > factor * factor * size && loss.count < MANY_POINTS;
    if (size == 0 ||
        loss.count - since < least_ending(job, loss.count, is_vast ? 1 : 2 + (loss.count >= MANY_POINTS)))
        return false;
    return tell_of_ending(job, name, loss, since, trc_least_median(job, trc_curve_slice(loss, 0, since)),
                          factor * size);
}

/* It ends on a tenth of its points or more that are all well above its best, and above the noise. */
static bool find_high_ending(trc_job *job, const char *name, trc_curve loss) {
    const size_t least = (size_t)fmax(2, fmin((double)loss.count / 10, trc_number(job, "window")));
    if (loss.count <= least)
        return false;
    const trc_curve earlier = trc_curve_slice(loss, 0, loss.count - least);
    const double best = trc_least_median(job, earlier);
    const double start =
        fmax(best, fmin(loss.values[0], trc_median(job, trc_curve_slice(loss, 0, FIRST_POINTS))));
    /* A few points say little of their noise. */
    const double caution = trc_is_given(job, "ratio") || loss.count >= FEW_POINTS ? 1 : 2;
    const double above_best = threshold_above(best, start, caution * trc_number(job, "ratio"));
    const trc_curve before = trc_curve_slice(loss, 0, start_of_ending(loss, above_best));
    if (loss.count - before.count < least)
        return false;
    const double noise = trc_noise(job, before.count >= FIRST_POINTS ? before : loss);
    const double threshold = fmax(above_best, best + 4 * noise);
    const size_t since = start_of_ending(loss, threshold);
    return loss.count - since >= least && tell_of_ending(job, name, loss, since, best, threshold);
}

static bool find_divergence(trc_job *job, const char *name, trc_curve loss) {
    const size_t wanted = trc_whole_number(job, "window");
    const size_t window = !trc_is_running(job) && loss.count / 4 < wanted ? loss.count / 4 : wanted;
    const bool has_windows = (window >= LEAST_WINDOW || window == wanted) && loss.count > 2 * window;
    double best = 0;
    if (has_windows &&
        (find_high_windows(job, name, loss, window, &best) || find_leap(job, name, loss, window, best)))
        return true;
    if (loss.count < 2)
        return false;
    /* A run that has not ended may be in its first steps, where a rise is often over soon. */
    const bool is_settled =
        trc_has_ended(job) || (!trc_is_running(job) && loss.count >= LEAST_POINTS_OF_AN_OPEN_RUN);
    if (is_settled && find_high_ending(job, name, loss))
        return true;
    return find_explosion(job, name, loss, EXPLOSION_FACTOR, 0) ||
           (!has_windows && is_settled && loss.count > 4 &&
            find_leap(job, name, loss, (loss.count + 3) / 4, trc_least_median(job, loss)));
}

/* A weight that doubles can at most double the loss, so their quotient has no cause to rise. */
static trc_status find_rise_beyond_weight(trc_job *job, trc_curve loss, const trc_annealing *annealing,
                                          bool *is_found) {
    trc_curve quotient;
    TRC_TRY(trc_curve_new(job, loss.count, &quotient));
    double greatest = 0.1;
    for (size_t at = 0; at < loss.count; at++) {
        if (loss.values[at] < 0)
            return TRC_OK;
        greatest = fmax(greatest, annealing->weights[at]);
        if (annealing->weights[at] >= 0.98 * greatest)
            trc_curve_add(&quotient, loss.parts[at], loss.values[at] / annealing->weights[at]);
    }
    trc_phrase name;
    snprintf(name.text, sizeof name.text, "%.70s, with the growth of %.70s divided out,",
             trc_name(job, job->scope.tensor), trc_name(job, annealing->tensor));
    *is_found = find_divergence(job, name.text, quotient);
    return TRC_OK;
}

/* A validation loss rises when the model overfits, so only a vast one counts. */
static trc_status find_ruined_validation(trc_job *job, double factor) {
    uint32_t validation = TRC_NO_ID;
    trc_curve loss;
    TRC_TRY(trc_need_evaluations(job, job->scope.tensor, &validation, &loss));
    if (loss.count < 2)
        return TRC_OK;
    const double threshold = factor * fmax(fabs(loss.values[0]), 1);
    const size_t since = start_of_ending(loss, threshold);
    const double end = loss.values[loss.count - 1];
    if (loss.count - since >= (trc_is_running(job) ? LEAP_POINTS : 1))
        trc_fire(job, TRC_FINDING(validation, loss.parts[since], end, threshold),
                 "The validation loss began at %s and ends at %s. It has been over %s since %s.",
                 trc_shown(loss.values[0]).text, trc_shown(end).text, trc_shown(threshold).text,
                 trc_when(job, loss.parts[since]).text);
    return TRC_OK;
}

/* The loss of one example says little of where a run began, so such points are taken together. */
static trc_status pool_tiny_batches(trc_job *job, trc_curve *loss) {
    trc_curve sizes;
    TRC_TRY(trc_need_batch_sizes(job, &sizes));
    if (loss->count / POOLED_POINTS < 2 || !trc_is_tiny_batch(sizes, loss->parts[0]))
        return TRC_OK;
    trc_curve pooled;
    TRC_TRY(trc_curve_new(job, loss->count / POOLED_POINTS, &pooled));
    for (size_t first = 0; first + POOLED_POINTS <= loss->count; first += POOLED_POINTS) {
        double sum = 0;
        for (size_t at = first; at < first + POOLED_POINTS; at++)
            sum += loss->values[at];
        trc_curve_add(&pooled, loss->parts[first], sum / POOLED_POINTS);
    }
    *loss = pooled;
    return TRC_OK;
}

static bool suits(const trc_job *job, uint32_t tensor) {
    return trc_is_judged_loss(job, tensor) || trc_is_unsteady_loss(job, tensor);
}

static trc_status examine(trc_job *job) {
    const uint32_t tensor = job->scope.tensor;
    const char *name = trc_name(job, tensor);
    trc_curve loss;
    TRC_TRY(trc_need_loss(job, tensor, &loss));
    trc_annealing annealing;
    TRC_TRY(trc_need_annealing(job, tensor, loss, &annealing));
    const bool may_rise = !job->is_chosen && !trc_is_judged_loss(job, tensor);
    TRC_TRY(pool_tiny_batches(job, &annealing.steady));
    bool is_found =
        !may_rise && (annealing.lifts_as_it_falls ? find_explosion(job, name, loss, EXPLOSION_FACTOR, 1)
                                                  : find_divergence(job, name, annealing.steady));
    if (!is_found && !may_rise && annealing.rises)
        TRC_TRY(find_rise_beyond_weight(job, loss, &annealing, &is_found));
    if (!is_found && (may_rise || annealing.rises) && loss.count > 1)
        is_found = find_explosion(job, name, loss, RUNAWAY_FACTOR, may_rise);
    if (!is_found && !may_rise && !job->is_chosen && !trc_is_given(job, "mode") &&
        tensor == job->check->lead_loss && job->check->judged_kind != TRC_VALIDATION_LOSS)
        TRC_TRY(find_ruined_validation(job, annealing.rises ? RUNAWAY_FACTOR : RUIN_FACTOR));
    if (!is_found && loss.count < (trc_is_running(job) ? LEAST_WINDOW + 1 : TRC_LEAST_TREND_POINTS))
        return trc_abstain(job, "%s has %s, which is too few to show a trend. Record it more often.", name,
                           trc_counted(loss.count, "point").text);
    /* A term that passes says nothing of the whole. */
    return is_found || !may_rise || job->check->meanings.is_nonstationary ? TRC_OK : trc_skip(job);
}

const trc_rule trc_rule_divergence = {
    .name = "Divergence",
    .trouble = "diverged",
    .summary = "the loss rises well above its best value and stays there",
    .why = "The model has lost what it had learnt, and seldom recovers by itself.",
    .condition =
        "Say that a loss falls from 2 to a best value of 1. With the default `ratio`, it is then high above "
        "1.5. A loss that has fallen far gets more room: it may also give back a quarter of its fall. That "
        "room is at most 100 times the best value, or 100 if the best value is below 1. The rule fires in "
        "any of these cases:\n"
        "- The median loss is high for two `window`s in a row.\n"
        "- The loss is high, and clear of its noise, at every one of its last points. Those are the last "
        "tenth of the run, up to one `window`. With under 16 points, the default `ratio` is doubled.\n"
        "- The loss ends at ten times its starting value.\n"
        "- The loss leaps to three times its first value, and ends no lower than three quarters of that "
        "first value. In a run of under 32 updates, it must still end at three times that value.\n"
        "- The validation loss ends above 100, and at 100 times its first value.",
    .needs = TRC_NEEDS_LOSS,
    .advice = "Lower the learning rate, add a warm-up, or clip the gradients; and go back to a checkpoint "
              "from before that step.",
    .symptoms = TRC_SYMPTOMS("RepresentationCollapse"),
    .parameters =
        (const trc_parameter[]){
            {"window", TRC_POSITIVE_WHOLE_NUMBER, 128,
             "How many points each median covers; at most a quarter of a finished run", NULL},
            {"ratio", TRC_NUMBER, 0.5, "The least rise, as a share of the best value", NULL},
            {0}},
    .suits = suits,
    .is_by_tensor = true,
    .is_essential = true,
    .examine = examine,
};
