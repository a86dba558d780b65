#include "check/analysis/annealing.h"
#include "check/analysis/losses.h"
#include "check/analysis/tiny_batches.h"
#include "check/analysis/unfreezing.h"

#include <stdlib.h>

enum { MOST_NAMED = 3, MOST_SUMMED_ROWS = 1 << 20 };

static double log_of_norm(const trc_figures *figures) {
    return figures->of[TRC_STAT_L2] > 0 ? log(figures->of[TRC_STAT_L2]) : TRC_UNSET;
}

static double norm_of(const trc_figures *figures) {
    return figures->of[TRC_STAT_L2];
}

static double floor_of(double median, double maximum, const void *context) {
    (void)context;
    return fmax(median, maximum) + log(2);
}

static bool is_gradient(const trc_job *job, uint32_t tensor) {
    return trc_role_of(job, tensor) == TRC_ROLE_GRADIENT && trc_is_selected(job, tensor);
}

static trc_status sum_gradients(trc_job *job, trc_scope scope, trc_curve *norms) {
    trc_parts parts;
    TRC_TRY(trc_parts_in(job, scope, &parts));
    double *squares = trc_job_allocate(job, parts.count, sizeof *squares);
    if (squares == NULL)
        return TRC_NO_MEMORY;
    size_t gradients = 0;
    for (uint32_t tensor = 0; tensor < trc_tensor_count(job); tensor++)
        gradients += is_gradient(job, tensor);
    if ((double)gradients * (double)parts.count > MOST_SUMMED_ROWS)
        return trc_abstain(job, "The gradients are too many to add up. Record their norm, as watch does, or "
                                "narrow the steps with start_step.");
    for (scope.tensor = 0; parts.count >= TRC_LEAST_SPIKE_POINTS && scope.tensor < trc_tensor_count(job);
         scope.tensor++) {
        const trc_history *history = NULL;
        if (is_gradient(job, scope.tensor))
            TRC_GATHER(trc_need_history(job, scope, &history));
        for (size_t row = 0, at = 0; history != NULL && row < history->series.row_count; row++) {
            while (parts.items[at] != trc_part_at(history, row))
                at++;
            const double norm = trc_flags_at(history, row) & TRC_NON_FINITE
                                    ? TRC_UNSET
                                    : trc_figure_at(history, TRC_STAT_L2, row);
            squares[at] += norm * norm;
        }
    }
    TRC_TRY(trc_job_wait(job));
    TRC_TRY(trc_curve_new(job, parts.count, norms));
    for (size_t at = 0; at < parts.count; at++)
        trc_curve_add(norms, parts.items[at], squares[at] > 0 ? log(squares[at]) / 2 : TRC_UNSET);
    return TRC_OK;
}

static trc_status name_layers(trc_job *job, trc_scope scope, trc_curve norms, const trc_spike *spike) {
    scope.first_step =
        norms.parts[spike->first > TRC_GROUP_STEPS ? spike->first - TRC_GROUP_STEPS : 0]->step.global;
    scope.last_step = norms.parts[spike->peak]->step.global;
    double *gains = trc_job_allocate(job, trc_tensor_count(job), sizeof *gains);
    if (gains == NULL)
        return TRC_NO_MEMORY;
    for (scope.tensor = 0; scope.tensor < trc_tensor_count(job); scope.tensor++) {
        trc_curve own = {0};
        if (is_gradient(job, scope.tensor))
            TRC_GATHER(trc_need_curve(job, scope, norm_of, &own));
        if (own.count < 2)
            continue;
        const size_t before = own.count - 1 < TRC_GROUP_STEPS ? own.count - 1 : TRC_GROUP_STEPS;
        const double usual = trc_median(job, trc_curve_slice(own, 0, before));
        gains[scope.tensor] = usual > 0 ? own.values[own.count - 1] / usual : 0;
    }
    TRC_TRY(trc_job_wait(job));
    trc_prose names = {0};
    for (size_t named = 0; named < MOST_NAMED; named++) {
        uint32_t most = 0;
        for (uint32_t tensor = 0; tensor < trc_tensor_count(job); tensor++)
            most = gains[tensor] > gains[most] ? tensor : most;
        if (gains[most] > 1)
            trc_prose_add(&names, "%s%s (%s times)", named > 0 ? ", " : "", trc_name(job, most),
                          trc_shown(gains[most]).text);
        gains[most] = 0;
    }
    if (names.bytes.count > 0)
        trc_detail(job, "It grew most in %s.", trc_prose_text(&names));
    free(names.bytes.items);
    return names.failed ? TRC_NO_MEMORY : TRC_OK;
}

