#include "command/framework/survey.h"

#include "command/framework/output.h"

#include <string.h>

static trc_status add_texts(const cJSON *first, trc_texts *texts) {
    for (const cJSON *item = first; item != NULL; item = item->next)
        TRC_TRY(trc_texts_push(texts, item->valuestring));
    return TRC_OK;
}

static trc_status note_if_invalid(trc_host *host, const char *collection, const char *pattern,
                                  cJSON *problems) {
    trc_error reason;
    const trc_status status = trc_host_match(host, pattern, &(trc_texts){0}, NULL, &reason);
    if (status != TRC_BAD_ARGUMENT)
        return status;
    TRC_SCOPED(trc_prose) cause = {0};
    trc_prose_add(&cause, "the pattern ");
    trc_prose_add_json_text(&cause, pattern, strlen(pattern));
    trc_prose_add(&cause, " of \"%s\" cannot be used (%s)", collection, reason.message);
    trc_json json = {.failed = cause.failed};
    cJSON *problem = trc_json_add_object(&json, problems, NULL);
    trc_json_add_text(&json, problem, "file", "collections/");
    trc_json_add_text_copy(&json, problem, "cause", trc_prose_text(&cause));
    trc_json_add_text(
        &json, problem, "remedy",
        "The collection lacks the tensors that only this pattern finds; look for them by name.");
    return json.failed ? TRC_NO_MEMORY : TRC_OK;
}

trc_status trc_survey_word_problems(trc_answer *info) {
    trc_json json = {0};
    for (cJSON *problem = trc_json_member(info->json, "problems")->child; problem != NULL;
         problem = problem->next) {
        TRC_SCOPED(trc_prose) message = {0};
        trc_prose_add(&message, "%s: %s. %s", trc_json_member_text(problem, "file"),
                      trc_json_member_text(problem, "cause"), trc_json_member_text(problem, "remedy"));
        trc_json_add_text_copy(&json, problem, "message", trc_prose_text(&message));
        json.failed |= message.failed;
    }
    return json.failed ? TRC_NO_MEMORY : TRC_OK;
}

trc_status trc_survey_info(trc_reader *reader, bool checks_files, trc_answer *info) {
    TRC_TRY(TRC_ASK(reader, info, "info", {"checkFiles", .flag = checks_files}));
    TRC_SCOPED(trc_answer) defined = {0};
    TRC_TRY(TRC_ASK(reader, &defined, "collections", {0}));
    cJSON *problems = cJSON_GetObjectItemCaseSensitive(info->json, "problems");
    for (const cJSON *each = trc_json_first(defined.json, "collections"); each != NULL; each = each->next)
        for (const cJSON *pattern = trc_json_first(each, "patterns"); pattern != NULL;
             pattern = pattern->next)
            TRC_TRY(note_if_invalid(reader->command->host, trc_json_member_text(each, "name"),
                                    pattern->valuestring, problems));
    return trc_survey_word_problems(info);
}

trc_status trc_survey_warn_of_problems(trc_reader *reader, const char *run) {
    TRC_SCOPED(trc_answer) info = {0};
    TRC_TRY(trc_survey_info(reader, false, &info));
    TRC_SCOPED(trc_json) json = trc_json_begin();
    cJSON *messages = trc_json_add_array(&json, json.root, "messages");
    for (const cJSON *problem = trc_json_first(info.json, "problems"); problem != NULL;
         problem = problem->next) {
        TRC_SCOPED(trc_prose) message = {0};
        trc_prose_add(&message, "%s%s%s", run != NULL ? run : "", run != NULL ? ": " : "",
                      trc_json_member_text(problem, "message"));
        trc_json_add_text_copy(&json, messages, NULL, trc_prose_text(&message));
    }
    if (json.failed)
        return TRC_NO_MEMORY;
    trc_warn(reader->command, messages);
    return TRC_OK;
}

