#include "check/engine/plan.h"

#include "base/text.h"
#include "check/engine/parameters.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    trc_json *json;
    cJSON *rules, *patterns;
    trc_names named; /* the rules that were asked for, or turned off */
    bool wants_defaults, is_in_config;
    trc_error *error;
} planner;

static trc_status within(const char *place, trc_status status, trc_error *error) {
    if (status == TRC_BAD_ARGUMENT) {
        const trc_error inner = *error;
        trc_error_set(error, "%s: %s", place, inner.message);
    }
    return status;
}

static trc_status find_rule(planner *self, const char *name, const trc_rule **rule) {
    *rule = trc_rule_find(name);
    if (*rule != NULL)
        return trc_names_add(&self->named, (*rule)->name, NULL);
    trc_nearest nearest = {.wanted = name};
    for (const trc_rule *const *each = trc_rules; *each != NULL; each++)
        trc_nearest_consider(&nearest, (*each)->name);
    return TRC_FAIL(self->error, TRC_BAD_ARGUMENT, "There is no rule \"%s\". Is it \"%s\"?", name,
                    nearest.found);
}

/* Gives the object for its parameters. */
static cJSON *add_rule(planner *self, const trc_rule *rule, bool is_requested) {
    cJSON *entry = trc_json_add_object(self->json, self->rules, NULL);
    trc_json_add_text(self->json, entry, "rule", rule->name);
    trc_json_add_bool(self->json, entry, "requested", is_requested);
    trc_json_add_bool(self->json, entry, "isFromConfig", self->is_in_config);
    trc_json_add_bool(self->json, entry, "needsBaseline", rule->needs_baseline);
    return trc_json_add_object(self->json, entry, "parameters");
}

static trc_status add_with(planner *self, const trc_rule *rule, const cJSON *parameters) {
    return within(rule->name,
                  trc_parameters_take(self->json, add_rule(self, rule, true), rule, parameters, self->error),
                  self->error);
}

static trc_status add_typed(planner *self, const char *text) {
    const size_t name_size = strcspn(text, ":");
    char name[80];
    snprintf(name, sizeof name, "%.*s", (int)name_size, text);
    const trc_rule *rule = NULL;
    TRC_TRY(find_rule(self, name, &rule));
    const char *parameters = text + name_size + (text[name_size] == ':');
    return within(rule->name,
                  trc_parameters_parse(self->json, add_rule(self, rule, true), rule, parameters, self->error),
                  self->error);
}

static trc_status add_wished(planner *self, const cJSON *wish) {
    if (cJSON_IsString(wish) && trc_text_is_alike(wish->valuestring, "defaults")) {
        self->wants_defaults = true;
        return TRC_OK;
    }
    if (cJSON_IsString(wish))
        return add_typed(self, wish->valuestring);
    const char *name = trc_json_member_text(wish, "rule");
    if (name == NULL)
        return TRC_FAIL(self->error, TRC_BAD_ARGUMENT,
                        "A rule is a name, or an object with the name as its \"rule\".");
    const trc_rule *rule = NULL;
    TRC_TRY(find_rule(self, name, &rule));
    cJSON *parameters = cJSON_Duplicate(wish, true);
    cJSON_DeleteItemFromObjectCaseSensitive(parameters, "rule");
    const trc_status status = parameters != NULL ? add_with(self, rule, parameters) : TRC_NO_MEMORY;
    cJSON_Delete(parameters);
    return status;
}

