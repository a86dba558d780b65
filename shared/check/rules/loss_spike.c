#include "check/analysis/departures.h"
#include "check/analysis/loss_spikes.h"
#include "check/analysis/losses.h"

#include <inttypes.h>

enum { MOST_EXPLAINED = 3 };

static void add_lead(trc_prose *told, trc_departure departure, const trc_step_part *spike) {
    const trc_mode mode = spike->step.mode;
    const int64_t lead = trc_step_number(spike->step, mode) - trc_step_number(departure.part->step, mode);
    trc_prose_add(told, "%s times its usual size, ", trc_shown(departure.factor).text);
    if (lead > 0)
        trc_prose_add(told, "%s before the loss.", trc_counted((size_t)lead, "step").text);
    else
        trc_prose_add(told, "in the same step as the loss.");
}

static void add_departures(const trc_job *job, trc_prose *told, const trc_departures *departures,
                           const trc_step_part *spike) {
    if (departures->first.tensor != TRC_NO_ID) {
        trc_prose_add(told, "Of the layers' tensors, %s left its range first: ",
                      trc_name(job, departures->first.tensor));
        add_lead(told, departures->first, spike);
    } else if (departures->is_known) {
        trc_prose_add(told, "No recorded gradient, update or activation had left its usual range.");
    }
    if (departures->rate.tensor != TRC_NO_ID) {
        trc_prose_add(told, "%s%s rose to ", told->bytes.count > 0 ? " " : "",
                      trc_name(job, departures->rate.tensor));
        add_lead(told, departures->rate, spike);
    }
}

static void add_batch(const trc_job *job, trc_prose *told, const trc_odd_batch *batch,
                      const trc_step_part *spike) {
    if (batch->tensor != TRC_NO_ID)
        trc_prose_add(told, "The batch was unusual: the %s of %s was %s, after %s to %s.",
                      trc_statistic_name(batch->statistic), trc_name(job, batch->tensor),
                      trc_shown(batch->value).text, trc_shown(batch->low).text, trc_shown(batch->high).text);
    else if (batch->is_known)
        trc_prose_add(told, "The statistics of the recorded inputs were as usual.");
    const trc_catalog *catalog = &job->trial->catalog;
    uint32_t kept = TRC_NO_ID;
    for (uint32_t tensor = 0; tensor < trc_tensor_count(job); tensor++)
        if ((kept == TRC_NO_ID || tensor == batch->tensor) && trc_role_of(job, tensor) == TRC_ROLE_INPUT &&
            trc_catalog_sample(catalog, tensor, spike).has_stored_value)
            kept = tensor;
    if (kept == TRC_NO_ID)
        return;
    trc_prose_add(told, "%sThe batch is stored: trialscope value TRIAL %s --step %" PRId64,
                  told->bytes.count > 0 ? " " : "", trc_name(job, kept), spike->step.global);
    if (catalog->workers.texts.count > 1)
        trc_prose_add(told, " --worker %s", catalog->workers.texts.items[spike->worker]);
}

static void tell(trc_job *job, trc_prose *told) {
    if (told->bytes.count > 0)
        trc_detail(job, "%s", trc_prose_text(told));
    job->outcome.lacks_memory |= told->failed;
    trc_prose_release(told);
}

static trc_status explain(trc_job *job, trc_curve loss, size_t at) {
    const trc_run_up run_up = trc_run_up_to(job->scope, loss, at);
    trc_departures departures;
    trc_odd_batch batch;
    TRC_TRY(trc_need_departures(job, run_up, &departures));
    TRC_TRY(trc_need_odd_batch(job, run_up, &batch));
    trc_prose of_layers = {0};
    trc_prose of_batch = {0};
    add_departures(job, &of_layers, &departures, loss.parts[at]);
    tell(job, &of_layers);
    add_batch(job, &of_batch, &batch, loss.parts[at]);
    tell(job, &of_batch);
    return TRC_OK;
}

static trc_status examine(trc_job *job) {
    trc_loss_spikes spikes;
    TRC_TRY(trc_need_loss_spikes(job, job->scope.tensor, &spikes));
    const trc_curve loss = spikes.loss;
    if (loss.count < TRC_LEAST_SPIKE_POINTS)
        return trc_abstain(job, "The loss was recorded at too few steps. Record it more often.");
    for (trc_spike spike; trc_next_loss_spike(job, &spikes, &spike);) {
        trc_fire(
            job,
            TRC_FINDING(job->scope.tensor, loss.parts[spike.first], loss.values[spike.peak], spike.threshold),
            "%s spikes at %s, from a median of %s to a peak of %s.", trc_name(job, job->scope.tensor),
            trc_when(job, loss.parts[spike.first]).text, trc_shown(spike.median).text,
            trc_shown(loss.values[spike.peak]).text);
        if (job->outcome.findings.count <= MOST_EXPLAINED && job->trial->traits->has_common_steps)
            TRC_TRY(explain(job, loss, spike.first));
        if (!trc_is_running(job) || spike.recovery < loss.count)
            trc_tell_of_recovery(job, loss, &spike);
    }
    if (spikes.hard_batches > 0)
        trc_note(job, "%s jumps at %s, as with a hard batch, but stays under where it began.",
                 trc_name(job, job->scope.tensor), trc_counted(spikes.hard_batches, "lone point").text);
    return TRC_OK;
}

const trc_rule trc_rule_loss_spike = {
    .name = "LossSpike",
    .trouble = "had a spike in the loss",
    .summary = "the loss jumps far above the points before it",
    .why = "A spike points at a bad batch or an unstable optimizer, and can come before a divergence. The "
           "report says which layer's weight, activation, gradient or update left its range first, and "
           "whether the batch was unusual.",
    .condition =
        "A point is more than `deviations` robust standard deviations above the median of the `window` "
        "before it. It is also twice as far above that median as the window's highest point, and undoes a "
        "third of the loss's fall so far. A single such point that stays under the starting loss is only "
        "noted. Before the window has filled, three times the highest of the last eight points also counts. "
        "A batch of under four examples never does, unless they are sequences of tokens.",
    .needs = TRC_NEEDS_LOSS,
    .advice = "Look at that step's batch. If spikes recur, lower the learning rate or Adam's beta2, or clip "
              "the gradients.",
    .is_announced = true,
    .symptoms = TRC_SYMPTOMS("GradNormSpike"),
    .parameters = (const trc_parameter[]){TRC_SPIKE_PARAMETERS, {0}},
    .suits = trc_is_judged_loss,
    .is_by_tensor = true,
    .examine = examine,
};
