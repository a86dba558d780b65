#include "check/engine/rule.h"

#include "base/text.h"

const trc_rule *trc_rule_find(const char *name) {
    const trc_rule *const *rule = trc_rules;
    while (*rule != NULL && !trc_text_is_alike((*rule)->name, name))
        rule++;
    return *rule;
}

trc_status trc_rule_require(const char *name, const trc_rule **rule, trc_error *error) {
    *rule = trc_rule_find(name);
    if (*rule != NULL)
        return TRC_OK;
    trc_nearest nearest = {.wanted = name};
    for (const trc_rule *const *each = trc_rules; *each != NULL; each++)
        trc_nearest_consider(&nearest, (*each)->name);
    return TRC_FAIL(error, TRC_BAD_ARGUMENT, "There is no rule \"%s\". Is it \"%s\"?", name, nearest.found);
}

const trc_parameter *trc_rule_parameter(const trc_rule *rule, size_t index) {
    static const char *const levels[] = {"error", "warning", NULL};
    static const char *const modes[] = {"TRAIN", "EVAL", "PREDICT", "GLOBAL", NULL};
    static const trc_parameter choosing[] = {
        {"collection_names", TRC_WORDS, TRC_UNSET, "Take the tensors of these collections", NULL},
        {"tensor_regex", TRC_PATTERNS, TRC_UNSET, "Take the tensors whose names match these patterns", NULL},
    };
    static const trc_parameter common[] = {
        {"exclude_regex", TRC_PATTERNS, TRC_UNSET, "Leave out the tensors whose names match these patterns",
         NULL},
        {"level", TRC_WORD, TRC_UNSET, "An error fails the check. A warning fails only a strict check",
         levels},
        {"mode", TRC_WORD, TRC_UNSET, "The steps to look at. By default TRAIN, if there are any", modes},
        {"worker", TRC_WORD, TRC_UNSET, "The worker to look at. By default the first", NULL},
        {"start_step", TRC_WHOLE_NUMBER, 0, "The first global step to look at", NULL},
        {"end_step", TRC_WHOLE_NUMBER, TRC_UNSET, "The global step before which to stop", NULL},
    };
    for (const trc_parameter *own = rule->parameters; own != NULL && own->name != NULL; own++)
        if (index-- == 0)
            return own;
    if (rule->suits != NULL && index < TRC_COUNT_OF(choosing))
        return &choosing[index];
    index -= rule->suits != NULL ? TRC_COUNT_OF(choosing) : 0;
    return index < TRC_COUNT_OF(common) ? &common[index] : NULL;
}

const trc_parameter trc_config_keys[] = {
    {"$schema", TRC_WORD, TRC_UNSET, "Where an editor finds this file's schema", NULL},
    {"strict", TRC_FLAG, 0, "Fail on warnings too", NULL},
    {"defaults", TRC_FLAG, 1, "Also run the default rules that are not named here", NULL},
    {"baseline", TRC_WORD, TRC_UNSET, "A trial to compare with, as a path from this file", NULL},
    {0},
};
