#include "check/observed/observations.h"
#include "check/observed/op_lists.h"
#include "check/observed/shapes.h"

#include <string.h>

#define LOSSES                                                                                               \
    "mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss", "poisson_nll_loss", "gaussian_nll_loss",          \
        "hinge_embedding_loss", "kl_div"
#define LINEAR "add", "sub", "neg", "scale", "mean"
#define ARITHMETIC LINEAR, LOSSES, "sum", "mul", "div", "pow", "square", "sqrt", "abs"
#define HINGES "relu", "clamp", "clamp_min", "clip", "softplus", "log_sigmoid", "logsigmoid", "sigmoid", "exp"
#define ELEMENTWISE                                                                                          \
    ARITHMETIC, HINGES, "log", "log1p", "min", "max", "minimum", "maximum", "clamp_max", "where", "lt",      \
        "le", "gt", "ge", "row_sum", "std", "var", "norm"

typedef enum { INTENDED, DOUBTFUL, MISTAKEN } verdict;

static double size_of(const cJSON *shape) {
    double size = 1;
    for (const cJSON *each = shape != NULL ? shape->child : NULL; each != NULL; each = each->next)
        size *= cJSON_GetNumberValue(each);
    return size;
}

static bool is_larger_than_operands(const cJSON *facts) {
    const double size = size_of(trc_json_member(facts, "resultShape"));
    for (const cJSON *each = trc_json_first(facts, "shapes"); each != NULL; each = each->next)
        if (!(size > size_of(each)))
            return false;
    return true;
}

/* A program that wants all pairs goes on to treat them as a matrix: it masks them, or picks from each row. */
static verdict judge(const cJSON *facts) {
    const char *op = trc_json_member_text(facts, "op");
    const bool is_sum = trc_is_op_among(op, TRC_OPS("add", "sub"));
    if (op == NULL || cJSON_GetArraySize(trc_json_member(facts, "shapes")) != 2 ||
        !trc_are_all_ops_among(facts, "after", TRC_OPS(ELEMENTWISE)))
        return INTENDED;
    if (is_sum && trc_are_all_ops_among(facts, "after", TRC_OPS(LINEAR))) /* the mean is the same */
        return INTENDED;
    if (!is_larger_than_operands(facts))
        return DOUBTFUL;
    if (trc_is_op_among(op, TRC_OPS(LOSSES)) || trc_is_any_op_among(facts, "after", TRC_OPS(LOSSES)))
        return MISTAKEN;
    /* Over all pairs, a squared error is least where every prediction is the targets' mean. */
    if (is_sum && trc_json_member_number(facts, "gradients") == 1 &&
        trc_is_any_op_among(facts, "after", TRC_OPS("pow", "square")) &&
        trc_are_all_ops_among(facts, "after", TRC_OPS(LINEAR, "pow", "square", "sum")))
        return MISTAKEN;
    if (trc_json_member_is_true(facts, "hasAddedAxis"))
        return trc_are_all_ops_among(facts, "after", TRC_OPS(ARITHMETIC)) ? DOUBTFUL : INTENDED;
    const bool may_rank = is_sum && trc_json_member_number(facts, "gradients") == 2 &&
                          trc_is_any_op_among(facts, "after", TRC_OPS(HINGES));
    return may_rank || trc_is_any_op_among(facts, "after", TRC_OPS("row_sum")) ? DOUBTFUL : MISTAKEN;
}

static void report(trc_job *job, const trc_observation *seen) {
    const cJSON *first = trc_json_first(seen->facts, "shapes");
    trc_fire(job, TRC_OBSERVED(seen),
             "%s broadcast %s against %s to %s at %s, so the loss pairs each example with every other.",
             trc_json_member_text(seen->facts, "op"), trc_shown_shape(first).text,
             trc_shown_shape(first->next).text,
             trc_shown_shape(trc_json_member(seen->facts, "resultShape")).text,
             trc_when(job, seen->part).text);
    trc_blame_observed(job, seen, seen->facts);
    if (!is_larger_than_operands(seen->facts))
        trc_advise(job, "Find where the square operand is made, and give both terms there the same shape.");
}

static trc_status examine(trc_job *job) {
    trc_observations all;
    TRC_TRY(trc_need_observations(job, job->scope, &all));
    if (trc_next_of_kind(all, 0, "backward") == NULL)
        return trc_skip(job);
    const trc_observation *culprit = NULL;
    verdict worst = INTENDED;
    for (size_t at = 0; at < all.count && worst != MISTAKEN; at++) {
        const verdict found =
            trc_is_kind(&all.items[at], "broadcast") ? judge(all.items[at].facts) : INTENDED;
        if (found > worst) {
            culprit = &all.items[at];
            worst = found;
        }
    }
    if (culprit != NULL)
        report(job, culprit);
    job->outcome.is_uncertain = worst == DOUBTFUL;
    return TRC_OK;
}

const trc_rule trc_rule_broadcast_in_loss = {
    .name = "BroadcastInLoss",
    .trouble = "had a stray broadcast in the loss",
    .summary = "a shape such as (N, 1) meets (N,) on the way to the loss",
    .why = "Each prediction is compared with every target, so the model learns only their mean.",
    .condition = "An elementwise op broadcasts two operands that differ only in axes of size 1, and its "
                 "result reaches the loss through elementwise ops and sums alone. It is quiet where the "
                 "pairs are asked for, as in a[:, None] - b[None, :], or are then used as a matrix, or leave "
                 "the mean as it was. It only warns where the loss may be a pairwise one.",
    .needs = TRC_NEEDS_OBSERVATIONS,
    .advice = "Give both operands the same shape, as with .squeeze(-1) on the one that is (N, 1).",
    .is_fact = true,
    .is_announced = true,
    .symptoms = TRC_SYMPTOMS("RepresentationCollapse", "DeadRelu", "VanishingGradient", TRC_POOR_LEARNING),
    .examine = examine,
};
