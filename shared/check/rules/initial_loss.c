#include "check/observed/observations.h"

/* The usual schemes give a layer a gain of 0.6 to 1.5, and standardised inputs have a size of 1. */
static const double WIDE_GAIN = 3.5, LARGE_INPUT = 5;
/* With smoothing, a class that is masked out with a huge negative logit counts towards the loss. */
static const double MASKED_LOSS = 500;

static bool has_large_input(const cJSON *start) {
    return trc_json_member_number(start, "inputSize") > LARGE_INPUT;
}

static bool has_wide_layer(const cJSON *start) {
    return trc_json_member_number(start, "gain") > WIDE_GAIN &&
           trc_json_member_text(start, "widestLayer") != NULL;
}

/* A model that has learned something else may be confidently wrong. */
static bool was_trained(const cJSON *start) {
    return trc_json_member_is_true(start, "hasStartStep") ||
           trc_json_member_is_true(start, "hasTrainedNorms") ||
           trc_json_member_is_true(start, "hasOptimizerState") ||
           trc_json_member_is_true(start, "hasFrozenLayers") ||
           (trc_json_member_is_true(start, "hasMovedBiases") && !has_wide_layer(start));
}

/* Contrastive and margin losses scale their logits on purpose. In the first, each example is its own class.
 */
static bool is_plain_classification(const cJSON *loss, const cJSON *start) {
    const cJSON *labels = trc_json_member(loss, "labels");
    const double classes = trc_json_member_number(loss, "classes");
    const bool is_contrastive = trc_json_member_number(labels, "count") == classes &&
                                trc_json_member_number(labels, "distinct") == classes;
    return classes >= 2 && labels != NULL && !is_contrastive &&
           !trc_json_member_is_true(loss, "isWeighted") &&
           !trc_json_member_is_true(start, "isOfSimilarities") &&
           !(trc_json_member_is_true(start, "isSmoothed") &&
             trc_json_member_number(loss, "value") > MASKED_LOSS);
}

static void explain(trc_job *job, const cJSON *start) {
    if (has_large_input(start)) {
        trc_detail(job, "The model's inputs have a root mean square of %s.",
                   trc_shown(trc_json_member_number(start, "inputSize")).text);
        trc_advise(job, "Standardise the inputs, to a mean of 0 and a variance of 1.");
    }
    if (has_wide_layer(start))
        trc_detail(job, "The weights of layer %s multiply the size of its input by about %s.",
                   trc_json_member_text(start, "widestLayer"),
                   trc_shown(trc_json_member_number(start, "gain")).text);
}

static void judge(trc_job *job, const trc_observation *loss, const cJSON *start) {
    const char *op = trc_json_member_text(loss->facts, "op");
    const double value = trc_fact(loss, "value");
    const double classes = trc_fact(loss, "classes"), chance = log(classes);
    const double threshold = fmax(trc_number(job, "factor") * chance, chance + trc_number(job, "margin"));
    if (op == NULL || !(value > threshold) || !is_plain_classification(loss->facts, start) ||
        was_trained(start))
        return;
    trc_fire(job, TRC_FINDING(TRC_NO_ID, loss->part, value, threshold),
             "The first %s is %s, where an even guess among %s classes gives %s.", op, trc_shown(value).text,
             trc_shown_to(classes, 10).text, trc_shown(chance).text);
    trc_blame_observed(job, loss, loss->facts);
    explain(job, start);
}

static trc_status examine(trc_job *job) {
    trc_observations all;
    TRC_TRY(trc_need_observations(job, job->scope, &all));
    if (trc_next_of_kind(all, 0, "loss") == NULL)
        return trc_skip(job);
    const trc_observation *start = trc_next_of_kind(all, 0, "first_loss"), *loss = NULL;
    for (const trc_observation *each = all.items; start != NULL && each < start; each++)
        loss = trc_is_kind(each, "loss") ? each : loss;
    if (loss != NULL && loss->attempt == 0 && trc_fact_is_true(loss, "tracksGradients"))
        judge(job, loss, start->facts);
    return TRC_OK;
}

const trc_rule trc_rule_initial_loss = {
    .name = "InitialLoss",
    .trouble = "began with too high a loss",
    .summary = "a new classifier's first loss is far above that of an even guess",
    .why = "It starts out confidently wrong, and its first steps go to undoing that, with large gradients.",
    .condition = "The first mean cross-entropy over K classes is more than `factor` times ln K, and more "
                 "than `margin` above it. It ignores sums, class weights, soft targets, logits that are "
                 "scaled similarities, resumed runs, and models whose norm layers, biases, frozen layers or "
                 "optimizer show earlier training.",
    .needs = TRC_NEEDS_OBSERVATIONS " One of PyTorch's loss functions must be called outside compiled code.",
    .advice = "Start the last layer with small weights, as with nn.init.normal_(weight, std=0.02), and the "
              "others by Kaiming's or Xavier's scheme.",
    .is_announced = true,
    .symptoms = TRC_SYMPTOMS("PoorWeightInitialization", "SaturatedActivation", "DeadRelu", "GradNormSpike"),
    .parameters =
        (const trc_parameter[]){
            {"factor", TRC_NON_NEGATIVE_NUMBER, 2, "The greatest ratio of the first loss to ln K", NULL},
            {"margin", TRC_NON_NEGATIVE_NUMBER, 5, "The greatest excess of the first loss over ln K", NULL},
            {0}},
    .examine = examine,
};
