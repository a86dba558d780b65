#include "check/analysis/annealing.h"
#include "check/analysis/fall.h"
#include "check/analysis/losses.h"

enum { LEAST_POINTS = 5, FEW_POINTS = 10, MANY_POINTS = 100, LEAST_UPDATES = 20, MANY_UPDATES = 1000 };

static const double LEAST_UPDATE_RATIO = 1e-5;

/* A game's has a job too, to say why it is not judged. */
static bool suits(const trc_job *job, uint32_t tensor) {
    return trc_number(job, "use_losses_collection") != 0 && tensor == job->check->lead_loss;
}

static bool is_too_young(const trc_job *job, const trc_fall *fall) {
    const trc_curve loss = fall->curve;
    if (trc_is_given(job, "num_steps") || loss.count >= MANY_POINTS)
        return false;
    const int64_t steps = trc_steps_spanned(loss);
    const bool is_by_epoch = trc_has_trait(job, fall->tensor, TRC_PER_EPOCH);
    if (!trc_has_ended(job))
        return loss.count < FEW_POINTS || (steps < MANY_UPDATES && !is_by_epoch);
    const bool counts_updates =
        job->trial->traits->has_common_steps && trc_first_with_role(job, TRC_ROLE_GRADIENT) != TRC_NO_ID;
    return loss.count < LEAST_POINTS || (counts_updates && steps < LEAST_UPDATES && fall->error > 0);
}

static trc_status need_warm_up(trc_job *job, bool *is_warming_up) {
    const uint32_t tensor = trc_first_with_role(job, TRC_ROLE_LEARNING_RATE);
    trc_curve rate = {0};
    if (tensor != TRC_NO_ID && !trc_is_given(job, "num_steps"))
        TRC_TRY(trc_need_curve(job, trc_scope_of(job, tensor), trc_mean, &rate));
    *is_warming_up = rate.count > 1 && rate.count < MANY_POINTS;
    for (size_t at = 1; at < rate.count; at++)
        *is_warming_up &= rate.values[at] > rate.values[at - 1];
    return TRC_OK;
}

/* Under a modest learning rate, a few dozen updates may gain less than the noise between batches. */
static trc_status need_slow_start(trc_job *job, const trc_fall *fall, bool *is_slow_start) {
    const bool has_risen = fall->course.end > fall->course.start + 5 * fall->error;
    if (trc_is_given(job, "num_steps") || trc_is_given(job, "diff_percent") || !(fall->error > 0) ||
        has_risen || trc_steps_spanned(fall->curve) >= MANY_POINTS)
        return TRC_OK;
    for (uint32_t tensor = 0; tensor < trc_tensor_count(job) && !*is_slow_start; tensor++) {
        const uint32_t ratio = trc_meaning_of(job, tensor)->update_ratio;
        trc_bounds bounds;
        if (ratio == TRC_NO_ID)
            continue;
        TRC_TRY(trc_need_bounds(job, trc_scope_of(job, ratio), &bounds));
        *is_slow_start = bounds.high.of[TRC_STAT_MEAN] > LEAST_UPDATE_RATIO;
    }
    return TRC_OK;
}

static trc_status report_stall(trc_job *job, const trc_fall *fall) {
    const char *name = trc_name(job, fall->tensor);
    bool is_warming_up = false;
    TRC_TRY(need_warm_up(job, &is_warming_up));
    bool is_slow_start = false;
    TRC_TRY(need_slow_start(job, fall, &is_slow_start));
    if (fall->kind == TRC_FALL_UNKNOWN || is_too_young(job, fall) || (is_slow_start && !is_warming_up))
        return trc_abstain(
            job,
            "%s has %s, which is too few to tell its trend from noise. Record it more often, or for longer.",
            name, trc_counted(fall->curve.count, "point").text);
    if (is_warming_up)
        return trc_abstain(
            job, "%s has not fallen yet, but the learning rate is still warming up. Record for longer.",
            name);
    const trc_step_part *part = fall->last.parts[fall->last.count - 1];
    const trc_finding finding = TRC_FINDING(fall->tensor, part, fall->course.end, fall->goal);
    const char *what = fall->kind == TRC_FALL_NONE     ? "has not measurably fallen"
                       : fall->kind == TRC_FALL_SLIGHT ? "has barely fallen, and has levelled off,"
                                                       : "has not fallen below chance";
    const trc_phrase last =
        fall->last.count > 1 ? trc_counted(fall->last.count, "point") : (trc_phrase){"point"};
    trc_fire(job, finding, "%s %s by %s: its median is %s at first, and %s over the last %s.", name, what,
             trc_when(job, part).text, trc_shown(fall->course.start).text, trc_shown(fall->course.end).text,
             last.text);
    if (fall->kind == TRC_FALL_TO_CHANCE)
        trc_detail(job, "An even guess among %s classes has a cross-entropy of %s.",
                   trc_shown_to(fall->classes, 7).text, trc_shown(log(fall->classes)).text);
    return TRC_OK;
}

