#include "check/observed/experiments.h"
#include "check/observed/shapes.h"

typedef enum { QUIET, SUSPECT, CERTAIN } verdict;
typedef enum { SOFTMAX, VIEW, SEQUENCE_LAYER, REDUCTION, GATHERING, OTHER } family;

static family family_of(const trc_observation *seen) {
    if (TRC_OP_IS(seen, "softmax", "log_softmax"))
        return SOFTMAX;
    if (TRC_OP_IS(seen, "view", "reshape", "view_as", "reshape_as", "unflatten"))
        return VIEW;
    if (TRC_OP_IS(seen, "LSTM", "GRU", "RNN", "MultiheadAttention", "scaled_dot_product_attention"))
        return SEQUENCE_LAYER;
    if (TRC_OP_IS(seen, "mean", "sum", "max", "min", "amax", "amin", "norm", "normalize", "std", "var"))
        return REDUCTION;
    /* By these, graph networks pass messages, and experts are given their tokens. */
    if (trc_json_member_text(seen->facts, "op") == NULL ||
        TRC_OP_IS(seen, "index", "index_put", "index_select", "index_add", "gather", "scatter", "scatter_add",
                  "scatter_reduce", "sparse_mm", "spmm", "mm", "cumsum", "sort", "argsort", "topk", "nonzero",
                  "where", "unique", "bincount"))
        return GATHERING;
    return OTHER;
}

/* The rows of one sequence may be its steps, even where a loader gave them. */
static verdict of_sequence_layer(const trc_observation *seen) {
    if (trc_fact(seen, "width") > 1)
        return trc_fact_is(seen, "basis", "guess") ? QUIET : CERTAIN;
    return trc_fact_is(seen, "basis", "loader") ? SUSPECT : QUIET;
}

static verdict of_experiment(const trc_observation *seen) {
    if (!(trc_fact(seen, "others") > 0) || trc_fact_is_true(seen, "isTrainingOnly") ||
        trc_fact_is_true(seen, "isRouted"))
        return QUIET;
    const family kind = family_of(seen);
    const bool is_guess = trc_fact_is(seen, "basis", "guess");
    if (kind == SEQUENCE_LAYER)
        return of_sequence_layer(seen);
    if (kind == VIEW) /* a group's statistics may be taken through one, to make a further feature */
        return trc_fact_is_true(seen, "isAppended") && trc_fact_is_true(seen, "isPooled") ? QUIET
               : is_guess                                                                 ? SUSPECT
                                                                                          : CERTAIN;
    if (kind == GATHERING || (trc_fact_is_true(seen, "isPairwise") && kind != REDUCTION))
        return QUIET;
    if (kind == SOFTMAX)
        return is_guess ? SUSPECT : CERTAIN;
    if (is_guess || trc_fact_is_true(seen, "isAppended"))
        return QUIET;
    return kind == REDUCTION || !trc_fact_is(seen, "basis", "loss") ? SUSPECT : QUIET;
}

static verdict of_call(const trc_observation *seen) {
    const family kind = family_of(seen);
    if (kind == SEQUENCE_LAYER)
        return of_sequence_layer(seen);
    if (trc_fact_is(seen, "basis", "guess") || (kind != SOFTMAX && kind != VIEW))
        return QUIET;
    return trc_fact_is_true(seen, "isPrediction") ? CERTAIN : SUSPECT;
}

static trc_phrase shape_of(const trc_observation *seen, const char *key) {
    return trc_shown_shape(trc_json_member(seen->facts, key));
}

static void advise(trc_job *job, const trc_observation *seen) {
    const family kind = family_of(seen);
    if (kind == SOFTMAX)
        trc_advise(job, "Give it the axis of the classes or positions, which is usually dim=-1.");
    else if (kind == VIEW)
        trc_advise(job, "Move axes with permute or transpose. A view or reshape keeps the values' order.");
    else if (kind == SEQUENCE_LAYER && trc_fact(seen, "width") == 1)
        trc_advise(job, "Give the layer (batch, time, features), and build it with batch_first=True.");
    else if (kind == SEQUENCE_LAYER && trc_fact(seen, "width") > 1)
        trc_advise(job,
                   trc_fact_is_true(seen, "isBatchFirst")
                       ? "Build the layer with batch_first=False, or transpose its input."
                       : "Set the layer's batch_first to match its input: True for (batch, time, features).");
    else if (kind == REDUCTION)
        trc_advise(job, "Give it a dim that is not the batch's. For statistics of the batch, use BatchNorm.");
}

