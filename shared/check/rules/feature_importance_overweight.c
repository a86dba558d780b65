#include "check/engine/job.h"

static bool suits(const trc_job *job, uint32_t tensor) {
    return trc_has_trait(job, tensor, TRC_SPLIT_COUNT);
}

/* Each feature's at the last step that has any. */
static trc_status need_importances(trc_job *job, double *importances, const trc_step_part **last) {
    const trc_catalog *catalog = &job->trial->catalog;
    trc_scope scope = job->scope;
    trc_parts parts;
    TRC_TRY(trc_parts_in(job, scope, &parts));
    for (size_t at = parts.count; *last == NULL && at-- > 0;) {
        scope.first_step = scope.last_step = parts.items[at]->step.global;
        for (scope.tensor = 0; scope.tensor < trc_tensor_count(job); scope.tensor++) {
            if (!trc_is_selected(job, scope.tensor) ||
                trc_catalog_sample(catalog, scope.tensor, parts.items[at]).kinds == 0)
                continue;
            const trc_history *history = NULL;
            TRC_GATHER(trc_need_history(job, scope, &history));
            importances[scope.tensor] = history != NULL ? fmax(trc_figure_at(history, TRC_STAT_L1, 0), 0) : 0;
            *last = parts.items[at];
        }
    }
    return trc_job_wait(job);
}

static trc_status examine(trc_job *job) {
    double *importances = trc_job_allocate(job, trc_tensor_count(job), sizeof *importances);
    const trc_step_part *last = NULL;
    TRC_TRY(importances != NULL ? need_importances(job, importances, &last) : TRC_NO_MEMORY);
    double total = 0;
    for (uint32_t tensor = 0; tensor < trc_tensor_count(job); tensor++)
        total += importances[tensor];
    if (total == 0)
        return trc_skip(job);
    double share = 0;
    size_t count = 0;
    uint32_t leader = TRC_NO_ID;
    for (; count < trc_whole_number(job, "nfeatures"); count++) {
        uint32_t most = 0;
        for (uint32_t tensor = 0; tensor < trc_tensor_count(job); tensor++)
            most = importances[tensor] > importances[most] ? tensor : most;
        if (importances[most] == 0)
            break;
        leader = count == 0 ? most : leader;
        share += importances[most] / total;
        importances[most] = 0;
    }
    if (share > trc_number(job, "threshold") && count > 0)
        trc_fire(job, TRC_FINDING(leader, last, share, trc_number(job, "threshold")),
                 "%s%% of all importance is in %s at %s, led by %s.", trc_shown(100 * share).text,
                 trc_counted(count, "feature").text, trc_when(job, last).text, trc_name(job, leader));
    return TRC_OK;
}

const trc_rule trc_rule_feature_importance_overweight = {
    .name = "FeatureImportanceOverweight",
    .trouble = "relied on a few features",
    .summary = "at the last step a few of XGBoost's features hold most of the importance",
    .why = "A model that depends on very few features is fragile.",
    .condition = "The top `nfeatures` features hold more than `threshold` of the total importance.",
    .needs = "Record XGBoost's \"feature_importance\" collection.",
    .advice = "See whether those features leak the label.",
    .occasion = TRC_ON_REQUEST,
    .parameters = (const trc_parameter[]){{"threshold", TRC_NUMBER, 0.8, "The greatest share", NULL},
                                          {"nfeatures", TRC_POSITIVE_WHOLE_NUMBER, 3,
                                           "How many features to count", NULL},
                                          {0}},
    .suits = suits,
    .examine = examine,
};
