#include "check/observed/experiments.h"

#include <string.h>

/* A library's model has parts for other tasks, such as a pooler. */
static bool is_meant_to_be_idle(const cJSON *facts, const char *name) {
    return !trc_json_member_is_true(facts, "isUsers") || trc_json_member_is_true(facts, "hasTrainedTwin") ||
           strstr(name, "pooler") != NULL || strstr(name, "expert") != NULL;
}

static void judge(trc_job *job, const trc_observation *seen) {
    const char *name = trc_json_member_text(seen->facts, "name");
    const char *op = trc_json_member_text(seen->facts, "op");
    const bool has_effect = trc_fact_is_true(seen, "affectsPredictions");
    if (name == NULL || (has_effect ? op == NULL : is_meant_to_be_idle(seen->facts, name)))
        return; /* with an effect and no op, it runs under no_grad, as a frozen part does */
    if (has_effect) {
        trc_fire(
            job, TRC_OBSERVED(seen),
            "%s affects the predictions and is in the optimizer, but gets no gradient: that is lost at %s.",
            name, op);
        trc_blame_observed(job, seen, seen->facts);
        trc_advise(job,
                   "Keep that value a tensor in the graph. To freeze the part, call requires_grad_(False).");
    } else {
        trc_fire(job, TRC_OBSERVED(seen), "%s is in the optimizer, but got no gradient in the first steps%s.",
                 name,
                 trc_fact_is_true(seen, "isCalled") ? ": it runs, and no prediction depends on it" : "");
    }
}

static trc_status examine(trc_job *job) {
    trc_observations all;
    TRC_TRY(trc_need_observations(job, job->scope, &all));
    trc_note_untried(job, all, "gradients");
    if (trc_next_of_kind(all, 0, "gradients_counted") == NULL)
        return trc_skip(job);
    for (size_t at = 0; at < all.count; at++)
        if (trc_is_kind(&all.items[at], "no_gradient"))
            judge(job, &all.items[at]);
    return TRC_OK;
}

const trc_rule trc_rule_unused_parameter = {
    .name = "UnusedParameter",
    .trouble = "had an unused parameter",
    .summary = "a parameter that is being optimized gets no gradient",
    .why = "That part of the model keeps its first, random weights.",
    .condition = "Under preflight, it has no gradient in three updates, while others do. Parts that run "
                 "under no_grad do not count. Nor do idle experts, members of a list or dict of modules, or "
                 "idle parts of a library's model.",
    .needs = "Use trialscope preflight on the script.",
    .advice = "Use its result in forward, or remove it.",
    .is_announced = true,
    .symptoms = TRC_SYMPTOMS(TRC_POOR_LEARNING, "UnchangedTensor"),
    .examine = examine,
};
