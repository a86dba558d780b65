#include "check/observed/observations.h"
#include "check/observed/op_lists.h"

#include <stdio.h>

enum { LEAST_VALUES = 16 };       /* whose range alone is to suggest a sigmoid */
static const double SLACK = 0.05; /* of a logarithm that may have been rounded to bfloat16 */

typedef struct {
    const char *op;
    const cJSON *facts, *input, *target;
    const cJSON *maker, *earlier_maker;
    const char *made_by;
    bool is_adjusted;
} loss_call;

/* All zeros is no mismatch. */
typedef struct {
    const char *expected, *given, *advice;
    const cJSON *maker; /* that made what was given, where that is known */
    bool blames_maker, is_doubtful;
} mismatch;

static loss_call read_call(const cJSON *facts) {
    const cJSON *maker = trc_json_first(facts, "makers");
    return (loss_call){.op = trc_json_member_text(facts, "op"),
                       .facts = facts,
                       .input = trc_json_member(facts, "input"),
                       .target = trc_json_member(facts, "target"),
                       .maker = maker,
                       .earlier_maker = maker != NULL ? maker->next : NULL,
                       .made_by = trc_json_member_text(maker, "op"),
                       .is_adjusted = trc_json_member_is_true(maker, "isAdjusted")};
}

static bool is_op(const char *op, const char *name) {
    return trc_is_op_among(op, TRC_OPS(name));
}

static bool lies_in_unit_range(const cJSON *values) {
    return trc_json_member_number(values, "min") >= 0 && trc_json_member_number(values, "max") <= 1;
}

static bool sums_to_one(const cJSON *values) {
    const double error = fmax(1e-4, 2 * trc_json_member_number(values, "epsilon"));
    return lies_in_unit_range(values) &&
           trc_json_member_number(values, "min") < trc_json_member_number(values, "max") &&
           trc_json_member_number(values, "leastSum") >= 1 - error &&
           trc_json_member_number(values, "greatestSum") <= 1 + error;
}

static bool is_log_distribution(const cJSON *values) {
    return trc_json_member_number(values, "leastLogSum") >= -SLACK &&
           trc_json_member_number(values, "greatestLogSum") <= SLACK;
}

/* Scaled beyond 1, its result may serve as logits: a sigmoid caps some language models'. */
static bool comes_from(const loss_call *call, const char *op) {
    return is_op(call->made_by, op) && (!call->is_adjusted || lies_in_unit_range(call->input));
}

static bool is_compiled(const loss_call *call) {
    return is_op(call->made_by, "compiled_function");
}

static bool looks_like_sigmoid(const cJSON *values) {
    return trc_json_member_number(values, "count") >= LEAST_VALUES && lies_in_unit_range(values) &&
           trc_json_member_number(values, "min") < 0.5 && trc_json_member_number(values, "max") > 0.5;
}

static mismatch judge_logits(const loss_call *call) {
    const bool is_binary = is_op(call->op, "binary_cross_entropy_with_logits");
    const char *advice = is_op(call->op, "Categorical")
                             ? "Remove the softmax, or pass its result as probs= in place of logits=."
                             : "Pass the logits: remove the softmax, or apply it only to predict.";
    const char *without_sigmoid = "Pass the logits: remove the sigmoid, or apply it only to predict.";
    if (comes_from(call, "softmax"))
        return (mismatch){"logits", "the probabilities of a softmax", advice, call->maker, true, false};
    if (comes_from(call, "sigmoid"))
        return (mismatch){"logits", "the probabilities of a sigmoid", without_sigmoid, call->maker, true,
                          false};
    if (!is_binary && sums_to_one(call->input))
        return (mismatch){"logits", "probabilities that sum to 1", advice, call->maker, false, false};
    if (is_binary && is_compiled(call) && looks_like_sigmoid(call->input))
        return (mismatch){
            "logits", "values between 0 and 1, as a sigmoid's are", without_sigmoid, NULL, false, true};
    if (trc_json_member_number(call->target, "min") < -SLACK)
        return (mismatch){"probabilities as its target",
                          "negative values",
                          "Apply softmax to the target, if it holds logits.",
                          NULL,
                          false,
                          true};
    return (mismatch){0};
}

