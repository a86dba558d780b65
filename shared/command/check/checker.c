#include "command/check/checker.h"

#include "check/report/report.h"
#include "command/framework/output.h"

#include <string.h>

typedef struct {
    trc_reader *reader;
    const trc_location *location;
    const trc_check_options *options;
    trc_location baseline_location;
    trc_reader baseline;
    trc_answer reply;
    trc_names warned_rules;
    uint32_t replacements; /* that have been told of */
} checker;

static void close_baseline(checker *self) {
    trc_reader_release(&self->baseline);
    trc_location_release(&self->baseline_location);
}

static void checker_release(checker *self) {
    trc_answer_release(&self->reply);
    close_baseline(self);
    trc_names_release(&self->warned_rules);
}

static trc_status add_match(trc_host *host, const char *pattern, const cJSON *name, trc_json *json) {
    TRC_SCOPED(trc_texts) names = {0};
    for (; name != NULL; name = name->next)
        TRC_TRY(trc_texts_push(&names, name->valuestring));
    trc_error error;
    const trc_status status = trc_host_keep_matches(host, pattern, &names, &error);
    cJSON *match = trc_json_add_object(json, json->root, NULL);
    trc_json_add_text(json, match, "pattern", pattern);
    if (status == TRC_OK)
        trc_json_add_texts(json, match, "names", &names);
    else
        trc_json_add_text_copy(json, match, "error", trc_error_message(status, &error));
    return json->failed || status == TRC_NO_MEMORY ? TRC_NO_MEMORY : TRC_OK;
}

static trc_status match(checker *self, const cJSON *need) {
    trc_json json = {.root = self->reply.json = cJSON_CreateArray()};
    for (const cJSON *pattern = trc_json_first(need, "patterns"); pattern != NULL; pattern = pattern->next)
        TRC_TRY(add_match(self->reader->command->host, pattern->valuestring, trc_json_first(need, "names"),
                          &json));
    return json.root != NULL ? TRC_OK : TRC_NO_MEMORY;
}

/* `location` is NULL for the one in the options. --attempt is not about a baseline. */
static trc_status open_baseline(checker *self, const char *location) {
    trc_command *command = self->reader->command;
    close_baseline(self);
    trc_source *source = location == NULL ? self->options->baseline_source : NULL;
    if (source == NULL) {
        TRC_TRY(trc_location_open(command, location != NULL ? location : self->options->baseline,
                                  &self->baseline_location));
        source = &self->baseline_location.source;
    }
    TRC_TRY(trc_reader_new(command, source, &self->baseline));
    self->baseline.progress = self->reader->progress;
    return TRC_ASK(&self->baseline, NULL, "refresh", {0});
}

static trc_status ask_baseline(checker *self, const cJSON *need) {
    if (trc_json_member(need, "open") != NULL)
        TRC_TRY(open_baseline(self, trc_json_member_text(need, "open")));
    const cJSON *request = trc_json_member(need, "request");
    return TRC_ASK(&self->baseline, &self->reply, trc_json_member_text(request, "method"),
                   {"worker", .json = trc_json_member(request, "worker")},
                   {"step", .json = trc_json_member(request, "step")});
}

static trc_status run_rule_files(checker *self) {
    trc_command *command = self->reader->command;
    const trc_location *run = self->location;
    TRC_SCOPED(trc_bytes) results = {0};
    TRC_TRY(TRC_ACT(command->host, &results, &command->error, "runRules",
                    {"files", .json = self->options->rule_files},
                    {"location", .text = run->only_file != NULL ? run->name : run->opened},
                    {"folder", .text = run->folder}, {"attempt", .json = trc_given(command, "attempt")}));
    size_t fault = 0;
    const trc_status status = trc_json_parse_value(trc_span_of(&results), &self->reply.json, &fault);
    if (status != TRC_OK && status != TRC_NO_MEMORY)
        return TRC_FAIL(&command->error, TRC_BAD_ARGUMENT,
                        "A rule file gave findings that are nested too deep, or are not valid Unicode.");
    return status;
}

static trc_status serve(checker *self, const cJSON *need) {
    const char *kind = trc_json_member_text(need, "kind");
    trc_answer_release(&self->reply);
    if (strcmp(kind, "matches") == 0)
        return match(self, need);
    if (strcmp(kind, "baseline") == 0)
        return ask_baseline(self, need);
    if (strcmp(kind, "ownRules") == 0)
        return run_rule_files(self);
    if (strcmp(kind, "pause") == 0)
        trc_host_sleep(self->reader->command->host, trc_json_member_number(need, "seconds"));
    return TRC_OK;
}

/* Tells of each rule once. A report that fails is the last, and is printed whole. */
static trc_status tell_news(checker *self, const cJSON *report) {
    trc_command *command = self->reader->command;
    if (self->reader->trial->replacements > self->replacements) {
        trc_tell(command, "warning: %s now holds another run. That one is checked from here on.",
                 trc_given_text(command, "trial"));
        trc_names_release(&self->warned_rules);
    }
    self->replacements = self->reader->trial->replacements;
    if (trc_report_standing(report) == TRC_FAILS)
        return TRC_OK;
    for (const cJSON *result = trc_json_first(report, "results"); result != NULL; result = result->next) {
        const char *rule = trc_report_text(result, "rule");
        const cJSON *finding = trc_json_first(result, "findings");
        if (finding != NULL && trc_names_find(&self->warned_rules, rule) == TRC_NO_ID) {
            trc_tell(command, "warning: %s: %s", rule, trc_report_text(finding, "message"));
            TRC_TRY(trc_names_add(&self->warned_rules, rule, NULL));
        }
    }
    return TRC_OK;
}

trc_status trc_check_run(trc_reader *reader, const trc_location *location, const trc_check_options *options,
                         trc_json *report) {
    TRC_SCOPED(checker) self = {.reader = reader, .location = location, .options = options};
    TRC_SCOPED(trc_answer) turn = {0};
    for (;;) {
        TRC_TRY(
            TRC_ASK(reader, &turn, "check", {"rules", .json = options->rules},
                    {"config", .text = options->config}, {"configName", .text = options->config_name},
                    {"strict", .flag = options->is_strict}, {"follow", .flag = options->follows},
                    {"hasBaseline", .flag = options->baseline != NULL || options->baseline_source != NULL},
                    {"hasOwnRules", .flag = options->rule_files != NULL},
                    {"now", TRC_NUMBER(trc_host_now(reader->command->host))},
                    {"state", .json = trc_json_member(turn.json, "state")},
                    {"reply", .json = self.reply.json}, {.payload = self.reply.bytes}));
        const cJSON *made = trc_json_member(turn.json, "report");
        const cJSON *need = trc_json_member(turn.json, "need");
        if (made != NULL && options->follows)
            TRC_TRY(tell_news(&self, made));
        if (need == NULL) {
            trc_json_add_members(report, report->root, made);
            return report->failed ? TRC_NO_MEMORY : TRC_OK;
        }
        TRC_TRY(serve(&self, need));
    }
}