static void fire(trc_job *job, const trc_observation *seen) {
    const trc_phrase op = trc_op_in_module(seen), size = trc_shown_to(trc_fact(seen, "size"), 12);
    const family kind = family_of(seen);
    if (trc_is_kind(seen, "example_changed")) {
        trc_fire(
            job, TRC_OBSERVED(seen),
            "Changing one example's input changed the outputs of %s of the other %s. They first mix at %s.",
            trc_shown_to(trc_fact(seen, "others"), 12).text,
            trc_shown_to(trc_fact(seen, "size") - 1, 12).text, op.text);
        if (kind == VIEW)
            trc_detail(job, "It turns %s into %s.", shape_of(seen, "shape").text,
                       shape_of(seen, "newShape").text);
    } else if (kind == SOFTMAX) {
        trc_fire(job, TRC_OBSERVED(seen), "%s runs over axis %s of %s, and the batch has %s examples.",
                 op.text, trc_shown(trc_fact(seen, "axis")).text, shape_of(seen, "shape").text, size.text);
    } else if (kind == VIEW) {
        trc_fire(job, TRC_OBSERVED(seen),
                 "%s turns %s into %s, which moves an axis as long as the batch, %s, without its values.",
                 op.text, shape_of(seen, "shape").text, shape_of(seen, "newShape").text, size.text);
    } else {
        trc_fire(job, TRC_OBSERVED(seen), "%s takes the batch's %s examples for the steps of a sequence.",
                 op.text, size.text);
    }
    trc_blame_observed(job, seen, seen->facts);
    advise(job, seen);
}

static trc_status examine(trc_job *job) {
    trc_observations all;
    TRC_TRY(trc_need_observations(job, job->scope, &all));
    trc_note_untried(job, all, "examples");
    const trc_observation *tried = trc_next_of_kind(all, 0, "example_changed");
    const bool is_cleared =
        tried != NULL && trc_fact(tried, "others") == 0 && !trc_fact_is(tried, "basis", "guess");
    const trc_observation *worst = NULL;
    verdict highest = QUIET;
    for (size_t at = 0; at < all.count; at++) {
        const trc_observation *seen = &all.items[at];
        const bool is_experiment = trc_is_kind(seen, "example_changed");
        verdict own = is_experiment                       ? of_experiment(seen)
                      : trc_is_kind(seen, "across_batch") ? of_call(seen)
                                                          : QUIET;
        if (is_cleared && !is_experiment && own == SUSPECT)
            own = QUIET;
        if (own > highest || (own == highest && own != QUIET && is_experiment && family_of(seen) != OTHER &&
                              !trc_is_kind(worst, "example_changed"))) {
            worst = seen;
            highest = own;
        }
    }
    if (worst == NULL)
        return tried != NULL || trc_next_of_kind(all, 0, "batch_axis") != NULL ? TRC_OK : trc_skip(job);
    fire(job, worst);
    job->outcome.is_uncertain = highest == SUSPECT;
    return TRC_OK;
}

const trc_rule trc_rule_examples_interact = {
    .name = "ExamplesInteract",
    .trouble = "mixed the examples of a batch",
    .summary = "one example's output depends on the others in its batch",
    .why = "The model learns from neighbours that it will not have in use, and its answers change with the "
           "batch.",
    .condition = "The batch's axis is known from the DataLoader, from the shift of the targets, or from the "
                 "rows of the loss. One of these is seen:\n"
                 "A recurrent or attention layer takes that axis for time. If it has only one sequence, this "
                 "is a warning.\n"
                 "The prediction is a softmax over that axis. Any other such softmax, or a view that moves "
                 "the axis, is a warning.\n"
                 "Under preflight, changing one example changes another's output. That is an error if they "
                 "first mix in one of those calls, and else a warning. Batch norms, mixing in training mode "
                 "alone, similarities between pairs, messages along a graph, routing to experts, and batch "
                 "statistics that are added as a feature do not count.",
    .needs = TRC_NEEDS_OBSERVATIONS,
    .advice = "Check which axis that call works along.",
    .is_fact = true,
    .is_announced = true,
    .symptoms =
        TRC_SYMPTOMS(TRC_POOR_LEARNING, "InitialLoss", "Overfit", "RepresentationCollapse", "FutureLeak"),
    .examine = examine,
};
