#include "check/analysis/departures.h"
#include "check/analysis/loss_spikes.h"
#include "check/observed/observations.h"

enum { MOST_EVENTS = 4, STEPS_BEFORE = 16, STEPS_AFTER = 8, LASTING = 8, LEAST_AGE = 32, LEAST_ELEMENTS = 8 };
enum { LEAP_FACTOR = 10 };

typedef struct {
    uint32_t tensor; /* TRC_NO_ID if none lags */
    const trc_step_part *part;
    double ratio;
} lag;

static bool suits(const trc_job *job, uint32_t tensor) {
    return trc_has_trait(job, tensor, TRC_SECOND_MOMENT);
}

/* The gradient's root mean square over the moment's root. The gradient comes from the moment's own rise,
 * since the recorded one has not been clipped. `age` counts the updates that the moment has had. */
static double ratio_at(const trc_history *moments, size_t row, double decay, double age) {
    const double before = trc_figure_at(moments, TRC_STAT_MEAN, row - 1);
    const double after = trc_figure_at(moments, TRC_STAT_MEAN, row);
    const bool is_known =
        age >= LEAST_AGE && trc_figure_at(moments, TRC_STAT_COUNT, row) >= LEAST_ELEMENTS &&
        trc_part_at(moments, row)->step.in_mode == trc_part_at(moments, row - 1)->step.in_mode + 1;
    return is_known ? sqrt((after - decay * before) / (1 - decay) / (after / (1 - pow(decay, age))))
                    : TRC_UNSET;
}

/* One bad batch also outruns the moment, for one step. So the lag must come before the spike, or last. */
static lag find_lag(const trc_job *job, trc_scope scope, const trc_history *moments, double decay,
                    const trc_step_part *event, bool is_spike) {
    const bool begins_within = job->trial->catalog.tensors.items[scope.tensor].first_step >= scope.first_step;
    double age = begins_within ? 1 : (double)trc_part_at(moments, 0)->step.in_mode + 1;
    lag found = {.tensor = scope.tensor};
    for (size_t row = 1, streak = 0; row < moments->series.row_count; row++) {
        const trc_step_part *part = trc_part_at(moments, row);
        const bool is_reset = trc_figure_at(moments, TRC_STAT_MEAN, row) <
                              0.9 * decay * trc_figure_at(moments, TRC_STAT_MEAN, row - 1);
        age = is_reset ? 1 : age + 1;
        const double ratio = ratio_at(moments, row, decay, age);
        const int64_t lead = event->step.in_mode - part->step.in_mode;
        streak = ratio > trc_number(job, "threshold") && lead <= STEPS_BEFORE ? streak + 1 : 0;
        if (streak == 1)
            found = (lag){scope.tensor, part, ratio};
        if (streak >= LASTING || (streak > 0 && is_spike && lead > 0))
            return found;
    }
    return (lag){.tensor = TRC_NO_ID};
}

/* Gradients also rise when the rate or a weight has leapt, and that is then the cause. */
static bool has_earlier_cause(const trc_job *job, const trc_departures *departures, lag found) {
    const trc_departure first = departures->first;
    const trc_role role = first.tensor != TRC_NO_ID ? trc_role_of(job, first.tensor) : TRC_ROLE_OTHER;
    return (departures->rate.tensor != TRC_NO_ID &&
            departures->rate.part->step.global <= found.part->step.global) ||
           (role == TRC_ROLE_WEIGHT && first.part->step.global <= found.part->step.global) ||
           (role == TRC_ROLE_UPDATE_RATIO && first.part->step.global < found.part->step.global);
}

/* A lag in only some of a tensor's elements is lost in its mean. But at a steady rate, nothing else lets
 * Adam's update leap. */
static trc_status examine_update(trc_job *job, const trc_departures *departures, double decay,
                                 const trc_step_part *spike) {
    const trc_departure first = departures->first;
    if (first.tensor == TRC_NO_ID || trc_role_of(job, first.tensor) != TRC_ROLE_UPDATE_RATIO ||
        first.factor < LEAP_FACTOR || first.part == spike || first.part->step.in_mode < LEAST_AGE ||
        departures->rate.tensor != TRC_NO_ID || trc_first_with_role(job, TRC_ROLE_LEARNING_RATE) == TRC_NO_ID)
        return TRC_OK;
    const uint32_t weight = trc_meaning_of(job, first.tensor)->of;
    uint32_t moment = 0;
    while (moment < trc_tensor_count(job) &&
           !(trc_meaning_of(job, moment)->of == weight && trc_is_selected(job, moment)))
        moment++;
    if (weight == TRC_NO_ID || moment == trc_tensor_count(job))
        return TRC_OK;
    trc_fire(job, TRC_FINDING(weight, first.part, first.factor, LEAP_FACTOR),
             "Adam's update of %s is %s times its usual size at %s, with no leap of the learning rate and a "
             "beta2 of %s.",
             trc_name(job, weight), trc_shown(first.factor).text, trc_when(job, first.part).text,
             trc_shown_to(decay, 6).text);
    trc_detail(job, "The loss spikes at %s.", trc_when(job, spike).text);
    return TRC_OK;
}

