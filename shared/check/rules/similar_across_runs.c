#include "check/analysis/comparison.h"

static bool suits(const trc_job *job, uint32_t tensor) {
    return trc_role_is_parameter(trc_role_of(job, tensor)) || trc_role_of(job, tensor) == TRC_ROLE_LOSS;
}

static trc_status examine(trc_job *job) {
    trc_comparison comparison;
    TRC_TRY(trc_need_comparison(job, &comparison));
    if (comparison.count == 0 && comparison.is_last_stretch && job->outcome.compared > 0)
        trc_fire(job, TRC_FINDING(TRC_NO_ID, comparison.last, TRC_UNSET, TRC_UNSET),
                 "This run agrees with the other in all %s that were compared.",
                 trc_counted((size_t)job->outcome.compared, "record").text);
    return TRC_OK;
}

const trc_rule trc_rule_similar_across_runs = {
    .name = "SimilarAcrossRuns",
    .trouble = "matched another run",
    .summary = "the weights and losses agree with another run's at every step that both have",
    .why = "Two experiments that were meant to differ may have run with the same settings.",
    .condition = "The statistics agree within `rtol` and `atol`, compared as in RunDrift.",
    .needs = "Give it the other run, as other_trials or as the baseline.",
    .advice =
        "If the runs were meant to differ, see that the changed setting or seed reaches the training code.",
    .occasion = TRC_ON_REQUEST,
    .parameters = (const trc_parameter[]){{"other_trials", TRC_WORD, TRC_UNSET,
                                           "The other run's trial, if not the baseline", NULL},
                                          TRC_TOLERANCES,
                                          {0}},
    .suits = suits,
    .needs_baseline = true,
    .examine = examine,
};
