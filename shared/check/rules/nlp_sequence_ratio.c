#include "check/analysis/curve.h"

static bool suits(const trc_job *job, uint32_t tensor) {
    return trc_has_trait(job, tensor, TRC_TOKEN_IDS);
}

/* A list that is shorter than the tokens' goes on with its last number. */
static double listed(const trc_job *job, const char *parameter, size_t index) {
    const cJSON *item = trc_json_first(job->parameters, parameter);
    for (; item != NULL && item->next != NULL && index > 0; index--)
        item = item->next;
    return item != NULL ? item->valuedouble : trc_number(job, parameter);
}

static double percent_of_zeros(const trc_figures *figures) {
    return 100 * figures->of[TRC_STAT_ZEROS] / figures->of[TRC_STAT_COUNT];
}

static trc_status need_percent(trc_job *job, trc_parts stored, double token, double *percent) {
    double matches = 0;
    double total = 0;
    for (size_t i = 0; i < stored.count; i++) {
        const trc_value *value = NULL;
        TRC_GATHER(trc_need_value(job, job->scope.tensor, stored.items[i], &value));
        for (size_t at = 0; value != NULL && at < trc_value_count(value); at++, total++)
            matches += trc_value_at(value, at) == token;
    }
    *percent = 100 * matches / total;
    return trc_job_wait(job);
}

static trc_status examine(trc_job *job) {
    trc_scope scope = job->scope;
    trc_curve zeros;
    trc_parts stored;
    scope.most_steps = 32;
    TRC_TRY(trc_need_curve(job, scope, percent_of_zeros, &zeros));
    scope.only_stored = true;
    TRC_TRY(trc_parts_in(job, scope, &stored));
    const size_t count =
        (size_t)fmax(cJSON_GetArraySize(trc_json_member(job->parameters, "token_values")), 1);
    for (size_t i = 0; i < count; i++) {
        const double token = listed(job, "token_values", i);
        const double threshold = listed(job, "token_thresholds_percent", i);
        double percent = trc_median(job, zeros);
        if (token != 0)
            TRC_TRY(need_percent(job, stored, token, &percent));
        if (isnan(percent) || zeros.count == 0)
            return trc_skip(job);
        if (percent > threshold)
            trc_fire(job, TRC_FINDING(scope.tensor, zeros.parts[0], percent, threshold),
                     "The token %.0f makes up %s%% of %s %s.", token, trc_shown(percent).text,
                     trc_name(job, scope.tensor), trc_during(job, zeros).text);
    }
    return TRC_OK;
}

const trc_rule trc_rule_nlp_sequence_ratio = {
    .name = "NLPSequenceRatio",
    .trouble = "had too much of one token",
    .summary = "a token, such as padding, makes up too much of the input",
    .why = "Padding wastes computation, and many unknown tokens suggest the wrong vocabulary.",
    .condition = "One of `token_values` makes up more than its `token_thresholds_percent` of the token ids.",
    .needs = "Record the token ids. For a token other than 0, store their values.",
    .advice =
        "Batch sequences of like length or pack them; or, if it is the unknown token, check the vocabulary.",
    .occasion = TRC_ON_REQUEST,
    .parameters = (const trc_parameter[]){{"token_values", TRC_NUMBERS, 0, "The tokens' ids", NULL},
                                          {"token_thresholds_percent", TRC_NUMBERS, 50,
                                           "The greatest percentage of each", NULL},
                                          {0}},
    .suits = suits,
    .is_by_tensor = true,
    .reads_values = true,
    .examine = examine,
};