/* Around a point of the curve: a spike of the loss, or else a leap of the gradients' norm. */
static trc_status examine_event(trc_job *job, double decay, trc_curve curve, size_t at, bool is_spike) {
    const trc_run_up run_up = trc_run_up_to(job->scope, curve, at);
    trc_scope scope = run_up.scope;
    scope.last_step =
        curve.parts[at + STEPS_AFTER < curve.count ? at + STEPS_AFTER : curve.count - 1]->step.global;
    lag first = {.tensor = TRC_NO_ID};
    for (scope.tensor = 0; scope.tensor < trc_tensor_count(job); scope.tensor++) {
        const trc_history *moments = NULL;
        if (trc_is_selected(job, scope.tensor))
            TRC_GATHER(trc_need_history(job, scope, &moments));
        if (moments == NULL || moments->series.row_count == 0)
            continue;
        const lag found = find_lag(job, scope, moments, decay, curve.parts[at], is_spike);
        if (found.tensor != TRC_NO_ID &&
            (first.tensor == TRC_NO_ID || found.part->step.global < first.part->step.global ||
             (found.part == first.part && found.ratio > first.ratio)))
            first = found;
    }
    TRC_TRY(trc_job_wait(job));
    if (first.tensor == TRC_NO_ID && !is_spike)
        return TRC_OK;
    trc_departures departures;
    TRC_TRY(trc_need_departures(job, run_up, &departures));
    if (first.tensor == TRC_NO_ID || has_earlier_cause(job, &departures, first))
        return is_spike ? examine_update(job, &departures, decay, curve.parts[at]) : TRC_OK;
    const uint32_t owner = trc_meaning_of(job, first.tensor)->of;
    const uint32_t named = owner != TRC_NO_ID ? owner : first.tensor;
    trc_fire(job, TRC_FINDING(named, first.part, first.ratio, trc_number(job, "threshold")),
             "The gradient of %s is %s times the root of Adam's second moment at %s, with a beta2 of %s.",
             trc_name(job, named), trc_shown(first.ratio).text, trc_when(job, first.part).text,
             trc_shown_to(decay, 6).text);
    if (is_spike)
        trc_detail(job, "The loss spikes at %s.", trc_when(job, curve.parts[at]).text);
    else
        trc_detail(job, "The moment lagged for %d steps or more.", LASTING);
    return TRC_OK;
}

static bool leaps_and_stays(trc_curve norms, size_t at) {
    for (size_t before = at - LASTING; before < at; before++)
        for (size_t after = at; after < at + LASTING; after++)
            if (norms.values[after] <= LEAP_FACTOR * norms.values[before])
                return false;
    return true;
}

static trc_status examine_events(trc_job *job, double decay) {
    trc_loss_spikes spikes = {0};
    if (job->check->main_loss != TRC_NO_ID)
        TRC_TRY(trc_need_loss_spikes(job, job->check->main_loss, &spikes));
    trc_spike spike;
    for (size_t seen = 0;
         seen < MOST_EVENTS && job->outcome.findings.count == 0 && trc_next_loss_spike(job, &spikes, &spike);
         seen++)
        TRC_TRY(examine_event(job, decay, spikes.loss, spike.first, true));
    trc_scope scope = job->scope;
    scope.tensor = trc_first_with_role(job, TRC_ROLE_GRADIENT_NORM);
    trc_curve norms = {0};
    if (scope.tensor != TRC_NO_ID && !job->check->meanings.is_nonstationary)
        TRC_TRY(trc_need_curve(job, scope, trc_mean, &norms));
    for (size_t at = LEAST_AGE, seen = 0;
         at + LASTING <= norms.count && seen < MOST_EVENTS && job->outcome.findings.count == 0; at++) {
        if (leaps_and_stays(norms, at)) {
            seen++;
            TRC_TRY(examine_event(job, decay, norms, at, false));
        }
    }
    return TRC_OK;
}

static trc_status examine(trc_job *job) {
    trc_observations all;
    TRC_TRY(trc_need_observations(job, job->scope, &all));
    /* Among several, the least gives the least ratio. */
    double decay = TRC_UNSET;
    for (size_t at = 0; at < all.count; at++)
        if (trc_is_kind(&all.items[at], "second_moment"))
            decay = fmin(decay, trc_json_member_number(all.items[at].facts, "decay"));
    uint32_t moment = 0;
    while (moment < trc_tensor_count(job) && !trc_is_selected(job, moment))
        moment++;
    if (!(decay > 0 && decay < 1) || moment == trc_tensor_count(job))
        return trc_skip(job);
    TRC_TRY(examine_events(job, decay));
    const trc_observation *step = trc_next_of_kind(all, 0, "second_moment");
    trc_blame_observed(job, step, step->facts);
    return TRC_OK;
}

const trc_rule trc_rule_stale_second_moment = {
    .name = "StaleSecondMoment",
    .trouble = "had gradients that outran Adam",
    .summary = "a gradient rises faster than Adam's second moment can follow",
    .why = "Adam divides by that moment's root, so its updates become several times too large.",
    .condition =
        "The root mean square of a weight's gradient, after clipping, is over `threshold` times the root of "
        "the mean of its second moment. The moment has had 32 updates, and neither the learning rate nor a "
        "weight leapt first. This happens in one of these ways:\n"
        "- In the 16 steps before one of the first four spikes that LossSpike finds.\n"
        "- For 8 steps in a row, around such a spike, or where the gradients' norm leaps tenfold and stays.\n"
        "- A lag in part of a weight also counts, if its update leaps tenfold at a steady rate, before "
        "anything else and before such a spike.",
    .needs = "Pass an Adam optimizer to watch, and record every step.",
    .advice = "Lower beta2, as with betas=(0.9, 0.95), or clip the gradients.",
    .is_announced = true,
    .symptoms = TRC_SYMPTOMS(TRC_INSTABILITY),
    .parameters =
        (const trc_parameter[]){
            {"threshold", TRC_NON_NEGATIVE_NUMBER, 4, "The greatest ratio", NULL}, TRC_SPIKE_PARAMETERS, {0}},
    .suits = suits,
    .examine = examine,
};