static void find_rise(trc_job *job, const trc_fall *fall) {
    if (fall->last.count < 2 || is_too_young(job, fall))
        return;
    /* In a short run, one restart of the schedule can fill the last quarter. */
    const bool is_short = fall->curve.count < MANY_POINTS && !trc_is_given(job, "increase_threshold_percent");
    const double share = trc_number(job, "increase_threshold_percent") / 100 * (is_short ? 3 : 1);
    const double best = trc_best_quarter(job, fall);
    const double limit = best + fmax(share * fmax(fabs(best), fall->course.start - best), 5 * fall->error);
    const trc_step_part *part = fall->last.parts[fall->last.count - 1];
    if (fall->course.end > limit)
        trc_fire(job, TRC_FINDING(fall->tensor, part, fall->course.end, limit),
                 "%s has risen again by %s: its median was %s at best, and is %s over the last %s.",
                 trc_name(job, fall->tensor), trc_when(job, part).text, trc_shown(best).text,
                 trc_shown(fall->course.end).text, trc_counted(fall->last.count, "point").text);
}

/* Replaces *fall with the most telling of the other losses of a kind, where that tells more. */
static trc_status consult(trc_job *job, trc_loss_kind kind, bool may_rise_again, trc_fall *fall) {
    for (uint32_t tensor = 0;
         !job->is_chosen && tensor < trc_tensor_count(job) && fall->kind != TRC_FALL_CLEAR; tensor++) {
        if (trc_meaning_of(job, tensor)->loss_kind != kind || tensor == job->scope.tensor ||
            trc_is_found_by(job, "exclude_regex", tensor))
            continue;
        trc_curve loss;
        trc_fall other;
        TRC_TRY(trc_need_loss(job, tensor, &loss));
        TRC_TRY(trc_need_fall(job, tensor, loss, &other));
        other.kind = may_rise_again && trc_has_dipped(job, &other) ? TRC_FALL_CLEAR : other.kind;
        if (other.kind == TRC_FALL_CLEAR ||
            (fall->kind == TRC_FALL_UNKNOWN && other.kind != TRC_FALL_UNKNOWN))
            *fall = other;
    }
    return TRC_OK;
}

/* The total moves with the weight, so the terms that have none are the evidence; or else the total itself,
 * while the weight is steady. */
static trc_status examine_annealed(trc_job *job, const trc_fall *whole, const trc_annealing *annealing) {
    const bool has_dipped =
        whole->kind == TRC_FALL_CLEAR || (whole->kind != TRC_FALL_TO_CHANCE && trc_has_dipped(job, whole));
    if (has_dipped && (annealing->rises || trc_meaning_of(job, whole->tensor)->loss_kind != TRC_TOTAL_LOSS))
        return TRC_OK;
    trc_fall fall = {.kind = TRC_FALL_UNKNOWN};
    TRC_TRY(consult(job, TRC_PARTIAL_LOSS, true, &fall));
    if (fall.kind == TRC_FALL_UNKNOWN && annealing->lifts_as_it_falls && whole->kind != TRC_FALL_TO_CHANCE)
        return has_dipped ? TRC_OK
                          : trc_abstain(job,
                                        "%s rises in step with the fall of %s, which may be the cause. "
                                        "Record its terms too.",
                                        trc_name(job, whole->tensor), trc_name(job, annealing->tensor));
    if (fall.kind == TRC_FALL_UNKNOWN && (!annealing->rises || whole->kind == TRC_FALL_TO_CHANCE))
        fall = *whole;
    if (fall.kind == TRC_FALL_UNKNOWN && annealing->rises) {
        TRC_TRY(trc_need_fall(job, whole->tensor, annealing->steady, &fall));
        fall.kind = fall.kind == TRC_FALL_SLIGHT ? TRC_FALL_CLEAR : fall.kind;
        const bool is_mostly_steady = 5 * annealing->steady.count >= 2 * whole->curve.count;
        if (fall.kind != TRC_FALL_CLEAR && !is_mostly_steady)
            return trc_abstain(job,
                               "%s need not fall while %s rises. Record its terms too, or record for longer.",
                               trc_name(job, whole->tensor), trc_name(job, annealing->tensor));
    }
    if (fall.kind == TRC_FALL_CLEAR)
        return TRC_OK;
    TRC_TRY(report_stall(job, &fall));
    if (fall.curve.values == annealing->steady.values && annealing->rises)
        trc_detail(job, "Only the points at which %s is at its greatest were compared.",
                   trc_name(job, annealing->tensor));
    return TRC_OK;
}

