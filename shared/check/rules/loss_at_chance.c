#include "check/analysis/losses.h"
#include "check/observed/observations.h"
#include "tensor/dtype.h"

enum {
    LEAST_POINTS = 8,
    LEAST_STEPS = 80,
    LEAST_WHILE_RUNNING = 1000,
    LEAST_EXAMPLES = 64,
    LEAST_UPDATES = 32,
    MOST_CLASSES = 1024
};

#define TOLERANCE 0.05
#define MOST_ERROR 0.2 /* of the baseline, which a few labels of a rare class do not give */

/* Of the labels that were read. */
typedef struct {
    const trc_observation *last;
    double examples, variance;
    double *counts, counted; /* by class */
    bool have_varied;        /* their counts */
    /* Of the last look */
    double late_examples, loss, mismatched_loss;
} sample;

static void add_counts(sample *self, const trc_observation *labels) {
    for (const cJSON *pair = trc_json_first(labels->facts, "counts"); pair != NULL; pair = pair->next) {
        const double label = cJSON_GetNumberValue(cJSON_GetArrayItem(pair, 0));
        const double count = cJSON_GetNumberValue(cJSON_GetArrayItem(pair, 1));
        if (label >= 0 && label < MOST_CLASSES && count > 0) {
            self->counts[(size_t)label] += count;
            self->counted += count;
        }
    }
}

static void add_labels(sample *self, const trc_observation *labels) {
    const double examples = trc_fact(labels, "examples");
    if (self->last != NULL) {
        self->have_varied |= !cJSON_Compare(trc_json_member(labels->facts, "counts"),
                                            trc_json_member(self->last->facts, "counts"), true);
        if (labels->look != self->last->look)
            self->late_examples = self->loss = self->mismatched_loss = 0;
    }
    add_counts(self, labels);
    self->last = labels;
    self->examples += examples;
    self->variance += examples * trc_fact(labels, "variance");
    self->late_examples += examples;
    self->loss += examples * trc_fact(labels, "loss");
    self->mismatched_loss += examples * trc_fact(labels, "mismatchedLoss");
}

/* The loss of the best constant answer, and the standard error of that. */
typedef struct {
    double loss, error;
} baseline;

static baseline baseline_of(const sample *labels) {
    if (labels->counted == 0) {
        const double variance = labels->variance / labels->examples;
        return (baseline){variance, variance * sqrt(2 / labels->examples)};
    }
    double entropy = 0;
    double square = 0;
    double present = 0;
    for (size_t label = 0; label < MOST_CLASSES; label++) {
        const double share = labels->counts[label] / labels->counted;
        present += share > 0;
        entropy -= share > 0 ? share * log(share) : 0;
        square += share > 0 ? share * log(share) * log(share) : 0;
    }
    /* A sample's entropy is too low, by Miller and Madow's term. */
    const double bias = (present - 1) / (2 * labels->counted);
    return (baseline){fmin(entropy + bias, log(trc_fact(labels->last, "classes"))),
                      sqrt(fmax(square - entropy * entropy, 0) / labels->counted) + bias};
}

static double mean_of(trc_curve curve) {
    double sum = 0;
    for (size_t at = 0; at < curve.count; at++)
        sum += curve.values[at];
    return sum / (double)curve.count;
}

/* Its opponent keeps a discriminator at chance. */
static bool has_opponent(const trc_job *job, trc_observations all, const sample *labels) {
    for (size_t at = 0; at < all.count; at++)
        if (trc_is_kind(&all.items[at], "update") &&
            cJSON_IsFalse(trc_json_member(all.items[at].facts, "isOfModel")))
            return true;
    return job->check->meanings.is_nonstationary ||
           (trc_fact(labels->last, "classes") == 2 && !labels->have_varied);
}

static void report(trc_job *job, const sample *labels, trc_curve last, baseline chance) {
    const uint32_t tensor = job->check->main_loss;
    const trc_step_part *part = last.parts[last.count - 1];
    trc_fire(job, TRC_FINDING(tensor, part, mean_of(last), chance.loss),
             "%s has levelled off at %s by %s, and %s alone would give %s.", trc_name(job, tensor),
             trc_shown(mean_of(last)).text, trc_when(job, part).text,
             labels->counted > 0 ? "the labels' counts" : "the targets' mean", trc_shown(chance.loss).text);
    trc_detail(job,
               "At %s, the outputs fitted other examples' labels about as well as their own: %s against %s.",
               trc_when(job, labels->last->part).text,
               trc_shown(labels->mismatched_loss / labels->late_examples).text,
               trc_shown(labels->loss / labels->late_examples).text);
}

static trc_status examine(trc_job *job) {
    trc_observations all;
    sample labels = {.counts = trc_job_allocate(job, MOST_CLASSES, sizeof(double))};
    TRC_TRY(labels.counts != NULL ? trc_need_observations(job, job->scope, &all) : TRC_NO_MEMORY);
    for (size_t at = 0; at < all.count; at++)
        if (trc_is_kind(&all.items[at], "labels"))
            add_labels(&labels, &all.items[at]);
    const uint32_t tensor = job->check->main_loss;
    if (tensor == TRC_NO_ID || labels.last == NULL || !(labels.examples >= LEAST_EXAMPLES) ||
        !(trc_fact(labels.last, "updates") >= LEAST_UPDATES) || has_opponent(job, all, &labels))
        return trc_skip(job);
    if (labels.loss < (1 - 2 * TOLERANCE) * labels.mismatched_loss)
        return TRC_OK;
    trc_curve loss;
    TRC_TRY(trc_need_loss(job, tensor, &loss));
    if (loss.count < LEAST_POINTS ||
        trc_steps_spanned(loss) < (trc_is_running(job) ? LEAST_WHILE_RUNNING : LEAST_STEPS))
        return trc_skip(job);
    const size_t quarter = loss.count / 4;
    const trc_curve last = trc_curve_slice(loss, loss.count - quarter, quarter);
    const double end = mean_of(last);
    const double late = mean_of(trc_curve_slice(loss, loss.count - 2 * quarter, quarter));
    const double noise = trc_noise(job, last) / sqrt((double)quarter);
    const baseline chance = baseline_of(&labels);
    if (chance.error < MOST_ERROR * chance.loss &&
        fabs(end - chance.loss) <= TOLERANCE * chance.loss + 2 * trc_hypot(chance.error, noise) &&
        late - end <= TOLERANCE / 3 * end + 3 * noise)
        report(job, &labels, last, chance);
    return TRC_OK;
}

const trc_rule trc_rule_loss_at_chance = {
    .name = "LossAtChance",
    .trouble = "stayed at chance",
    .summary = "the loss stays at what the labels alone would give, with no inputs",
    .why = "The model learns nothing from its inputs, which is what happens when they are parted from their "
           "labels.",
    .condition =
        "Over the last quarter of the run, the loss no longer falls, and is within 5%, plus noise, of the "
        "labels' entropy or the targets' variance. At the latest look, the outputs also fitted their own "
        "labels no more than 10% better than other examples'. It takes 80 steps, or 1,000 while the job "
        "runs. Discriminators pass, and so does a class too rare to be counted.",
    .needs = "Record a PyTorch model with watch for 80 steps, leave trace on, and use PyTorch's "
             "cross_entropy, nll_loss, mse_loss or a binary cross-entropy.",
    .advice = "Look at a few inputs beside their labels. Shuffle both by one permutation, and check that "
              "preprocessing leaves something of the inputs.",
    .is_announced = true,
    .symptoms = TRC_SYMPTOMS("LossNotDecreasing", "Confusion"),
    .examine = examine,
};