/* Keeps those that the collection names, or that one of its valid patterns finds. */
static trc_status keep_members(trc_host *host, const cJSON *collection, trc_texts *tensors) {
    TRC_SCOPED(trc_names) members = {0};
    for (const cJSON *name = trc_json_first(collection, "tensors"); name != NULL; name = name->next)
        TRC_TRY(trc_names_add(&members, name->valuestring, NULL));
    TRC_SCOPED(trc_bytes) found = {0};
    for (const cJSON *pattern = trc_json_first(collection, "patterns"); pattern != NULL;
         pattern = pattern->next) {
        trc_error unused;
        const trc_status status = trc_host_match(host, pattern->valuestring, tensors, &found, &unused);
        if (status == TRC_NO_MEMORY)
            return status;
        for (size_t i = 0; status == TRC_OK && i < found.count; i++)
            TRC_TRY(found.items[i] ? trc_names_add(&members, tensors->items[i], NULL) : TRC_OK);
    }
    size_t kept = 0;
    for (size_t i = 0; i < tensors->count; i++)
        if (trc_names_find(&members, tensors->items[i]) != TRC_NO_ID)
            tensors->items[kept++] = tensors->items[i];
    tensors->count = kept;
    return TRC_OK;
}

trc_status trc_survey_collection_sizes(trc_reader *reader, const trc_names *tensors, trc_json *json,
                                       cJSON *sizes) {
    TRC_SCOPED(trc_answer) defined = {0};
    TRC_TRY(TRC_ASK(reader, &defined, "collections", {0}));
    for (const cJSON *each = trc_json_first(defined.json, "collections"); each != NULL; each = each->next) {
        TRC_SCOPED(trc_texts) members = {0};
        for (size_t id = 0; id < tensors->texts.count; id++)
            TRC_TRY(trc_texts_push(&members, tensors->texts.items[id]));
        TRC_TRY(keep_members(reader->command->host, each, &members));
        trc_json_add_named(json, sizes, trc_json_member_text(each, "name"),
                           cJSON_CreateNumber((double)members.count));
    }
    return TRC_OK;
}

static trc_status keep_collection(trc_reader *reader, const char *wanted, trc_texts *tensors) {
    TRC_SCOPED(trc_answer) defined = {0};
    TRC_TRY(TRC_ASK(reader, &defined, "collections", {0}));
    TRC_SCOPED(trc_prose) known = {0};
    for (const cJSON *each = trc_json_first(defined.json, "collections"); each != NULL; each = each->next) {
        const char *name = trc_json_member_text(each, "name");
        if (strcmp(name, wanted) == 0)
            return keep_members(reader->command->host, each, tensors);
        trc_prose_add(&known, "%s%s", name, each->next != NULL ? ", " : "");
    }
    return TRC_FAIL(&reader->command->error, TRC_NOT_FOUND,
                    "The trial has no collection named \"%s\". Its collections: %s.", wanted,
                    known.bytes.count > 0 ? trc_prose_text(&known) : "none");
}

trc_status trc_survey_tensor_names(trc_reader *reader, const char *worker, trc_names *names) {
    trc_command *command = reader->command;
    TRC_SCOPED(trc_answer) answer = {0};
    TRC_TRY(TRC_ASK(reader, &answer, "tensorNames", {"step", .json = trc_given(command, "step")},
                    {"mode", .json = trc_given(command, "mode")}, {"worker", .text = worker}));
    TRC_SCOPED(trc_texts) tensors = {0};
    TRC_TRY(add_texts(trc_json_first(answer.json, "names"), &tensors));
    const char *collection = trc_given_text(command, "collection");
    const char *regex = trc_given_text(command, "regex");
    if (collection != NULL)
        TRC_TRY(keep_collection(reader, collection, &tensors));
    if (regex != NULL)
        TRC_TRY(trc_host_keep_matches(command->host, regex, &tensors, &command->error));
    for (size_t i = 0; i < tensors.count; i++)
        TRC_TRY(trc_names_add(names, tensors.items[i], NULL));
    return TRC_OK;
}
