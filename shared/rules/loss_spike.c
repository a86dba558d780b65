#include "checks/losses.h"
#include "checks/spikes.h"

/* A small loss has a long tail of hard batches, so a spike must also stand clear of them, and give back a
 * good part of the fall from the start. */
static double floor_of(double median, double maximum, const void *context) {
    const double start = *(const double *)context;
    if (isnan(median))
        return maximum;
    return median + fmax(fmax(0.1 * fabs(median), 2 * (maximum - median)), (start - median) / 3);
}

static trc_status examine(trc_job *job) {
    trc_curve loss;
    TRC_TRY(trc_need_curve(job, job->scope, trc_mean, &loss));
    if (loss.count <= trc_whole_number(job, "window") / 4 + 1)
        return trc_abstain(job, "The loss was recorded at too few steps. Record it at every step.");
    const double start = trc_median(job, trc_curve_slice(loss, 0, 3));
    size_t hard_batches = 0;
    trc_spike spike;
    for (size_t cursor = 0; trc_next_spike(job, loss, floor_of, &start, &cursor, &spike);) {
        /* Had the model been harmed, the next point would show it. */
        const bool is_lone = spike.recovery == spike.first + 1 && spike.recovery < loss.count;
        if (is_lone && loss.values[spike.peak] < start) {
            hard_batches++;
            continue;
        }
        trc_fire(
            job,
            TRC_FINDING(job->scope.tensor, loss.parts[spike.first], loss.values[spike.peak], spike.threshold),
            "%s spikes at %s, from a median of %s to a peak of %s.", trc_name(job, job->scope.tensor),
            trc_when(job, loss.parts[spike.first]).text, trc_shown(spike.median).text,
            trc_shown(loss.values[spike.peak]).text);
        trc_tell_of_recovery(job, loss, &spike);
    }
    if (hard_batches > 0)
        trc_note(job, "%s jumps at %s, as with a hard batch, but stays under where it began.",
                 trc_name(job, job->scope.tensor), trc_counted(hard_batches, "lone point").text);
    return TRC_OK;
}

const trc_rule trc_rule_loss_spike = {
    .name = "LossSpike",
    .summary = "the loss jumps far above the points before it, unless for one point only and to less than it "
               "began at",
    .needs = TRC_NEEDS_MAIN_LOSS,
    .advice = "Look at that step's batch. If spikes recur, lower the learning rate or Adam's beta2, or clip "
              "the gradients.",
    .parameters = (const trc_parameter[]){TRC_SPIKE_PARAMETERS, {0}},
    .suits = trc_is_watched_loss,
    .is_by_tensor = true,
    .examine = examine,
};
