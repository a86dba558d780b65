#include "check/analysis/losses.h"

/* A weight that starts at or near zero is soon many times its size, so it counts as this large. */
static const double LEAST_SIZE = 0.02;

enum { POINTS_AFTER = 3 };

static bool suits(const trc_job *job, uint32_t tensor) {
    return trc_role_of(job, tensor) == TRC_ROLE_WEIGHT;
}

/* No update at all is UnchangedTensor's to tell. */
static double recorded_ratio(const trc_figures *figures) {
    return figures->of[TRC_STAT_MEAN] > 0 ? figures->of[TRC_STAT_MEAN] : TRC_UNSET;
}

static double ratio_of_values(const trc_job *job, trc_operands operands) {
    double moved = 0;
    double size = 0;
    for (size_t at = 0, count = trc_value_count(operands.now); at < count; at++) {
        const double before = trc_value_at(operands.before, at);
        const double change = trc_value_at(operands.now, at) - before;
        moved += change * change;
        size += before * before;
    }
    return moved > 0 && size > 0 && isfinite(moved) ? sqrt(moved) / (sqrt(size) + trc_number(job, "epsilon"))
                                                    : TRC_UNSET;
}

/* The index of the curve's first point at that step or after it, from `start` on; or its count. */
static size_t seek(trc_curve curve, size_t start, int64_t step) {
    while (start < curve.count && curve.parts[start]->step.global < step)
        start++;
    return start;
}

/* As when a small model leaps towards large targets. */
static bool falls_after(trc_curve loss, size_t at) {
    bool falls = at + POINTS_AFTER < loss.count;
    for (size_t later = at + 1; falls && later <= at + POINTS_AFTER; later++)
        falls = loss.values[later] < loss.values[at];
    return falls && loss.values[at + POINTS_AFTER] < loss.values[at] / 2;
}

/* The first of the ratios that is too large, where one is enough. *found is left as it is if there is none.
 */
static trc_status find_large_update(trc_job *job, trc_curve ratios, trc_curve *found) {
    const double high = trc_number(job, "large_threshold");
    const bool is_plain = job->is_chosen || trc_is_given(job, "large_threshold");
    trc_curve sizes = {0};
    trc_curve loss = {0};
    for (size_t at = 0, of_size = 0, of_loss = 0; at < ratios.count; at++) {
        if (ratios.values[at] <= high)
            continue;
        if (!is_plain && sizes.parts == NULL) {
            TRC_TRY(trc_need_curve(job, job->scope, trc_root_mean_square, &sizes));
            if (job->check->main_loss != TRC_NO_ID)
                TRC_TRY(trc_need_loss(job, job->check->main_loss, &loss));
        }
        const int64_t step = ratios.parts[at]->step.global;
        of_size = seek(sizes, of_size, step + 1);
        of_loss = seek(loss, of_loss, step);
        const bool is_small = of_size < sizes.count && sizes.values[of_size] < high * LEAST_SIZE;
        if (!is_small && !falls_after(loss, of_loss)) {
            *found = trc_curve_slice(ratios, at, 1);
            break;
        }
    }
    return TRC_OK;
}

static trc_status examine(trc_job *job) {
    const double low = trc_number(job, "small_threshold");
    const double high = trc_number(job, "large_threshold");
    const uint32_t weight = job->scope.tensor;
    const uint32_t recorded =
        trc_is_given(job, "num_steps") ? TRC_NO_ID : trc_meaning_of(job, weight)->update_ratio;
    trc_scope scope = job->scope;
    trc_curve curve;
    if (recorded != TRC_NO_ID) {
        trc_bounds bounds;
        scope.tensor = recorded;
        TRC_TRY(trc_need_bounds(job, scope, &bounds));
        if (bounds.low.of[TRC_STAT_MEAN] >= low && bounds.high.of[TRC_STAT_MEAN] <= high)
            return TRC_OK;
        TRC_TRY(trc_end_at_convergence(job, &scope));
        TRC_TRY(trc_need_curve(job, scope, recorded_ratio, &curve));
    } else {
        const size_t lag = trc_is_given(job, "num_steps") ? trc_whole_number(job, "num_steps") : 1;
        TRC_TRY(trc_end_at_convergence(job, &scope));
        TRC_TRY(trc_need_value_curve(job, scope, (trc_value_recipe){ratio_of_values, lag, false, TRC_NO_ID},
                                     &curve));
    }
    trc_curve found = trc_find_streak(job, curve, low, HUGE_VAL);
    TRC_TRY(find_large_update(job, curve, &found));
    const double typical = trc_median(job, found);
    if (found.count > 0)
        trc_fire(job, TRC_FINDING(weight, found.parts[0], typical, typical > high ? high : low),
                 "%s moves by %s times its own size %s, %s %s.", trc_name(job, weight),
                 trc_shown(typical).text, trc_during(job, found).text, typical > high ? "over" : "under",
                 trc_shown(typical > high ? high : low).text);
    if (found.count > 0)
        job->outcome.advice = typical > high
                                  ? "Lower the learning rate, add a warm-up, or clip the gradients."
                                  : "Raise the learning rate, or look for vanishing gradients.";
    return curve.count > 0 ? TRC_OK : trc_skip(job);
}

const trc_rule trc_rule_weight_update_ratio = {
    .name = "WeightUpdateRatio",
    .trouble = "had updates too large or too small",
    .summary = "an update is far larger than its weight, or updates stay far too small",
    .why = "A huge update erases what the layer has learnt, and tiny updates teach it nothing.",
    .condition = "The ratio is the L2 norm of the update divided by that of the weight. It exceeds "
                 "`large_threshold` once, or stays between zero and `small_threshold` for `patience` steps.\n"
                 "Unless you choose the tensors or set `large_threshold`, a large update passes if the "
                 "weight's root mean square is under 0.2 after it, as when it started at zero, or if the "
                 "loss halves within three points.",
    .needs = "Pass the optimizer to watch, or store the weights' values at several steps.",
    .advice = "If the updates are too large, lower the learning rate. If they are too small, raise it, or "
              "look for vanishing gradients.",
    .parameters =
        (const trc_parameter[]){{"num_steps", TRC_POSITIVE_WHOLE_NUMBER, TRC_UNSET,
                                 "Compare stored values this many stored steps apart", NULL},
                                {"large_threshold", TRC_NUMBER, 10, "The greatest ratio", NULL},
                                {"small_threshold", TRC_NUMBER, 1e-8, "The least ratio", NULL},
                                {"epsilon", TRC_NUMBER, 1e-9, "Added to a stored weight's norm", NULL},
                                TRC_PATIENCE,
                                {0}},
    .suits = suits,
    .is_by_tensor = true,
    .reads_values = true,
    .examine = examine,
};
