#include "check/observed/observations.h"

enum { LEAST_BATCHES = 8, LEAST_EXAMPLES = 4, LEAST_OF_CLASS = 2 };

typedef struct {
    size_t batches, pure, mixed; /* a batch with one change of class, as at a class's end, is neither */
    size_t kept, advanced;       /* pure batches that have the class of the last one, or the next class */
    size_t of_other_class;       /* than the first pure batch's */
    double first_class, last_class;
} census;

static double commonest_class(const trc_observation *labels) {
    const cJSON *pair = trc_json_first(labels->facts, "counts");
    return cJSON_IsArray(pair) ? cJSON_GetNumberValue(pair->child) : TRC_UNSET;
}

static void count_batch(census *self, const trc_observation *labels) {
    const double label = commonest_class(labels);
    const double changes = trc_fact(labels, "changes");
    self->batches++;
    self->mixed += changes > 1;
    if (changes != 0)
        return;
    if (self->pure++ == 0)
        self->first_class = label;
    else if (label == self->last_class)
        self->kept++;
    else if (trc_fact(labels, "classes") > 2 && (label > self->last_class || label == self->first_class))
        self->advanced += label <= self->last_class + 2;
    self->of_other_class += label != self->first_class;
    self->last_class = label;
}

/* A rare class leaves batches of the common one alone. A GAN's real and fake targets take turns. */
static bool is_sorted(const census *self) {
    return self->batches >= LEAST_BATCHES && self->mixed == 0 && 3 * self->pure >= self->batches &&
           self->pure >= 2 * (size_t)LEAST_OF_CLASS && self->of_other_class >= LEAST_OF_CLASS &&
           10 * (self->kept + self->advanced) >= 7 * (self->pure - 1);
}

static trc_status examine(trc_job *job) {
    trc_observations all;
    census found = {0};
    TRC_TRY(trc_need_observations(job, job->scope, &all));
    for (size_t at = 0; at < all.count && !job->check->meanings.is_nonstationary; at++) {
        const trc_observation *each = &all.items[at];
        if (!trc_is_kind(each, "labels") || isnan(trc_fact(each, "changes")) ||
            !(trc_fact(each, "examples") >= LEAST_EXAMPLES))
            continue;
        count_batch(&found, each);
        if (!is_sorted(&found))
            continue;
        trc_fire(
            job, TRC_OBSERVED(each),
            "The batches come class by class: of the %zu that were seen up to %s, %zu had one class alone.",
            found.batches, trc_when(job, each->part).text, found.pure);
        const trc_observation *loaded = trc_next_of_kind(all, 0, "loaded");
        const trc_observation *line = trc_fact_is(loaded, "order", "sequential") ? loaded : each;
        trc_blame_observed(job, line, line->facts);
        return TRC_OK;
    }
    return found.batches > 0 ? TRC_OK : trc_skip(job);
}

const trc_rule trc_rule_unshuffled_labels = {
    .name = "UnshuffledLabels",
    .trouble = "trained on unshuffled labels",
    .summary = "the training batches come one class after another",
    .why = "The model learns to predict the latest class, and forgets the others.",
    .condition = "Among at least 8 batches of 4 labels or more, none changes class twice, and a third have "
                 "one class alone. Those are of two classes or more, and mostly keep the class of the one "
                 "before, or go on to the next.",
    .needs =
        "Record a PyTorch classifier with watch, leave trace on, and use one of PyTorch's loss functions.",
    .advice = "Shuffle the training set: DataLoader(..., shuffle=True), or index it by torch.randperm in "
              "each epoch.",
    .is_fact = true,
    .is_announced = true,
    .symptoms = TRC_SYMPTOMS("ClassImbalance", "Overfit", "Overtraining", "Confusion", TRC_POOR_LEARNING,
                             TRC_INSTABILITY),
    .examine = examine,
};