static trc_status examine_fall(trc_job *job) {
    const uint32_t tensor = job->scope.tensor;
    if (!job->is_chosen && !trc_is_judged_loss(job, tensor))
        return trc_abstain(job,
                           "This looks like reinforcement learning or a GAN, whose losses need not fall. "
                           "If one should, choose it with tensor_regex.");
    trc_curve loss;
    trc_annealing annealing;
    trc_fall fall;
    TRC_TRY(trc_need_loss(job, tensor, &loss));
    TRC_TRY(trc_need_annealing(job, tensor, loss, &annealing));
    TRC_TRY(trc_need_fall(job, tensor, loss, &fall));
    if (annealing.tensor != TRC_NO_ID)
        return examine_annealed(job, &fall, &annealing);
    const bool is_one_of_several =
        !job->is_chosen && job->check->judged_kind != TRC_TOTAL_LOSS && !trc_is_main_loss(job, tensor);
    if (fall.kind == TRC_FALL_CLEAR && !is_one_of_several)
        find_rise(job, &fall);
    TRC_TRY(consult(job, job->check->judged_kind, false, &fall));
    /* Batches may be too noisy to show what the evaluations do. */
    trc_fall evaluated = fall;
    if (fall.kind == TRC_FALL_UNKNOWN)
        TRC_TRY(consult(job, TRC_VALIDATION_LOSS, false, &evaluated));
    return evaluated.kind == TRC_FALL_CLEAR ? TRC_OK : report_stall(job, &fall);
}

/* A validation loss stands in for a training loss of too few points, unless those speak against it. */
static trc_status examine(trc_job *job) {
    TRC_TRY(examine_fall(job));
    if (job->is_chosen || job->check->judged_kind != TRC_VALIDATION_LOSS)
        return TRC_OK;
    for (uint32_t tensor = 0; tensor < trc_tensor_count(job); tensor++) {
        const trc_loss_kind kind = trc_meaning_of(job, tensor)->loss_kind;
        trc_curve loss = {0};
        if ((kind == TRC_TOTAL_LOSS || kind == TRC_PARTIAL_LOSS) &&
            !trc_is_found_by(job, "exclude_regex", tensor))
            TRC_TRY(trc_need_loss(job, tensor, &loss));
        if (loss.count == 2 && loss.values[1] >= loss.values[0])
            return trc_abstain(
                job, "%s goes from %s to %s, but 2 points are too few to show a trend. Record it more often.",
                trc_name(job, tensor), trc_shown(loss.values[0]).text, trc_shown(loss.values[1]).text);
    }
    return TRC_OK;
}

const trc_rule trc_rule_loss_not_decreasing = {
    .name = "LossNotDecreasing",
    .trouble = "failed to lower the loss",
    .summary = "the loss does not fall, stays at the level of guessing, or rises again",
    .why = "The model is not learning.",
    .condition =
        "The rule compares the median of the last quarter of the run with that of the first `num_steps` "
        "points. It fires in any of these cases:\n"
        "- The fall is less than `diff_percent`, or is within the loss's noise.\n"
        "- The loss has levelled off after falling by less than 3%.\n"
        "- It stays within 2% of ln K, the cross-entropy of guessing among K classes, and no logged accuracy "
        "is well above chance. Setting `diff_percent` turns off this case and the previous one.\n"
        "- It has risen above its best quarter by `increase_threshold_percent`. With under 100 points, the "
        "default is tripled.",
    .needs = TRC_NEEDS_LOSS,
    .advice = "Try to overfit one batch. If that fails too, check the learning rate, that labels belong to "
              "their inputs, and that the optimizer steps.",
    .parameters =
        (const trc_parameter[]){
            {"use_losses_collection", TRC_FLAG, 1, "Take the main loss unless tensors are chosen", NULL},
            {"num_steps", TRC_POSITIVE_WHOLE_NUMBER, 10,
             "How many recorded points count as the start; by default, at most a fifth of them", NULL},
            {"diff_percent", TRC_NUMBER, 0.1, "The least fall, as a percentage", NULL},
            {"increase_threshold_percent", TRC_NUMBER, 5,
             "The greatest rise, as a percentage of the best value or of the fall, whichever is greater",
             NULL},
            {0}},
    .suits = suits,
    .is_by_tensor = true,
    .is_essential = true,
    .examine = examine,
};
