#include "command/pack/findings.h"

#include "base/text.h"
#include "command/check/checker.h"

#include <stdlib.h>
#include <string.h>

enum { BRIEF_FINDINGS = 3 };

/* Paths */

static trc_status call_by_name(trc_reader *run, const trc_run_copy *copy) {
    char *name = trc_text_copy(copy->picked->name);
    if (name == NULL)
        return TRC_NO_MEMORY;
    free(run->trial->location);
    run->trial->location = name;
    return TRC_OK;
}

void trc_prose_add_without(trc_prose *prose, const char *text, const char *location, const char *name) {
    const bool is_path = strchr(location, '/') != NULL && location[1] != '\0';
    for (const char *found; is_path && (found = strstr(text, location)) != NULL;
         text = found + strlen(location)) {
        trc_prose_append(prose, text, (size_t)(found - text));
        trc_prose_add(prose, "%s", name);
    }
    trc_prose_add(prose, "%s", text);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as a report */
static trc_status replace_within(cJSON *parent, const char *location, const char *name) {
    for (cJSON *item = parent->child; item != NULL; item = item->next) {
        TRC_TRY(replace_within(item, location, name));
        if (!cJSON_IsString(item) || strstr(item->valuestring, location) == NULL)
            continue;
        TRC_SCOPED(trc_prose) text = {0};
        trc_prose_add_without(&text, item->valuestring, location, name);
        if (text.failed || cJSON_SetValuestring(item, trc_prose_text(&text)) == NULL)
            return TRC_NO_MEMORY;
    }
    return TRC_OK;
}

/* Of a baseline, or of a file of rules. `given` may be NULL, or a text in the report. */
static trc_status keep_last_name(cJSON *report, const char *given) {
    if (given == NULL)
        return TRC_OK;
    TRC_SCOPED(trc_prose) location = {0};
    TRC_SCOPED(trc_prose) name = {0};
    size_t end = strcspn(given, trc_is_address(given) ? "?#" : "");
    while (end > 0 && given[end - 1] == '/')
        end--;
    size_t start = end;
    while (start > 0 && given[start - 1] != '/')
        start--;
    trc_prose_append(&name, given + start, end - start);
    trc_prose_add(&location, "%s", given);
    TRC_TRY(location.failed || name.failed ? TRC_NO_MEMORY : TRC_OK);
    TRC_TRY(replace_within(report, trc_prose_text(&location), trc_prose_text(&name)));
    location.bytes.items[end] = '\0';
    return end > 0 ? replace_within(report, trc_prose_text(&location), trc_prose_text(&name)) : TRC_OK;
}

static trc_status hide_paths(cJSON *report, const trc_check_options *options) {
    TRC_TRY(keep_last_name(report, options->baseline));
    for (const cJSON *file = options->rule_files != NULL ? options->rule_files->child : NULL; file != NULL;
         file = file->next)
        TRC_TRY(keep_last_name(report, file->valuestring));
    for (const cJSON *result = trc_json_first(report, "results"); result != NULL; result = result->next)
        for (const cJSON *given = trc_json_first(result, "parameters"); given != NULL; given = given->next)
            if (trc_text_has(given->string, "baseline") || trc_text_has(given->string, "trial"))
                TRC_TRY(keep_last_name(report, cJSON_GetStringValue(given)));
    return TRC_OK;
}

/* Small tensors */

static const cJSON *details_of_same(const cJSON *report, const cJSON *finding) {
    for (const cJSON *result = trc_json_first(report, "results"); result != NULL; result = result->next)
        for (const cJSON *other = trc_json_first(result, "findings"); other != NULL; other = other->next)
            if (cJSON_Compare(trc_json_member(other, "tensor"), trc_json_member(finding, "tensor"), true) &&
                cJSON_Compare(trc_json_member(other, "step"), trc_json_member(finding, "step"), true))
                return trc_json_member(other, "details");
    return NULL;
}

/* The details of a NaN quote its neighbours' ranges, so they are told again from what may be shared. */
static trc_status retell_details(const trc_run_copy *copy, trc_command *command, const cJSON *result) {
    const char *name = trc_json_member_text(result, "rule");
    if (strcmp(name, "FirstNonFinite") != 0 || trc_json_first(result, "findings") == NULL)
        return TRC_OK;
    TRC_SCOPED(trc_json) json = trc_json_begin();
    cJSON *rules = trc_json_add_array(&json, json.root, "rules");
    const cJSON *parameters = trc_json_member(result, "parameters");
    cJSON *rule = parameters != NULL ? trc_json_add_copy(&json, rules, NULL, parameters)
                                     : trc_json_add_object(&json, rules, NULL);
    trc_json_add_text(&json, rule, "rule", name);

    TRC_SCOPED(trc_reader) reader = {0};
    TRC_SCOPED(trc_json) retold = trc_json_begin();
    TRC_TRY(json.failed ? TRC_NO_MEMORY : trc_reader_open(command, copy->shared, &reader));
    TRC_TRY(call_by_name(&reader, copy));
    TRC_TRY(trc_check_run(&reader, NULL, &(trc_check_options){.rules = rules}, &retold));
    for (cJSON *finding = trc_json_member(result, "findings")->child; finding != NULL;
         finding = finding->next) {
        const cJSON *details = details_of_same(retold.root, finding);
        cJSON_DeleteItemFromObjectCaseSensitive(finding, "details");
        (void)(details != NULL ? trc_json_add_copy(&json, finding, "details", details)
                               : trc_json_add_array(&json, finding, "details"));
    }
    return json.failed ? TRC_NO_MEMORY : TRC_OK;
}

trc_status trc_findings_make(const trc_run_copy *copy, trc_reader *run, const trc_check_options *options,
                             trc_json *report) {
    TRC_TRY(call_by_name(run, copy));
    TRC_TRY(trc_check_run(run, &copy->picked->location, options, report));
    const bool hides_values =
        !copy->has_data && (copy->loader->takes_digest || copy->loader->traits->traces_ops);
    for (const cJSON *result = trc_json_first(report->root, "results"); hides_values && result != NULL;
         result = result->next)
        TRC_TRY(retell_details(copy, run->command, result));
    TRC_TRY(replace_within(report->root, copy->picked->location.name, copy->picked->name));
    return hide_paths(report->root, options);
}

/* Shorter forms */

static void keep_first_findings(cJSON *result) {
    cJSON *findings = cJSON_GetObjectItemCaseSensitive(result, "findings");
    const cJSON *before = trc_json_member(result, "omitted");
    double omitted = before != NULL ? before->valuedouble : 0;
    for (int count = cJSON_GetArraySize(findings); count > BRIEF_FINDINGS; count--, omitted++)
        cJSON_DeleteItemFromArray(findings, BRIEF_FINDINGS);
    cJSON_DeleteItemFromObjectCaseSensitive(result, "omitted");
    if (omitted > 0)
        cJSON_AddNumberToObject(result, "omitted", omitted);
}

/* The others make the verdict. */
static bool merely_did_not_apply(const cJSON *result) {
    return strcmp(trc_json_member_text(result, "outcome"), "not_evaluated") == 0 &&
           !trc_json_member_is_true(result, "requested") && !trc_json_member_is_true(result, "essential") &&
           !trc_json_member_is_true(result, "damaged");
}

void trc_findings_shorten(cJSON *report, trc_report_form form) {
    cJSON *results = cJSON_GetObjectItemCaseSensitive(report, "results");
    for (cJSON *result = results->child, *next = NULL; form != TRC_WHOLE_REPORT && result != NULL;
         result = next) {
        next = result->next;
        if (merely_did_not_apply(result))
            cJSON_Delete(cJSON_DetachItemViaPointer(results, result));
        else
            keep_first_findings(result);
    }
}