static trc_status add_configured(planner *self, const cJSON *rules) {
    if (!cJSON_IsObject(rules))
        return TRC_FAIL(self->error, TRC_BAD_ARGUMENT,
                        "\"rules\" must be an object, with rules' names as its keys.");
    for (const cJSON *entry = rules->child; entry != NULL; entry = entry->next) {
        const size_t named_before = self->named.texts.count;
        const trc_rule *rule = NULL;
        TRC_TRY(find_rule(self, entry->string, &rule));
        if (self->named.texts.count == named_before)
            return TRC_FAIL(self->error, TRC_BAD_ARGUMENT,
                            "\"%s\" is given twice. To run it twice, give it a list of objects.", rule->name);
        if (cJSON_IsTrue(entry))
            add_rule(self, rule, true);
        else if (!cJSON_IsArray(entry) && !cJSON_IsFalse(entry))
            TRC_TRY(add_with(self, rule, entry));
        for (const cJSON *each = cJSON_IsArray(entry) ? entry->child : NULL; each != NULL; each = each->next)
            TRC_TRY(add_with(self, rule, each));
    }
    return TRC_OK;
}

static trc_status take_config(planner *self, const cJSON *config, cJSON *settings) {
    if (!cJSON_IsObject(config))
        return TRC_FAIL(self->error, TRC_BAD_ARGUMENT, "it must be an object in braces.");
    for (const cJSON *member = config->child; member != NULL; member = member->next) {
        trc_nearest nearest = {.wanted = member->string};
        trc_nearest_consider(&nearest, "rules");
        const trc_parameter *key = trc_config_keys;
        for (; key->name != NULL && !trc_text_is_alike(key->name, member->string); key++)
            trc_nearest_consider(&nearest, key->name);
        if (key->name != NULL)
            TRC_TRY(trc_parameter_take(self->json, settings, key, member, self->error));
        else if (trc_text_is_alike(member->string, "rules"))
            TRC_TRY(add_configured(self, member));
        else if (trc_rule_find(member->string) != NULL)
            return TRC_FAIL(self->error, TRC_BAD_ARGUMENT, "\"%s\" belongs inside \"rules\".",
                            member->string);
        else
            return TRC_FAIL(self->error, TRC_BAD_ARGUMENT, "there is no key \"%s\". Is it \"%s\"?",
                            member->string, nearest.found);
    }
    return TRC_OK;
}

static trc_status take_config_text(planner *self, const char *text, cJSON *settings) {
    if (text[strspn(text, " \t\r\n")] == '\0')
        return TRC_FAIL(self->error, TRC_BAD_ARGUMENT, "it is empty. For the default rules, write {}.");
    cJSON *config = NULL;
    size_t fault = 0;
    trc_status status = trc_json_parse_value(trc_span_of_text(text), &config, &fault);
    if (status == TRC_TOO_LARGE)
        return TRC_FAIL(self->error, TRC_BAD_ARGUMENT, "it is nested over the limit of %d levels.",
                        TRC_MAX_JSON_DEPTH);
    if (status == TRC_DAMAGED) {
        size_t line = 1;
        for (size_t at = 0; at < fault; at++)
            line += text[at] == '\n';
        const int shown = (int)strcspn(text + fault, ",\r\n");
        return TRC_FAIL(self->error, TRC_BAD_ARGUMENT,
                        "it is not JSON, at or just before line %zu, near '%.*s'. Look there for a comment, "
                        "a stray comma, a curly "
                        "quote, a single backslash or a word with no quotes.",
                        line, shown < 30 ? shown : 30, text + fault);
    }
    if (status == TRC_OK)
        status = take_config(self, config, settings);
    cJSON_Delete(config);
    return status;
}

static bool is_baseline_used(const planner *self) {
    for (const cJSON *entry = self->rules != NULL ? self->rules->child : NULL; entry != NULL;
         entry = entry->next)
        if (trc_json_member_is_true(entry, "needsBaseline") &&
            trc_json_member(trc_json_member(entry, "parameters"), "other_trials") == NULL)
            return true;
    return false;
}

