#include "check/analysis/curve.h"
#include "check/observed/streaks.h"

#include <string.h>

enum {
    MOST_EPOCHS = 300,    /* a longer horizon is hardly meant in epochs */
    LONGEST_WARM_UP = 45, /* in epochs, likewise */
    LEAST_EPOCH = 4,      /* in updates */
    LEAST_ZEROS = 8,      /* steps */
    LEAST_IDLE_EPOCHS = 2
};

#define SPENT 1e-4 /* of the base rate */

/* One step of a scheduler. A figure that is not known is NaN. */
typedef struct {
    const trc_observation *seen;
    const char *name;
    double count, updates, rate, base_rate, horizon, gamma, epoch;
} scheduler_step;

static scheduler_step read_step(const trc_observation *seen) {
    const cJSON *facts = seen->facts;
    const char *name = trc_json_member_text(facts, "name");
    return (scheduler_step){seen,
                            name != NULL ? name : "The scheduler",
                            trc_json_member_number(facts, "count"),
                            trc_json_member_number(facts, "updates"),
                            trc_json_member_number(facts, "rate"),
                            trc_json_member_number(facts, "baseRate"),
                            trc_json_member_number(facts, "horizon"),
                            trc_json_member_number(facts, "gamma"),
                            trc_json_member_number(facts, "updatesPerEpoch")};
}

static bool is_named(const scheduler_step *step, const char *name) {
    return strcmp(step->name, name) == 0;
}

static void blame(trc_job *job, const trc_observation *seen, bool is_certain, const char *advice) {
    job->outcome.is_uncertain = !is_certain;
    trc_blame_observed(job, seen, seen->facts);
    trc_advise(job, advice);
}

/* Stepped too often */

#define STEP_BY_EPOCH "Call scheduler.step() once an epoch, or give the schedule's length in updates."

static void judge_decay(trc_job *job, const scheduler_step *now) {
    const double period = is_named(now, "StepLR") ? now->horizon : 1;
    const double decays = floor(now->epoch / period);
    const double after_epoch = pow(now->gamma, decays);
    const bool has_epochs = now->epoch >= LEAST_EPOCH;
    if (has_epochs && period <= MOST_EPOCHS / 6.0 && decays >= 2 && after_epoch <= 0.2) {
        trc_fire(job, TRC_OBSERVED(now->seen),
                 "%s is stepped at every update, so one epoch of %s updates multiplies the rate by %s.",
                 now->name, trc_shown_to(ceil(now->epoch), 9).text, trc_shown(after_epoch).text);
        blame(job, now->seen, after_epoch <= SPENT, STEP_BY_EPOCH);
    } else if (period <= MOST_EPOCHS && now->gamma < 0.995 &&
               now->rate < now->base_rate * (has_epochs ? SPENT : SPENT / 10)) {
        trc_fire(job, TRC_OBSERVED(now->seen),
                 "%s is stepped at every update, and in %s steps has taken the rate from %s to %s.",
                 now->name, trc_shown_to(now->count, 9).text, trc_shown(now->base_rate).text,
                 trc_shown(now->rate).text);
        blame(job, now->seen, false, STEP_BY_EPOCH);
    }
}

static void judge_horizon(trc_job *job, const scheduler_step *now, bool is_cosine) {
    const bool has_epochs = now->epoch >= LEAST_EPOCH;
    /* A run may be shorter than its loader, but seldom by so much. */
    const bool is_within_epoch =
        now->horizon <= MOST_EPOCHS && now->horizon * (is_cosine ? 4 : 2) <= now->epoch;
    const bool is_full_batch = now->epoch < LEAST_EPOCH;
    const bool is_outlasted =
        is_cosine ? now->count >= 1.25 * now->horizon + 2
                  : !is_full_batch && now->horizon <= MOST_EPOCHS && now->count >= 4 * now->horizon;
    if (!is_within_epoch && !is_outlasted)
        return;
    trc_fire(job, TRC_OBSERVED(now->seen), "%s is stepped at every update, so it %s after only %s updates%s.",
             now->name, is_cosine ? "reaches its lowest rate" : "passes its last milestone",
             trc_shown_to(now->horizon, 9).text, is_cosine ? ", and then rises again" : "");
    if (has_epochs)
        trc_detail(job, "An epoch has %s updates.", trc_shown_to(ceil(now->epoch), 9).text);
    blame(job, now->seen, is_within_epoch && is_outlasted, STEP_BY_EPOCH);
}

static void judge_frequent(trc_job *job, const scheduler_step *now) {
    if (is_named(now, "StepLR") || is_named(now, "ExponentialLR"))
        judge_decay(job, now);
    else if (is_named(now, "CosineAnnealingLR") || is_named(now, "MultiStepLR"))
        judge_horizon(job, now, is_named(now, "CosineAnnealingLR"));
}

/* Stepped too seldom */