static mismatch judge_probabilities(const loss_call *call) {
    if (!comes_from(call, "sigmoid") || trc_json_member_is_true(call->earlier_maker, "isAdjusted") ||
        !trc_is_op_among(trc_json_member_text(call->earlier_maker, "op"), TRC_OPS("sigmoid", "softmax")))
        return (mismatch){0};
    return (mismatch){"probabilities",
                      "a sigmoid of what were probabilities already",
                      "Remove the second sigmoid.",
                      call->maker,
                      true,
                      false};
}

/* A part of the classes sums to less than 1, and never to more. The batch's axis is ExamplesInteract's. */
static bool has_wrong_axis(const loss_call *call) {
    if (!is_op(call->made_by, "log_softmax") || call->is_adjusted ||
        !(trc_json_member_number(call->maker, "axis") > 0) ||
        trc_json_member(call->facts, "classAxis") == NULL)
        return false;
    return trc_json_member_number(call->input, "greatestLogSum") > SLACK ||
           (trc_json_member_is_true(call->maker, "isWhole") &&
            trc_json_member_number(call->input, "leastLogSum") < -SLACK);
}

/* A log-density may be positive, and a focal or a weighted log-probability need not sum to 1. */
static bool holds_logits(const loss_call *call) {
    if (is_log_distribution(call->input) ||
        trc_is_op_among(call->made_by,
                        TRC_OPS("log_softmax", "log", "log1p", "logsumexp", "logaddexp", "sub")))
        return false;
    return trc_json_member_number(call->input, "max") > SLACK ||
           trc_is_op_among(call->made_by, TRC_OPS("linear", "conv1d", "conv2d", "conv3d", "relu"));
}

static mismatch judge_log_probabilities(const loss_call *call) {
    const char *expected = "log-probabilities";
    const char *advice = is_op(call->op, "nll_loss")
                             ? "Use cross_entropy, which takes logits, or apply log_softmax first."
                             : "Apply log_softmax to the input first.";
    if (comes_from(call, "softmax"))
        return (mismatch){expected,
                          "the probabilities of a softmax",
                          "Use log_softmax in place of softmax.",
                          call->maker,
                          true,
                          false};
    if (comes_from(call, "sigmoid"))
        return (mismatch){expected,
                          "the probabilities of a sigmoid",
                          "Use log_softmax in place of sigmoid.",
                          call->maker,
                          true,
                          false};
    if (sums_to_one(call->input))
        return (mismatch){
            expected, "probabilities that sum to 1", "Pass their logarithm.", call->maker, false, false};
    if (has_wrong_axis(call))
        return (mismatch){"log-probabilities over the classes",
                          "a log_softmax over another axis",
                          "Give log_softmax the dim that holds the classes, and move that axis with permute.",
                          call->maker,
                          true,
                          false};
    if (holds_logits(call))
        return (mismatch){expected, "scores that were never normalised", advice, call->maker,
                          false,    is_op(call->made_by, "add")};
    return (mismatch){0};
}

/* nll_loss also picks one value from each row, as a part of a loss that is written by hand. */
static mismatch judge_nll(const loss_call *call) {
    mismatch found = judge_log_probabilities(call);
    if (has_wrong_axis(call))
        return found;
    if (trc_json_member_is_true(call->facts, "isShared") ||
        !trc_are_all_ops_among(call->facts, "after", TRC_OPS("mean", "sum", "add", "mul", "div")))
        return (mismatch){0};
    found.is_doubtful |= is_op(trc_json_member_text(call->facts, "reduction"), "none");
    return found;
}

static mismatch judge_divergence(const loss_call *call) {
    const mismatch of_input = judge_log_probabilities(call);
    const bool is_log = trc_json_member_is_true(call->facts, "isLogTarget");
    if (of_input.given != NULL)
        return of_input;
    if (is_log && trc_json_member_number(call->target, "max") > SLACK &&
        trc_json_member_number(call->input, "max") <= SLACK)
        return (mismatch){
            "log-probabilities as its target, with log_target=True",
            "positive values",
            "Apply log_softmax to the teacher's logits, or drop log_target=True for probabilities.",
            NULL,
            false,
            false};
    if (is_log || !(trc_json_member_number(call->target, "min") < -SLACK))
        return (mismatch){0};
    return (mismatch){"probabilities as its target",
                      "negative values",
                      is_log_distribution(call->target)
                          ? "Pass log_target=True, since the target holds log-probabilities."
                          : "Apply softmax to the target, if it holds logits.",
                      NULL,
                      false,
                      false};
}

