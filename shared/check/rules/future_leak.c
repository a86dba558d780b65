#include "check/observed/experiments.h"

enum { FEWEST_SCORED = 2 };
static const double least_seeing = 0.9; /* a prefix that is read both ways leaves fewer */

static double number(const trc_observation *seen, const char *key) {
    return trc_json_member_number(seen->facts, key);
}

static bool is_true(const trc_observation *seen, const char *key) {
    return trc_json_member_is_true(seen->facts, key);
}

static const trc_observation *targets_at(trc_observations all, double offset) {
    for (size_t at = 0; at < all.count; at++)
        if (trc_is_kind(&all.items[at], "targets") && number(&all.items[at], "offset") == offset)
            return &all.items[at];
    return NULL;
}

static void advise(trc_job *job, const trc_observation *seen) {
    if (TRC_OP_IS(seen, "LSTM", "GRU", "RNN"))
        trc_advise(job, "Build the layer with bidirectional=False.");
    else if (TRC_OP_IS(seen, "conv1d", "conv2d"))
        trc_advise(job,
                   "Pad on the left alone: F.pad(x, (dilation * (kernel_size - 1), 0)), with padding=0.");
    else if (TRC_OP_IS(seen, "softmax"))
        trc_advise(job, "Before the softmax, set every score above the diagonal to -inf: "
                        "scores.masked_fill(torch.ones(T, T).triu(1).bool(), -inf).");
    else if (TRC_OP_IS(seen, "scaled_dot_product_attention"))
        trc_advise(job, is_true(seen, "isMasked")
                            ? "Its mask lets later positions through. Use torch.ones(T, T).tril().bool(), in "
                              "which True means attend."
                            : "Pass is_causal=True, or set is_decoder=True in a Hugging Face config.");
    else if (TRC_OP_IS(seen, "MultiheadAttention"))
        trc_advise(job, "Pass nn.Transformer.generate_square_subsequent_mask(T) as its attn_mask, mask or "
                        "tgt_mask.");
}

static bool judge_experiment(trc_job *job, const trc_observation *seen) {
    if (!(number(seen, "earlier") > 0) || is_true(seen, "isRouted") ||
        TRC_OP_IS(seen, "cumsum", "sort", "argsort", "topk")) /* experts of limited capacity */
        return false;
    trc_fire(
        job, TRC_OBSERVED(seen),
        "The model is trained to predict its next input, yet changing the inputs after position %s changed "
        "its predictions up to there.",
        trc_shown_to(number(seen, "position"), 12).text);
    if (trc_json_member_text(seen->facts, "op") != NULL)
        trc_detail(job, "The change first reaches back at %s.", trc_op_in_module(seen).text);
    /* Forecasters scale a window by its own statistics on purpose. */
    job->outcome.is_uncertain = TRC_OP_IS(seen, "mean", "std", "var", "instance_norm");
    return true;
}

static bool judge_layer(trc_job *job, const trc_observation *seen) {
    const double scored = number(seen, "scored");
    if (!(scored >= FEWEST_SCORED && number(seen, "seeing") >= least_seeing * scored))
        return false;
    trc_fire(job, TRC_OBSERVED(seen), "The model is trained to predict its next input, and %s%s %s.",
             TRC_OP_IS(seen, "softmax") ? "the attention's " : "", trc_op_in_module(seen).text,
             !is_true(seen, "isAttention") ? "reads the sequence in both directions"
             : is_true(seen, "isMasked")   ? "has a mask that lets each position read it"
             : TRC_OP_IS(seen, "softmax")  ? "gives that input weight"
                                           : "has no causal mask");
    return true;
}

static bool judge_each(trc_job *job, trc_observations all, const char *kind,
                       bool (*judge)(trc_job *, const trc_observation *)) {
    for (size_t at = 0; at < all.count; at++) {
        const trc_observation *seen = &all.items[at];
        if (trc_is_kind(seen, kind) && judge(job, seen)) {
            trc_blame_observed(job, seen, seen->facts);
            advise(job, seen);
            return true;
        }
    }
    return false;
}

static bool judge_leaks(trc_job *job, trc_observations all) {
    if (targets_at(all, -1) != NULL) /* it also reads backwards, to predict the previous input */
        return false;
    return judge_each(job, all, "future_changed", judge_experiment) ||
           judge_each(job, all, "looks_ahead", judge_layer);
}

static bool is_plainly_causal(const trc_observation *targets) {
    return targets != NULL && is_true(targets, "isCausal") && !is_true(targets, "movesPositions") &&
           !is_true(targets, "hasBottleneck");
}

static void fire_on_shift(trc_job *job, const trc_observation *targets, const char *message,
                          const char *advice) {
    trc_fire(job, TRC_OBSERVED(targets), "%s", message);
    trc_blame_observed(job, targets, targets->facts);
    trc_advise(job, advice);
}

static void judge_shift(trc_job *job, trc_observations all) {
    const trc_observation *same = targets_at(all, 0), *behind = targets_at(all, -1),
                          *beyond = targets_at(all, 2);
    const char *shift_once = "Compare logits[:, :-1] with tokens[:, 1:].";
    /* To copy or to echo is a usual first task for a recurrent layer. */
    if (is_plainly_causal(same)) {
        fire_on_shift(
            job, same,
            "The model is causal, but each position's target is its own input token, and not the next.",
            shift_once);
        job->outcome.is_uncertain = !is_true(same, "isAttention");
    } else if (is_plainly_causal(behind) && is_true(behind, "isAttention")) {
        fire_on_shift(
            job, behind,
            "The model is causal, but each position's target is the previous input token, and not the next.",
            shift_once);
    } else if (beyond != NULL && number(beyond, "unscored") < 2 && targets_at(all, 3) == NULL &&
               !is_true(beyond, "movesPositions")) {
        fire_on_shift(job, beyond,
                      "Each position's target is the input token two places on, and not the next.",
                      "Shift only once. A Hugging Face model shifts inside, so give it labels=input_ids.");
    }
}

static trc_status examine(trc_job *job) {
    trc_observations all;
    TRC_TRY(trc_need_observations(job, job->scope, &all));
    trc_note_untried(job, all, "future");
    if (trc_next_of_kind(all, 0, "targets") == NULL && trc_next_of_kind(all, 0, "future_changed") == NULL)
        return trc_skip(job);
    if (!judge_leaks(job, all) && targets_at(all, 1) == NULL)
        judge_shift(job, all);
    return TRC_OK;
}

const trc_rule trc_rule_future_leak = {
    .name = "FutureLeak",
    .trouble = "could see ahead or had shifted targets",
    .summary = "a model that predicts its next input can read it, or its targets are shifted wrongly",
    .why = "The loss looks fine, or too good, and the model generates nonsense.",
    .condition =
        "The loss's targets are the model's inputs, some positions on, and one of these is seen:\n"
        "They are one on, and attention or a bidirectional layer lets the scored positions read the next.\n"
        "They are one on, and under preflight a change to later inputs changes an earlier prediction.\n"
        "They are not shifted, in a causal model that does not shift inside. With a recurrent layer this is "
        "a warning.\n"
        "They are shifted backwards, under causal attention.\n"
        "They are two on, and no other loss takes the next.",
    .needs = "Record a PyTorch model with watch, and train it to predict its own inputs.",
    .advice = "Make that call causal, so that a position reads only itself and earlier ones.",
    .is_fact = true,
    .is_announced = true,
    .symptoms = TRC_SYMPTOMS(TRC_POOR_LEARNING, "Overfit"),
    .examine = examine,
};
