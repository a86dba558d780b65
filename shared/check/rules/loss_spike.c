#include "check/analysis/annealing.h"
#include "check/analysis/losses.h"
#include "check/analysis/spikes.h"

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
    TRC_TRY(trc_need_loss(job, job->scope.tensor, &loss));
    if (loss.count < TRC_LEAST_SPIKE_POINTS)
        return trc_abstain(job, "The loss was recorded at too few steps. Record it more often.");
    trc_annealing annealing;
    TRC_TRY(trc_need_annealing(job, job->scope.tensor, loss, &annealing));
    const double start = trc_median(job, trc_curve_slice(loss, 0, 3));
    size_t hard_batches = 0;
    trc_spike spike;
    trc_spike_search search = {.curve = loss, .floor_of = floor_of, .context = &start};
    while (trc_next_spike(job, &search, &spike)) {
        if (trc_annealing_explains(&annealing, loss, &spike, fabs(loss.values[spike.first] / spike.median))) {
            trc_spike_search_restart(&search, &spike);
            continue;
        }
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
    .summary = "the loss jumps far above the points before it",
    .why = "A spike points at a bad batch or an unstable optimizer, and can come before a divergence.",
    .condition =
        "A point is more than `deviations` robust standard deviations above the median of the `window` "
        "before it. It is also twice as far above that median as the window's highest point, and undoes a "
        "third of the loss's fall so far. A single such point that stays under the starting loss is only "
        "noted. Before the window has filled, three times the highest of the last eight points also counts.",
    .needs = TRC_NEEDS_LOSS,
    .advice = "Look at that step's batch. If spikes recur, lower the learning rate or Adam's beta2, or clip "
              "the gradients.",
    .parameters = (const trc_parameter[]){TRC_SPIKE_PARAMETERS, {0}},
    .suits = trc_is_judged_loss,
    .is_by_tensor = true,
    .examine = examine,
};