static mismatch judge(const loss_call *call) {
    if (trc_is_op_among(call->op, TRC_OPS("cross_entropy", "binary_cross_entropy_with_logits", "log_softmax",
                                          "Categorical")))
        return judge_logits(call);
    if (is_op(call->op, "binary_cross_entropy"))
        return judge_probabilities(call);
    if (is_op(call->op, "nll_loss"))
        return judge_nll(call);
    if (is_op(call->op, "kl_div"))
        return judge_divergence(call);
    return is_op(call->op, "ctc_loss") ? judge_log_probabilities(call) : (mismatch){0};
}

static void report(trc_job *job, const trc_observation *seen, mismatch found) {
    const char *op = trc_json_member_text(seen->facts, "op"),
               *layer = trc_json_member_text(found.maker, "layer");
    const double made_at = trc_json_member_number(found.maker, "source");
    trc_phrase place = {""};
    if (layer != NULL)
        snprintf(place.text, sizeof place.text, " (layer %.160s)", layer);
    trc_fire(job, TRC_OBSERVED(seen), "%s takes %s, but was given %s%s at %s.", op, found.expected,
             found.given, place.text, trc_when(job, seen->part).text);
    const bool blames_maker = found.blames_maker && !isnan(made_at);
    trc_blame_observed(job, seen, blames_maker ? found.maker : seen->facts);
    if (made_at != trc_fact(seen, "source"))
        trc_detail_observed(job, blames_maker ? "They are used at" : "They were made at", seen,
                            blames_maker ? seen->facts : found.maker);
    trc_advise(job, found.advice);
    job->outcome.is_uncertain = found.is_doubtful;
}

static trc_status examine(trc_job *job) {
    trc_observations all;
    TRC_TRY(trc_need_observations(job, job->scope, &all));
    if (trc_next_of_kind(all, 0, "loss_input") == NULL)
        return trc_skip(job);
    const trc_observation *culprit = NULL;
    mismatch worst = {0};
    for (size_t at = 0; at < all.count && (culprit == NULL || worst.is_doubtful); at++) {
        if (!trc_is_kind(&all.items[at], "loss_input"))
            continue;
        const loss_call call = read_call(all.items[at].facts);
        const mismatch found = judge(&call);
        if (found.given != NULL && (culprit == NULL || !found.is_doubtful)) {
            culprit = &all.items[at];
            worst = found;
        }
    }
    if (culprit != NULL)
        report(job, culprit, worst);
    return TRC_OK;
}

const trc_rule trc_rule_loss_input_mismatch = {
    .name = "LossInputMismatch",
    .trouble = "gave the loss the wrong kind of input",
    .summary = "a loss is given probabilities for logits, or either for log-probabilities",
    .why = "The model still trains, but with weak gradients or towards the wrong goal.",
    .condition =
        "A backward pass goes through one of these. It only warns where the range of the values is all the "
        "evidence.\n"
        "cross_entropy, binary_cross_entropy_with_logits, log_softmax or Categorical(logits=) is given the "
        "result of a softmax or a sigmoid, or rows that sum to 1.\n"
        "nll_loss, kl_div or ctc_loss is given probabilities, raw scores, or a log_softmax over another axis "
        "than the classes'. An nll_loss that picks values for a longer formula is ignored.\n"
        "The target of kl_div or cross_entropy is not the distribution that the call says it is.\n"
        "binary_cross_entropy is given a sigmoid of a sigmoid.",
    .needs = TRC_NEEDS_OBSERVATIONS " The loss must be one of classes, and be called outside compiled code.",
    .advice =
        "Give the loss what it takes: logits for cross_entropy, and log_softmax for nll_loss and kl_div.",
    .is_fact = true,
    .is_announced = true,
    .symptoms = TRC_SYMPTOMS("InitialLoss", "SaturatedActivation", "VanishingGradient", "ActivationGrowth",
                             "RepresentationCollapse", TRC_POOR_LEARNING, TRC_INSTABILITY),
    .examine = examine,
};