static void add_unnamed_rules(planner *self, bool has_baseline, bool follows) {
    const bool has_comparison = is_baseline_used(self);
    for (const trc_rule *const *rule = trc_rules; *rule != NULL; rule++) {
        const trc_occasion occasion = (*rule)->occasion;
        const bool is_implied = occasion == TRC_GIVEN_A_BASELINE && has_baseline && !has_comparison;
        const bool is_due = (occasion == TRC_BY_DEFAULT && self->wants_defaults) ||
                            (occasion == TRC_WHEN_FOLLOWING && follows);
        if ((is_implied || is_due) && trc_names_find(&self->named, (*rule)->name) == TRC_NO_ID)
            add_rule(self, *rule, is_implied);
    }
}

static void add_patterns(planner *self, const trc_collections *collections) {
    for (const cJSON *entry = self->rules != NULL ? self->rules->child : NULL; entry != NULL;
         entry = entry->next) {
        const trc_rule *rule = trc_rule_find(trc_json_member_text(entry, "rule"));
        const trc_parameter *parameter = NULL;
        for (size_t i = 0; (parameter = trc_rule_parameter(rule, i)) != NULL; i++) {
            const cJSON *pattern = trc_json_first(trc_json_member(entry, "parameters"), parameter->name);
            for (; parameter->kind == TRC_PATTERNS && pattern != NULL; pattern = pattern->next)
                trc_json_add_text(self->json, self->patterns, NULL, pattern->valuestring);
        }
    }
    cJSON *theirs = trc_json_add_array(self->json, self->json->root, "collectionPatterns");
    for (size_t i = 0; i < collections->members.count; i++) {
        const trc_names *patterns = &collections->members.items[i].patterns;
        for (size_t j = 0; j < patterns->texts.count; j++)
            trc_json_add_text(self->json, theirs, NULL, patterns->texts.items[j]);
    }
}

static trc_status make_plan(planner *self, const trc_trial *trial, const cJSON *wishes) {
    trc_json *json = self->json;
    cJSON *settings = trc_json_add_object(json, json->root, "settings");
    const cJSON *config = trc_json_member(wishes, "config");
    const char *config_name = trc_json_member_text(wishes, "configName");
    self->is_in_config = true;
    if (config != NULL)
        TRC_TRY(within(config_name != NULL ? config_name : "The config",
                       cJSON_IsString(config) ? take_config_text(self, config->valuestring, settings)
                                              : take_config(self, config, settings),
                       self->error));
    self->is_in_config = false;
    const cJSON *wished = trc_json_member(wishes, "rules");
    if (wished != NULL && !cJSON_IsArray(wished))
        return TRC_FAIL(self->error, TRC_BAD_ARGUMENT, "The rules must be a list.");
    for (const cJSON *wish = trc_json_first(wishes, "rules"); wish != NULL; wish = wish->next)
        TRC_TRY(add_wished(self, wish));

    const char *baseline = trc_json_member_text(settings, "baseline");
    self->wants_defaults |=
        config != NULL ? !cJSON_IsFalse(trc_json_member(settings, "defaults")) : wished == NULL;
    add_unnamed_rules(self, baseline != NULL || trc_json_member_is_true(wishes, "hasBaseline"),
                      trc_json_member_is_true(wishes, "follows"));
    trc_json_add_text(json, json->root, "baseline", baseline);
    trc_json_add_bool(json, json->root, "strict",
                      trc_json_member_is_true(wishes, "strict") ||
                          trc_json_member_is_true(settings, "strict"));
    trc_json_add_names(json, json->root, "tensors", &trial->catalog.tensor_names);
    if (json->failed)
        return TRC_NO_MEMORY;
    add_patterns(self, &trial->collections);
    return TRC_OK;
}

trc_status trc_check_plan(const trc_trial *trial, const cJSON *wishes, trc_json *plan, trc_error *error) {
    planner self = {.json = plan, .error = error};
    self.rules = trc_json_add_array(plan, plan->root, "rules");
    self.patterns = trc_json_add_array(plan, plan->root, "patterns");
    const trc_status status = make_plan(&self, trial, wishes);
    trc_names_release(&self.named);
    return status;
}