/* In the scheduler's steps; or NaN. */
static double warm_up_of(const scheduler_step *before, const scheduler_step *now) {
    const double slope = (now->rate - before->rate) / (now->count - before->count);
    if (!(slope > 0 && now->count <= 3))
        return TRC_UNSET;
    return is_named(now, "LinearLR") ? now->horizon
                                     : round(now->count - 1 + (now->base_rate - now->rate) / slope);
}

static bool is_cycle(const scheduler_step *step) {
    return is_named(step, "OneCycleLR") || is_named(step, "CyclicLR");
}

/* A cycle's length in updates is most often some whole epochs. */
static bool is_in_updates(const scheduler_step *step, double length, double epoch) {
    if (is_cycle(step))
        return length > MOST_EPOCHS ||
               (epoch >= 2 * LEAST_EPOCH && length >= 2 * epoch && fmod(length, epoch) == 0);
    return length > LONGEST_WARM_UP || (length >= epoch && length >= LONGEST_WARM_UP / 3.0);
}

static void judge_seldom(trc_job *job, const scheduler_step *before, const scheduler_step *now, double gap) {
    const double length = is_cycle(now) ? now->horizon : warm_up_of(before, now);
    if (!is_in_updates(now, length, gap) || gap < now->epoch - 1 ||
        (isnan(now->epoch) && gap < 2 * LEAST_EPOCH))
        return;
    trc_fire(job, TRC_OBSERVED(now->seen),
             "%s is stepped once in %s updates, so its %s of %s steps will take %s updates.", now->name,
             trc_shown_to(gap, 9).text, is_cycle(now) ? "cycle" : "warm-up", trc_shown_to(length, 9).text,
             trc_shown_to(length * gap, 9).text);
    blame(job, now->seen, false, "Call scheduler.step() after each optimizer.step(), and not once an epoch.");
}

static void judge_steps(trc_job *job, trc_observations all) {
    scheduler_step latest[TRC_OPTIMIZER_SLOTS] = {0};
    for (size_t at = 0; at < all.count; at++) {
        const trc_observation *each = &all.items[at];
        if (!trc_is_kind(each, "schedule") || job->outcome.findings.count > 0)
            continue;
        scheduler_step *before = &latest[trc_observed_count(each, "scheduler") % TRC_OPTIMIZER_SLOTS];
        const scheduler_step now = read_step(each);
        if (before->seen != NULL && before->seen->attempt == each->attempt && now.count > before->count) {
            const double gap = (now.updates - before->updates) / (now.count - before->count);
            /* A loop that resumes may step it many times at once. With one update an epoch, both are the
             * same. */
            if (gap > 0 && gap < 1.5)
                judge_frequent(job, &now);
            else if (gap >= LEAST_EPOCH)
                judge_seldom(job, before, &now, gap);
        }
        *before = now;
    }
}

/* Never stepped */

static bool was_never_stepped(const trc_observation *idle) {
    return trc_fact_is_true(idle, "isAtEnd");
}

static void judge_idleness(trc_job *job, trc_observations all) {
    const trc_observation *first[TRC_OPTIMIZER_SLOTS] = {0}, *latest[TRC_OPTIMIZER_SLOTS] = {0};
    for (const trc_observation *each = all.items; each < all.items + all.count; each++)
        if (trc_is_kind(each, "idle_schedule")) {
            const size_t slot = trc_optimizer_slot(each);
            first[slot] = latest[slot] != NULL ? first[slot] : each;
            latest[slot] = trc_fact_is_true(each, "isOver") ? NULL : each;
        }
    for (size_t at = 0; at < TRC_OPTIMIZER_SLOTS; at++) {
        const trc_observation *idle = latest[at];
        if (idle == NULL)
            continue;
        const scheduler_step step = read_step(idle);
        const size_t epochs = trc_observed_count(idle, "epochs");
        if (epochs >= LEAST_IDLE_EPOCHS)
            trc_fire(job, TRC_OBSERVED(first[at]),
                     "This optimizer has a scheduler, which was not stepped in %s.",
                     trc_counted(epochs, "whole epoch").text);
        else if (was_never_stepped(idle))
            trc_fire(job, TRC_OBSERVED(first[at]),
                     "This optimizer has a scheduler, which was never stepped.");
        else if (is_in_updates(&step, step.horizon, step.epoch))
            trc_fire(job, TRC_OBSERVED(first[at]),
                     "This optimizer's %s lasts %s steps, and was not stepped in %s.", step.name,
                     trc_shown_to(step.horizon, 9).text,
                     trc_counted(trc_observed_count(idle, "updates"), "update").text);
        else
            continue;
        blame(job, idle, false,
              "Call scheduler.step(): after each optimizer.step() if it counts updates, or else after each "
              "epoch.");
        return;
    }
}

/* A rate of zero */

