#include "check/analysis/layers.h"
#include "check/analysis/losses.h"

enum { LEAST_STEPS = 5 };

/* A rectifier's output; or its input, where those were recorded in its place. */
static bool suits(const trc_job *job, uint32_t tensor) {
    if (trc_has_trait(job, tensor, TRC_ENTERS_RELU))
        return true;
    const bool follows_input = tensor > 0 && trc_has_trait(job, tensor - 1, TRC_ENTERS_RELU);
    return trc_meaning_of(job, tensor)->dead_units != TRC_NO_ID ||
           (trc_has_trait(job, tensor, TRC_LEAVES_RELU) && !follows_input);
}

typedef struct {
    uint32_t tensor;
    double variance;
} layer;

static void report_drift(trc_job *job, const trc_step_part *part, layer first, layer last, size_t steps) {
    const double factor = pow(last.variance / first.variance, 1 / (double)steps);
    trc_fire(job, TRC_FINDING(last.tensor, part, fmax(factor, 1 / factor), trc_number(job, "threshold")),
             "The activations' variance %s %s times with each layer at %s: from %s in %s to %s in %s.",
             factor > 1 ? "grows" : "shrinks", trc_shown(fmax(factor, 1 / factor)).text,
             trc_when(job, part).text, trc_shown(first.variance).text, trc_name(job, first.tensor),
             trc_shown(last.variance).text, trc_name(job, last.tensor));
}

/* One jump may be by design; two in a row the same way are a trend. */
static void find_drift(trc_job *job, const trc_step_part *part, const layer *layers, size_t count) {
    const double threshold = trc_number(job, "threshold");
    for (size_t first = 0; first + 2 < count; first++) {
        const bool grows = layers[first + 1].variance > layers[first].variance;
        size_t last = first;
        while (last + 1 < count && (grows ? layers[last + 1].variance > threshold * layers[last].variance
                                          : layers[last].variance > threshold * layers[last + 1].variance))
            last++;
        if (last - first >= 2) {
            report_drift(job, part, layers[first], layers[last], last - first);
            return;
        }
    }
}

static trc_status examine_first_step(trc_job *job, trc_scope scope, const trc_step_part *part) {
    layer *layers = trc_job_allocate(job, trc_tensor_count(job), sizeof *layers);
    if (layers == NULL)
        return TRC_NO_MEMORY;
    size_t count = 0;
    scope.first_step = scope.last_step = part->step.global;
    for (scope.tensor = 0; scope.tensor < trc_tensor_count(job); scope.tensor++) {
        const trc_history *history = NULL;
        if (trc_is_selected(job, scope.tensor))
            TRC_GATHER(trc_need_history(job, scope, &history));
        const double std =
            history != NULL && history->series.row_count > 0 ? trc_figure_at(history, TRC_STAT_STD, 0) : 0;
        if (std > 0)
            layers[count++] = (layer){scope.tensor, std * std};
    }
    TRC_TRY(trc_job_wait(job));
    find_drift(job, part, layers, count);
    job->outcome.is_evaluated = count > 2;
    return TRC_OK;
}

static double span_of(const trc_intervals *bins, const trc_step_part *part, const void *context) {
    (void)part;
    (void)context;
    return trc_intervals_quantile(bins->items, bins->count, 0.95) -
           trc_intervals_quantile(bins->items, bins->count, 0.05);
}

