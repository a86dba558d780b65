/* trialscope diff: what was changed, and what the rule RunDrift finds, in plain lines. */
#include "check/report/report.h"
#include "command/changes.h"
#include "command/check/checker.h"
#include "command/framework/output.h"
#include "command/framework/runs.h"

/* A pattern goes in a list, since a string would be split at its commas. */
static void add_pattern(trc_json *json, cJSON *rule, const char *key, const char *pattern) {
    if (pattern != NULL && pattern[0] != '\0')
        trc_json_add_text(json, trc_json_add_array(json, rule, key), NULL, pattern);
}

static const cJSON *add_rules(const trc_command *command, trc_json *json) {
    static const char *const parameters[] = {"rtol", "atol", "mode", "worker"};
    cJSON *rules = trc_json_add_array(json, json->root, "rules");
    cJSON *rule = trc_json_add_object(json, rules, NULL);
    trc_json_add_text(json, rule, "rule", "RunDrift");
    for (size_t i = 0; i < TRC_COUNT_OF(parameters); i++)
        trc_json_add_text(json, rule, parameters[i], trc_given_text(command, parameters[i]));
    add_pattern(json, rule, "tensor_regex", trc_given_text(command, "regex"));
    add_pattern(json, rule, "exclude_regex", trc_given_text(command, "exclude"));
    return rules;
}

static trc_status compare(trc_command *command, trc_json *report) {
    TRC_SCOPED(trc_picked) own = {0};
    TRC_SCOPED(trc_picked) other = {0};
    TRC_TRY(trc_pick_one_run(command, trc_given_text(command, "trial"), "diff", &own));
    TRC_TRY(trc_pick_one_run(command, trc_given_text(command, "baseline"), "diff", &other));
    TRC_SCOPED(trc_json) held = trc_json_begin();
    const trc_check_options options = {.rules = add_rules(command, &held),
                                       .baseline_source = &other.single->location.source};
    if (held.failed)
        return TRC_NO_MEMORY;
    TRC_SCOPED(trc_progress) reads = trc_progress_begin(command, "Comparing", NULL);
    TRC_SCOPED(trc_reader) reader = {0};
    TRC_TRY(trc_reader_open(command, &own.single->location.source, &reader));
    reader.progress = &reads;
    TRC_TRY(trc_check_run(&reader, NULL, &options, report));
    TRC_SCOPED(trc_reader) baseline = {0};
    TRC_TRY(trc_reader_open(command, options.baseline_source, &baseline));
    return trc_changes_add(&reader, &baseline, report);
}

static void print_each(trc_command *command, const cJSON *object, const char *key) {
    for (const cJSON *line = trc_json_first(object, key); line != NULL; line = line->next)
        trc_print_line(command, "%s", line->valuestring);
}

static trc_status diff(trc_command *command) {
    TRC_SCOPED(trc_json) report = trc_json_begin();
    TRC_TRY(compare(command, &report));
    command->exit_status = trc_report_exit_status(report.root);
    if (trc_given_flag(command, "json")) {
        trc_print_json(command, report.root);
        return TRC_OK;
    }
    trc_changes_print(command, report.root);
    const cJSON *result = trc_json_first(report.root, "results");
    if (trc_json_member(result, "reason") != NULL)
        return TRC_FAIL(&command->error, TRC_NOT_FOUND, "%s and %s cannot be compared. %s",
                        trc_given_text(command, "trial"), trc_given_text(command, "baseline"),
                        trc_report_text(result, "reason"));
    for (const cJSON *finding = trc_json_first(result, "findings"); finding != NULL;
         finding = finding->next) {
        trc_print_line(command, "%s", trc_report_text(finding, "message"));
        print_each(command, finding, "details");
    }
    print_each(command, result, "notes");
    if (trc_json_member(result, "advice") != NULL)
        trc_print_line(command, "%s", trc_report_text(result, "advice"));
    return TRC_OK;
}

static const trc_option diff_options[] = {
    TRC_TRIAL_ARGUMENT,
    {"<baseline>", "the one to compare it with", .kind = TRC_OPTION_TEXT},
    TRC_JSON_OPTION,
    {"--rtol <share>", "the relative tolerance (default: 1e-5)", .kind = TRC_OPTION_TEXT},
    {"--atol <number>", "the absolute tolerance (default: 1e-8)", .kind = TRC_OPTION_TEXT},
    TRC_MODE_OPTION("only TRAIN, EVAL or PREDICT"),
    {"--worker <name>", "the worker to compare (default: the baseline's first)", .kind = TRC_OPTION_TEXT},
    {"--regex <pattern>", "only the tensors in whose names this pattern is found", .kind = TRC_OPTION_TEXT},
    {"--exclude <pattern>", "leave out those that this one finds", .kind = TRC_OPTION_TEXT},
    {0},
};

const trc_subcommand trc_diff_subcommand = {
    "diff", "say what was changed between two runs, and the first step and tensor at which they part",
    diff_options, diff};