static trc_status examine(trc_job *job) {
    const uint32_t recorded = trc_first_with_role(job, TRC_ROLE_GRADIENT_NORM);
    const uint32_t gradient = trc_first_with_role(job, TRC_ROLE_GRADIENT);
    /* Where a step has several modes, they may have no mode, though the loss has. */
    trc_scope scope = job->trial->catalog.modes_share_steps
                          ? trc_scope_of(job, recorded != TRC_NO_ID ? recorded : gradient)
                          : job->scope;
    scope.tensor = recorded;
    trc_curve norms = {0};
    TRC_TRY(trc_end_at_convergence(job, &scope));
    TRC_TRY(recorded != TRC_NO_ID ? trc_need_curve(job, scope, log_of_norm, &norms)
                                  : sum_gradients(job, scope, &norms));
    if (norms.count < TRC_LEAST_SPIKE_POINTS)
        return trc_skip(job);
    trc_spike spike;
    trc_curve batch_sizes = {0};
    trc_annealing annealing;
    TRC_TRY(trc_need_annealing(job, recorded, norms, &annealing));
    trc_spike_search search = {.curve = norms, .is_logarithmic = true, .floor_of = floor_of};
    while (trc_next_spike(job, &search, &spike)) {
        bool is_new_level =
            trc_annealing_explains(&annealing, norms, &spike, exp(norms.values[spike.first] - spike.median));
        if (!is_new_level)
            TRC_TRY(trc_need_unfreezing(job, scope, norms, &spike, &is_new_level));
        if (is_new_level) {
            trc_spike_search_restart(&search, &spike);
            continue;
        }
        if (batch_sizes.parts == NULL)
            TRC_TRY(trc_need_batch_sizes(job, &batch_sizes));
        if (trc_is_tiny_batch(batch_sizes, norms.parts[spike.peak]))
            continue;
        const double peak = exp(norms.values[spike.peak]);
        trc_fire(job, TRC_FINDING(recorded, norms.parts[spike.first], peak, exp(spike.threshold)),
                 "The gradients' norm spikes at %s, from a median of %s to a peak of %s.",
                 trc_when(job, norms.parts[spike.first]).text, trc_shown(exp(spike.median)).text,
                 trc_shown(peak).text);
        if (job->outcome.findings.count == 1)
            TRC_TRY(name_layers(job, scope, norms, &spike));
        trc_tell_of_recovery(job, norms, &spike);
    }
    return TRC_OK;
}

const trc_rule trc_rule_grad_norm_spike = {
    .name = "GradNormSpike",
    .trouble = "had a spike in the gradient norm",
    .summary = "the global norm of the gradients jumps far above the points before it",
    .why = "One such update can undo much training. The report names the layers whose gradients grew most.",
    .condition = "The norm's logarithm is more than `deviations` robust standard deviations above the median "
                 "of the `window` before it, and the norm is twice the window's highest. Before the window "
                 "has filled, five times the highest of the last eight points also counts. A rise that comes "
                 "from unfreezing layers, or with a batch of under four examples, does not count.",
    .needs = "Record the gradients at every step, as watch does.",
    .advice = "Look at that step's batch, and clip the gradients if you do not.",
    .parameters = (const trc_parameter[]){TRC_SPIKE_PARAMETERS, {0}},
    .examine = examine,
};