/* Large models have narrow gradients as a rule, so they count only if the loss is stuck too. */
static trc_status examine_stuck_start(trc_job *job, trc_scope scope) {
    const size_t patience = trc_whole_number(job, "patience");
    trc_curve loss = {0};
    if (job->check->main_loss != TRC_NO_ID)
        TRC_TRY(trc_need_curve(job, trc_scope_of(job, job->check->main_loss), trc_mean, &loss));
    const size_t wanted = trc_whole_number(job, "steps");
    const size_t fitted = loss.count / (patience + 1);
    const bool is_short =
        trc_has_ended(job) && !trc_is_given(job, "steps") && fitted >= LEAST_STEPS && fitted < wanted;
    const size_t steps = is_short ? fitted : wanted;
    if (loss.count / steps <= patience)
        return TRC_OK;
    const trc_curve start = trc_curve_slice(loss, 0, steps);
    const double margin = fmax(2 * trc_median_error(job, start), 0.01 * fabs(trc_median(job, start)));
    const bool has_fallen =
        trc_median(job, trc_curve_slice(loss, steps * patience, steps)) < trc_median(job, start) - margin;
    double widest = TRC_UNSET;
    scope.last_step = start.parts[start.count - 1]->step.global;
    for (scope.tensor = 0; !has_fallen && scope.tensor < trc_tensor_count(job); scope.tensor++) {
        trc_curve spans = {0};
        if (trc_role_of(job, scope.tensor) == TRC_ROLE_GRADIENT &&
            !trc_has_trait(job, scope.tensor, TRC_OF_BIAS))
            TRC_GATHER(trc_need_histogram_curve(job, scope, span_of, NULL, &spans));
        widest = fmax(widest, trc_median(job, spans));
    }
    TRC_TRY(trc_job_wait(job));
    job->outcome.is_evaluated |= has_fallen || !isnan(widest);
    if (widest < trc_number(job, "distribution_range"))
        trc_fire(job, TRC_FINDING(TRC_NO_ID, start.parts[0], widest, trc_number(job, "distribution_range")),
                 "No weight's gradient spans more than %s from its 5th to its 95th percentile %s, and the "
                 "loss is no lower %s later.",
                 trc_shown(widest).text, trc_during(job, start).text,
                 trc_counted(steps * patience, "point").text);
    return TRC_OK;
}

static trc_status examine(trc_job *job) {
    trc_parts parts;
    TRC_TRY(trc_parts_in(job, job->scope, &parts));
    if (parts.count == 0)
        return trc_skip(job);
    if (parts.items[0]->step.in_mode >= (int64_t)trc_whole_number(job, "steps"))
        return trc_abstain(job, "The recording does not have the first steps of training.");
    TRC_TRY(examine_first_step(job, job->scope, parts.items[0]));
    return job->outcome.findings.count > 0 ? TRC_OK : examine_stuck_start(job, job->scope);
}

const trc_rule trc_rule_poor_weight_initialization = {
    .name = "PoorWeightInitialization",
    .trouble = "had a poor initialisation",
    .summary = "the activations' variance grows or shrinks from layer to layer at the first step, or the "
               "first gradients are tiny and the loss is stuck",
    .why = "A scale that is wrong in each layer compounds with depth.",
    .condition = "The variance changes by more than `threshold` times from one ReLU to the next, twice in a "
                 "row in the same direction. Or every weight's gradient spans less than `distribution_range` "
                 "in the first `steps` steps, and the loss is no lower `patience` times `steps` later.",
    .needs =
        "Record three rectifiers' inputs or outputs, or the loss and the gradients, from the first step.",
    .advice =
        "Scale each layer's initial weights by its number of inputs, as Kaiming's and Xavier's schemes do.",
    .parameters =
        (const trc_parameter[]){
            {"activation_inputs_regex", TRC_PATTERNS, TRC_UNSET, "The same as tensor_regex", NULL},
            {"threshold", TRC_NUMBER, 10, "The greatest ratio of neighbouring layers' variances", NULL},
            {"distribution_range", TRC_NUMBER, 0.001,
             "The least span of a gradient, from its 5th to its 95th percentile", NULL},
            {"patience", TRC_POSITIVE_WHOLE_NUMBER, 5,
             "How long the loss may take to fall, in multiples of steps", NULL},
            {"steps", TRC_POSITIVE_WHOLE_NUMBER, 10, "How many recorded steps count as the start", NULL},
            {0}},
    .suits = suits,
    .pattern_parameter = "activation_inputs_regex",
    .examine = examine,
};
