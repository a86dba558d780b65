#include "check/observed/streaks.h"

#include <stdio.h>
/* An optimizer that holds none of the model may be training its inputs, or another model through it. */
static bool is_of_trained_model(const trc_observation *unheld) {
    return trc_observed_count(unheld, "held") > 0 || trc_observed_count(unheld, "orphans") > 0;
}

static bool is_certain(const trc_observation *unheld) {
    if (trc_fact_is_true(unheld, "isOutside"))
        return trc_fact_is_true(unheld, "isGone");
    return trc_json_member_text(unheld->facts, "container") != NULL ||
           trc_fact_is(unheld, "attribute", "copy") || trc_observed_count(unheld, "orphans") > 0;
}

static void report(trc_job *job, const trc_observation *unheld) {
    const char *example = trc_json_member_text(unheld->facts, "example");
    const char *container = trc_json_member_text(unheld->facts, "container");
    const size_t tensors = trc_observed_count(unheld, "tensors");
    const size_t orphans = trc_observed_count(unheld, "orphans");
    trc_phrase others = {" gets"};
    if (tensors > 1)
        snprintf(others.text, sizeof others.text, " and %.60s get",
                 trc_counted(tensors - 1, "other parameter").text);
    job->outcome.is_uncertain = !is_certain(unheld);
    trc_fire(job, TRC_OBSERVED(unheld), "%s%s gradients, but no optimizer holds %s, and %s not changed.",
             example != NULL ? example : "A parameter", others.text, tensors > 1 ? "them" : "it",
             tensors > 1 ? "they have" : "it has");
    trc_blame_observed(job, unheld, unheld->facts);
    if (container != NULL) {
        trc_detail(job, "%s is a plain container, which model.parameters() does not look into.", container);
        trc_advise(job, "Make it an nn.ModuleList, nn.ModuleDict or nn.ParameterList.");
    } else if (trc_fact_is(unheld, "attribute", "copy")) {
        trc_detail(job, "The model has only a converted copy of it, which model.parameters() leaves out.");
        trc_advise(job,
                   "Convert the tensor first, and make it a parameter last: nn.Parameter(values.to(...)).");
    } else if (trc_fact_is(unheld, "attribute", "tensor")) {
        trc_detail(job, "It is a plain tensor, which model.parameters() leaves out.");
        trc_advise(job, "Make it an nn.Parameter, or else drop its requires_grad.");
    } else if (trc_fact_is_true(unheld, "isGone")) {
        trc_detail(job, "Its layer is no part of the model, and has since been deleted.");
        trc_advise(job, "Make the layer once, in __init__, and not in each forward pass.");
    } else if (trc_fact_is_true(unheld, "isOutside")) {
        trc_detail(job, "Its layer is no part of the model.");
    } else if (orphans > 0) {
        trc_detail(job, "The optimizer holds %s that the model does not have, with no gradient.",
                   trc_counted(orphans, "parameter").text);
        trc_advise(job, "Build the optimizer after the model's layers are replaced, or the model is copied.");
    }
}

static trc_status examine(trc_job *job) {
    trc_observations all;
    TRC_TRY(trc_need_observations(job, job->scope, &all));
    if (trc_next_of_kind(all, 0, "update") == NULL)
        return trc_skip(job);
    const trc_observation *found = NULL;
    for (size_t at = 0; at < all.count; at++) {
        const trc_observation *each = &all.items[at];
        if (trc_is_kind(each, "unheld") && is_of_trained_model(each) &&
            (found == NULL || (is_certain(each) && !is_certain(found))))
            found = each;
    }
    if (found != NULL)
        report(job, found);
    return TRC_OK;
}

const trc_rule trc_rule_unoptimized_parameter = {
    .name = "UnoptimizedParameter",
    .trouble = "left a parameter out of the optimizer",
    .summary = "a parameter gets gradients that no optimizer applies",
    .why = "It keeps its first values, while the rest of the model learns around it.",
    .condition =
        "A parameter gets a gradient, no live optimizer holds it, and it keeps its values for three updates. "
        "It is the model's, or in one of its plain attributes, lists or dicts, or of a layer that is called "
        "within it or on its output.\n"
        "It is an error if it is in such a container, if the model has only its converted copy, if its layer "
        "is made anew in each pass, or if the optimizer holds parameters that the model lacks. Otherwise it "
        "only warns.\n"
        "It ignores parts that are in eval mode, or are named as a teacher, a target network or an EMA.",
    .needs = TRC_NEEDS_OBSERVATIONS,
    .advice = "Give them to the optimizer with add_param_group, or freeze them with requires_grad_(False).",
    .is_fact = true,
    .is_announced = true,
    .symptoms = TRC_SYMPTOMS(TRC_POOR_LEARNING, "UnchangedTensor", "LostUpdate", "GradNormSpike"),
    .examine = examine,
};
