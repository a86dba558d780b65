#include "command/check/options.h"

#include "base/text.h"

#include <string.h>

/* A rule's parameter may end that way too. */
static bool is_rule_file(const char *choice) {
    return strchr(choice, '=') == NULL &&
           (trc_text_ends_with(choice, ".js") || trc_text_ends_with(choice, ".mjs") ||
            trc_text_ends_with(choice, ".cjs"));
}

static trc_status read_rules(trc_command *command, trc_check_options *options) {
    trc_json *lists = &options->lists;
    *lists = trc_json_begin();
    cJSON *rules = trc_json_add_array(lists, lists->root, "rules");
    cJSON *files = trc_json_add_array(lists, lists->root, "files");
    for (const cJSON *choice = trc_json_first(command->given, "rule"); choice != NULL; choice = choice->next)
        trc_json_add_copy(lists, is_rule_file(choice->valuestring) ? files : rules, NULL, choice);
    if (lists->failed)
        return TRC_NO_MEMORY;
    options->rules = rules;
    if (files->child == NULL)
        return TRC_OK;
    if (command->is_python)
        return TRC_FAIL(
            &command->error, TRC_BAD_ARGUMENT,
            "%s: a rule in JavaScript needs Node. Run this check with the npm package's command, or "
            "write the rule in Python, as a trialscope.rules.Rule.",
            files->child->valuestring);
    options->rule_files = files;
    return TRC_ACT(command->host, NULL, &command->error, "loadRules", {"files", .json = files});
}

/* Windows' editors and shells save UTF-16. JSON begins with an ASCII character, or else with the mark. */
static const char *encoding_of(trc_span bytes) {
    if (bytes.size >= 2 && (bytes.bytes[0] == 0xFF || bytes.bytes[1] == 0))
        return "utf-16le";
    return bytes.size >= 2 && (bytes.bytes[0] == 0xFE || bytes.bytes[0] == 0) ? "utf-16be" : "utf-8";
}

static trc_status read_config(trc_command *command, trc_check_options *options) {
    const char *path = options->config_name;
    TRC_SCOPED(trc_bytes) bytes = {0};
    trc_error reason = {""};
    if (TRC_ACT(command->host, &bytes, &reason, "readFile", {"path", .text = path}) != TRC_OK)
        return TRC_FAIL(&command->error, TRC_BAD_ARGUMENT, "%s: the config cannot be read (%s).", path,
                        reason.message);
    TRC_TRY(TRC_ACT(command->host, &options->config_text, &command->error, "decode",
                    {"encoding", .text = encoding_of(trc_span_of(&bytes))},
                    {.payload = trc_span_of(&bytes)}));
    const char *text = (const char *)options->config_text.items;
    const char *after_mark = trc_text_after(text, "\xEF\xBB\xBF");
    options->config = after_mark != NULL ? after_mark : text;
    return TRC_OK;
}

trc_status trc_check_options_read(trc_command *command, trc_check_options *options) {
    *options = (trc_check_options){.config_name = trc_given_text(command, "config"),
                                   .baseline = trc_given_text(command, "baseline"),
                                   .is_strict = trc_given_flag(command, "strict"),
                                   .follows = trc_given_flag(command, "follow")};
    if (trc_given(command, "rule") != NULL)
        TRC_TRY(read_rules(command, options));
    return options->config_name != NULL ? read_config(command, options) : TRC_OK;
}

void trc_check_options_release(trc_check_options *options) {
    trc_json_release(&options->lists);
    trc_bytes_release(&options->config_text);
}