/* Those at the curve's end, if they are most of it; or else those at its start. */
static trc_curve zeros_of(trc_curve rate) {
    size_t first = rate.count;
    while (first > 0 && rate.values[first - 1] == 0)
        first--;
    if (2 * first < rate.count)
        return trc_curve_slice(rate, first, rate.count - first);
    size_t count = 0;
    while (count < rate.count && rate.values[count] == 0)
        count++;
    return trc_curve_slice(rate, 0, count);
}

static const trc_observation *last_of_kind(trc_observations all, const char *kind) {
    for (size_t at = all.count; at-- > 0;)
        if (trc_is_kind(&all.items[at], kind))
            return &all.items[at];
    return NULL;
}

/* Of the group that has had a rate for longest, since one may be frozen in this way. */
static trc_status judge_zeros(trc_job *job, trc_observations all) {
    trc_curve zeros = {0};
    bool is_at_start = false;
    size_t count = 0;
    uint32_t tensor = TRC_NO_ID;
    for (uint32_t each = 0; each < trc_tensor_count(job); each++) {
        if (trc_role_of(job, each) != TRC_ROLE_LEARNING_RATE)
            continue;
        trc_curve rate;
        TRC_TRY(trc_need_curve(job, trc_scope_of(job, each), trc_mean, &rate));
        const trc_curve found = zeros_of(rate);
        if (found.count < LEAST_ZEROS)
            return TRC_OK;
        if (tensor == TRC_NO_ID || found.count < zeros.count) {
            tensor = each;
            zeros = found;
            count = rate.count;
            is_at_start = found.parts == rate.parts;
        }
    }
    if (tensor == TRC_NO_ID)
        return TRC_OK;
    const char *share = zeros.count == count      ? ", which is all of the run"
                        : 2 * zeros.count > count ? ", which is most of the run"
                                                  : "";
    trc_fire(job, TRC_FINDING(tensor, zeros.parts[0], 0, TRC_UNSET), "The learning rate is zero %s%s%s.",
             trc_during(job, zeros).text, share, *share != '\0' && trc_is_running(job) ? " so far" : "");
    /* A warm-up by epochs may start at zero. */
    const trc_observation *idle = last_of_kind(all, "idle_schedule");
    job->outcome.is_uncertain =
        is_at_start && (zeros.count < count || trc_is_running(job) ||
                        (idle != NULL && trc_observed_count(idle, "epochs") < LEAST_IDLE_EPOCHS &&
                         !was_never_stepped(idle)));
    const trc_observation *seen = last_of_kind(all, "schedule");
    seen = seen != NULL ? seen : last_of_kind(all, "update");
    if (seen != NULL)
        trc_blame_observed(job, seen, seen->facts);
    if (is_at_start)
        trc_advise(job, "Check the optimizer's lr. A warm-up that starts at zero needs scheduler.step() "
                        "after each update.");
    return TRC_OK;
}

static trc_status examine(trc_job *job) {
    trc_observations all;
    TRC_TRY(trc_need_observations(job, job->scope, &all));
    if (trc_next_of_kind(all, 0, "update") == NULL &&
        trc_first_with_role(job, TRC_ROLE_LEARNING_RATE) == TRC_NO_ID)
        return trc_skip(job);
    TRC_TRY(judge_zeros(job, all));
    if (job->outcome.findings.count == 0)
        judge_steps(job, all);
    if (job->outcome.findings.count == 0)
        judge_idleness(job, all);
    return TRC_OK;
}

const trc_rule trc_rule_learning_rate_schedule = {
    .name = "LearningRateSchedule",
    .trouble = "had a faulty learning-rate schedule",
    .summary = "a scheduler is stepped too often, too seldom or never, or the rate stays at zero",
    .why = "The run then trains at other rates than were meant, and often at next to none.",
    .condition =
        "One of these is seen:\n"
        "Every rate is zero for eight steps or more: the first ones, or the last ones if they are over half "
        "of the run.\n"
        "StepLR or ExponentialLR is stepped at every update. One epoch divides the rate by 5 or more, or it "
        "has fallen 10,000-fold.\n"
        "CosineAnnealingLR or MultiStepLR is stepped at every update, and ends early in the first epoch or "
        "long before the run does.\n"
        "A warm-up or a cycle whose length suits updates is stepped once an epoch.\n"
        "A scheduler is not stepped for two epochs; in the whole run, unless that ends within its first "
        "epoch; or for eight updates, if it is a OneCycleLR or LinearLR whose length suits updates.\n"
        "It only warns, unless the rate stays at zero or the schedule is spent within the first epoch.",
    .needs = "Record the learning rate, or a PyTorch model with watch.",
    .advice = "Give the schedule's length in the unit in which it is stepped: updates, or epochs.",
    .is_fact = true,
    .is_announced = true,
    .symptoms = TRC_SYMPTOMS(TRC_POOR_LEARNING, "UnchangedTensor", "LostUpdate"),
    .examine = examine,
};
