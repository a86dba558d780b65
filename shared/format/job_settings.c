#include "format/job_settings.h"

#include "base/json_text.h"
#include "base/secrets.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* As a shell would take it, but a mask is left bare. */
static void add_argument(trc_prose *line, const char *argument) {
    if (argument[0] != '\0' && strpbrk(argument, " \t\r\n'\"\\$`&|;<>()[]{}?#!") == NULL) {
        trc_prose_add(line, "%s", argument);
        return;
    }
    trc_prose_add(line, "'");
    for (const char *at = argument; *at != '\0'; at++)
        trc_prose_append(line, *at == '\'' ? "'\\''" : at, *at == '\'' ? 4 : 1);
    trc_prose_add(line, "'");
}

static void join_command(trc_json *json, cJSON *environment) {
    cJSON *arguments = cJSON_GetObjectItemCaseSensitive(environment, "command");
    if (!cJSON_IsArray(arguments))
        return;
    trc_prose line = {0};
    for (const cJSON *each = arguments->child; each != NULL; each = each->next) {
        trc_prose_add(&line, "%s", each != arguments->child ? " " : "");
        add_argument(&line, cJSON_IsString(each) ? each->valuestring : "");
    }
    cJSON_Delete(cJSON_DetachItemViaPointer(environment, arguments));
    trc_json_add_text_copy(json, environment, "command", trc_prose_text(&line));
    json->failed |= line.failed;
    trc_prose_release(&line);
}

static trc_status add_parsed(trc_json *json, const char *key, const char *text, trc_error *error) {
    const trc_span span = trc_span_of_text(text);
    if (span.size > TRC_MAX_SETTINGS_SIZE)
        return TRC_FAIL(error, TRC_BAD_ARGUMENT, "A config may have up to 1 MiB of JSON. Leave some out.");
    cJSON *parsed = NULL;
    trc_error cause;
    const trc_status status = trc_json_parse(span.bytes, span.size, &parsed, &cause);
    if (status == TRC_DAMAGED)
        return TRC_FAIL(error, TRC_BAD_ARGUMENT, "A config must be a JSON object: %s.", cause.message);
    trc_json_add_named(json, json->root, key, parsed);
    return status;
}

static trc_status compose(trc_json *json, const char *hyperparameters, const char *environment,
                          trc_prose *text, trc_error *error) {
    TRC_TRY(add_parsed(json, "hyperparameters", hyperparameters, error));
    TRC_TRY(add_parsed(json, "environment", environment, error));
    TRC_TRY(json->failed ? TRC_NO_MEMORY : trc_json_mask_secrets(json->root));
    join_command(json, cJSON_GetObjectItemCaseSensitive(json->root, "environment"));
    trc_prose_add_json(text, json->root, false);
    return json->failed || text->failed ? TRC_NO_MEMORY : TRC_OK;
}

trc_status trc_settings_compose(const char *hyperparameters, const char *environment, trc_prose *text,
                                trc_error *error) {
    trc_json json = trc_json_begin();
    const trc_status status = compose(&json, hyperparameters, environment, text, error);
    trc_json_discard(&json);
    return status;
}

static void release_entry(trc_job_settings *entry) {
    free(entry->worker);
    free(entry->text);
}

trc_status trc_settings_put(trc_settings_list *list, const char *worker, int64_t attempt, const char *text) {
    size_t at = 0;
    TRC_SEEK(at, list->count,
             list->items[at].attempt != attempt ? list->items[at].attempt < attempt
                                                : strcmp(list->items[at].worker, worker) < 0);
    const bool is_known =
        at < list->count && list->items[at].attempt == attempt && strcmp(list->items[at].worker, worker) == 0;
    trc_job_settings entry = {trc_text_copy(worker), attempt, trc_text_copy(text)};
    if (entry.worker == NULL || entry.text == NULL || (!is_known && TRC_ARRAY_OPEN(list, at, 1) == NULL)) {
        release_entry(&entry);
        return TRC_NO_MEMORY;
    }
    if (is_known)
        release_entry(&list->items[at]);
    list->items[at] = entry;
    return TRC_OK;
}

void trc_settings_keep_before(trc_settings_list *list, const char *worker, int64_t attempt) {
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].attempt < attempt && strcmp(list->items[i].worker, worker) == 0)
            list->items[kept++] = list->items[i];
        else
            release_entry(&list->items[i]);
    list->count = kept;
}

void trc_settings_encode(const trc_settings_list *list, trc_json *json, cJSON *meta) {
    cJSON *all = list->count > 0 ? trc_json_add_array(json, meta, "settings") : NULL;
    for (size_t i = 0; i < list->count; i++) {
        cJSON *entry = trc_json_add_object(json, all, NULL);
        trc_json_add_text(json, entry, "worker", list->items[i].worker);
        trc_json_add_integer(json, entry, "attempt", list->items[i].attempt);
        trc_json_add_text(json, entry, "json", list->items[i].text);
    }
}

trc_status trc_settings_decode(const cJSON *meta, trc_settings_list *list, trc_error *error) {
    for (const cJSON *entry = trc_json_first(meta, "settings"); entry != NULL; entry = entry->next) {
        const char *worker = trc_json_member_text(entry, "worker");
        const char *text = trc_json_member_text(entry, "json");
        int64_t attempt = 0;
        if (worker == NULL || text == NULL ||
            !trc_json_read_integer(trc_json_member(entry, "attempt"), &attempt))
            return TRC_FAIL(error, TRC_DAMAGED,
                            "an entry of _meta.settings lacks its worker, attempt or json");
        TRC_TRY(trc_settings_put(list, worker, attempt, text));
    }
    return TRC_OK;
}

void trc_settings_list_release(trc_settings_list *list) {
    for (size_t i = 0; i < list->count; i++)
        release_entry(&list->items[i]);
    free(list->items);
}
