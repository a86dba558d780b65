#include "sweep/verdict.h"

#include "check/engine/rule.h"
#include "check/non_finite/growth.h"
#include "check/report/report.h"

#include <stdio.h>
#include <string.h>

static const char *const STANDINGS[] = {"failed", "no_verdict", "warned", "incomplete", "passed"};

const char *trc_trouble_of_divergence(void) {
    return trc_rule_find("Divergence")->trouble;
}

const char *trc_trouble_of_non_finite(void) {
    return trc_rule_find("FirstNonFinite")->trouble;
}

static bool has_fired(const cJSON *result) {
    return strcmp(trc_report_text(result, "outcome"), "fired") == 0;
}

static trc_phrase trouble_of(const cJSON *result) {
    const char *name = trc_report_text(result, "rule");
    const trc_rule *rule = trc_rule_find(name);
    trc_phrase phrase;
    if (rule != NULL)
        snprintf(phrase.text, sizeof phrase.text, "%s", rule->trouble);
    else
        snprintf(phrase.text, sizeof phrase.text, "set off %s",
                 strlen(name) < sizeof phrase.text / 2 ? name : "a rule of your own");
    return phrase;
}

/* A run can overflow within so few points that only the account of its NaN tells of the rise. */
static bool has_diverged(const cJSON *first) {
    const cJSON *detail = trc_json_first(trc_json_first(first, "findings"), "details");
    for (; detail != NULL; detail = detail->next)
        if (cJSON_IsString(detail) && strstr(detail->valuestring, TRC_HAD_BEEN_DIVERGING) != NULL)
            return true;
    for (const cJSON *result = first; result != NULL; result = result->next)
        if (has_fired(result) && strcmp(trouble_of(result).text, trc_trouble_of_divergence()) == 0)
            return true;
    return false;
}

static void add_troubles(trc_json *json, cJSON *object, const cJSON *first) {
    const trc_phrase own = trouble_of(first);
    const bool has_blown_up = strcmp(own.text, trc_trouble_of_non_finite()) == 0 && has_diverged(first);
    trc_json_add_text_copy(json, object, "trouble", has_blown_up ? trc_trouble_of_divergence() : own.text);
    cJSON *also = trc_json_add_array(json, object, "also");
    for (const cJSON *result = first; result != NULL; result = result->next)
        if (has_fired(result) && !trc_verdict_has_trouble(object, trouble_of(result).text))
            trc_json_add_text_copy(json, also, NULL, trouble_of(result).text);
    trc_json_add_text_copy(json, object, "rule", trc_report_text(first, "rule"));
    trc_json_add_text_copy(json, object, "message",
                           trc_report_text(trc_json_first(first, "findings"), "message"));
}

void trc_verdict_add(trc_json *json, cJSON *object, const cJSON *report) {
    const trc_standing standing = trc_report_standing(report);
    trc_json_add_text(json, object, "standing", STANDINGS[standing]);
    const cJSON *worst = NULL;
    for (const cJSON *result = trc_json_first(report, "results"); result != NULL; result = result->next) {
        if (has_fired(result)) {
            add_troubles(json, object, result);
            return;
        }
        if (worst == NULL && trc_result_standing(result, false) == standing)
            worst = result;
    }
    if (standing != TRC_PASSES)
        trc_json_add_text_copy(json, object, "message", trc_report_text(worst, "reason"));
}

void trc_verdict_add_lack(trc_json *json, cJSON *object, const char *reason) {
    trc_json_add_text(json, object, "standing", STANDINGS[TRC_LACKS_VERDICT]);
    trc_json_add_text_copy(json, object, "message", reason);
}

bool trc_verdict_has_trouble(const cJSON *verdict, const char *trouble) {
    for (const cJSON *other = trc_json_first(verdict, "also"); other != NULL; other = other->next)
        if (cJSON_IsString(other) && strcmp(other->valuestring, trouble) == 0)
            return true;
    return strcmp(trc_report_text(verdict, "trouble"), trouble) == 0;
}
