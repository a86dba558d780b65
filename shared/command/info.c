/* trialscope info */
#include "command/framework/numbers.h"
#include "command/framework/options.h"
#include "command/framework/output.h"
#include "command/framework/runs.h"
#include "command/framework/survey.h"
#include "load/loaders.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static trc_status add_steps(trc_reader *reader, const char *mode, trc_json *summary, cJSON *steps) {
    TRC_SCOPED(trc_answer) answer = {0};
    TRC_TRY(TRC_ASK(reader, &answer, "steps", {"mode", .text = mode}));
    const trc_answer_column step = trc_answer_column_of(&answer, "step");
    trc_json_add_named(summary, steps, mode, cJSON_CreateDoubleArray(step.cells, (int)step.count));
    return TRC_OK;
}

static trc_status add_incomplete_steps(trc_reader *reader, trc_json *summary) {
    TRC_SCOPED(trc_answer) timeline = {0};
    TRC_TRY(TRC_ASK(reader, &timeline, "timeline", {0}));
    const trc_answer_column step = trc_answer_column_of(&timeline, "step");
    const trc_answer_column complete = trc_answer_column_of(&timeline, "complete");
    cJSON *list = trc_json_add_array(summary, summary->root, "incompleteSteps");
    for (size_t row = 0; row < step.count; row++)
        if (complete.cells[row] == 0)
            trc_json_add_number(summary, list, NULL, step.cells[row]);
    return TRC_OK;
}

static trc_status summarise(trc_reader *reader, const char *run, trc_json *summary, void *context) {
    (void)run, (void)context;
    cJSON *root = summary->root;
    TRC_SCOPED(trc_answer) info = {0};
    TRC_TRY(trc_survey_info(reader, true, &info));
    trc_json_add_members(summary, root, info.json);
    cJSON_DeleteItemFromObjectCaseSensitive(root, "problems"); /* they go last */

    cJSON *steps = trc_json_add_object(summary, root, "steps");
    TRC_TRY(add_steps(reader, "GLOBAL", summary, steps));
    for (const cJSON *mode = trc_json_first(info.json, "modes"); mode != NULL; mode = mode->next)
        TRC_TRY(add_steps(reader, mode->valuestring, summary, steps));
    TRC_TRY(add_incomplete_steps(reader, summary));

    TRC_SCOPED(trc_names) tensors = {0};
    TRC_TRY(trc_survey_tensor_names(reader, NULL, &tensors));
    trc_json_add_number(summary, root, "tensorCount", (double)tensors.texts.count);
    TRC_TRY(trc_survey_collection_sizes(reader, &tensors, summary,
                                        trc_json_add_object(summary, root, "collections")));

    TRC_SCOPED(trc_answer) settings = {0};
    TRC_TRY(TRC_ASK(reader, &settings, "hyperparameters", {0}));
    trc_json_add_members(summary, trc_json_add_object(summary, root, "hyperparameters"),
                         trc_json_member(settings.json, "values"));
    trc_json_add_members(summary, trc_json_add_object(summary, root, "environment"),
                         trc_json_member(settings.json, "environment"));
    trc_json_add_copy(summary, root, "problems", trc_json_member(info.json, "problems"));
    return TRC_OK;
}

static trc_phrase steps_in_words(const cJSON *steps) {
    trc_phrase phrase = {"none"};
    const int count = cJSON_GetArraySize(steps);
    if (count == 1)
        snprintf(phrase.text, sizeof phrase.text, "1, at %.0f", steps->child->valuedouble);
    else if (count > 1)
        snprintf(phrase.text, sizeof phrase.text, "%d, from %.0f to %.0f", count, steps->child->valuedouble,
                 cJSON_GetArrayItem(steps, count - 1)->valuedouble);
    return phrase;
}

static void add_worker(trc_prose *text, const cJSON *name) {
    trc_prose_add(text, ", %s", name->valuestring);
}

static void add_collection(trc_prose *text, const cJSON *size) {
    if (size->valueint > 0)
        trc_prose_add(text, ", %s (%d)", size->string, size->valueint);
}

static void add_hyperparameter(trc_prose *text, const cJSON *value) {
    trc_prose_add(text, ", %s=%s", value->string, cJSON_IsString(value) ? value->valuestring : "");
    if (!cJSON_IsString(value))
        trc_prose_add_json(text, value, false);
}

static void add_version(trc_prose *text, const cJSON *version) {
    if (strcmp(version->string, "command") != 0 && strcmp(version->string, "commit") != 0 &&
        strcmp(version->string, "dirty") != 0)
        trc_prose_add(text, ", %s %s", version->string, version->valuestring);
}

static void add_unshown(trc_prose *text, const cJSON *entry) {
    trc_prose_add(text, ", %s (%d)", trc_json_member_text(entry, "kind"),
                  cJSON_GetArraySize(trc_json_member(entry, "names")));
}

/* `add` puts a comma and a space before each item. A list with none has no row. */
static void add_list(trc_text_table *table, const char *label, const cJSON *first,
                     void (*add)(trc_prose *text, const cJSON *item)) {
    TRC_SCOPED(trc_prose) text = {0};
    for (const cJSON *item = first; item != NULL; item = item->next)
        add(&text, item);
    if (text.bytes.count > 0)
        TRC_TEXT_TABLE_ROW(table, label, trc_prose_text(&text) + 2);
}

static void add_environment(trc_text_table *table, const cJSON *summary) {
    const cJSON *environment = trc_json_member(summary, "environment");
    const char *command = trc_json_member_text(environment, "command");
    const char *commit = trc_json_member_text(environment, "commit");
    const char *dirty = trc_json_member_text(environment, "dirty");
    if (command != NULL)
        TRC_TEXT_TABLE_ROW(table, "Command", command);
    if (commit != NULL) {
        trc_text_table_add_text(table, "Commit");
        trc_text_table_add(table, "%s%s", commit,
                           dirty == NULL                ? ", perhaps with uncommitted changes"
                           : strcmp(dirty, "true") == 0 ? ", with uncommitted changes"
                                                        : "");
        trc_text_table_end_row(table);
    }
    add_list(table, "Versions", trc_json_first(summary, "environment"), add_version);
}

static const trc_loader *loader_of(const cJSON *summary) {
    return trc_loader_named(trc_json_member_text(summary, "format"));
}

static const char *digest_in_words(const char *coverage) {
    if (strcmp(coverage, "none") == 0)
        return "none; \"trialscope index\" makes one, with which the trial opens at once";
    return strcmp(coverage, "whole") == 0 ? "of every step" : "of some steps";
}

/* To two digits, or as a whole number. */
static trc_phrase rough(double number) {
    return trc_number_rounded(number >= 10 ? round(number) : number, 2);
}

static void add_share(trc_text_table *table, const cJSON *cost, const char *of_what) {
    const double seconds = trc_json_member_number(cost, "seconds");
    trc_text_table_add(table, "%s%% %s (%s ms a step)",
                       rough(100 * seconds / trc_json_member_number(cost, "runSeconds")).text, of_what,
                       rough(1000 * seconds / trc_json_member_number(cost, "steps")).text);
    trc_text_table_end_row(table);
}

static void add_cost(trc_text_table *table, const cJSON *summary) {
    const cJSON *cost = trc_json_member(summary, "cost");
    if (cost == NULL)
        return;
    TRC_SCOPED(trc_prose) whole = {0};
    trc_prose_add(&whole, "of the run");
    if (cJSON_GetArraySize(trc_json_member(summary, "workers")) > 1)
        trc_prose_add(&whole, " on %s, the most of any worker", trc_json_member_text(cost, "worker"));
    trc_text_table_add_text(table, "Recording took");
    add_share(table, cost, trc_prose_text(&whole));

    const cJSON *later = trc_json_member(cost, "afterStart");
    if (later == NULL)
        return;
    const double first_steps = trc_json_member_number(cost, "steps") - trc_json_member_number(later, "steps");
    TRC_SCOPED(trc_prose) rest = {0};
    trc_prose_add(&rest, "without the %s of its start",
                  trc_number_counted((uint64_t)first_steps, "step").text);
    trc_text_table_add_text(table, "");
    add_share(table, later, trc_prose_text(&rest));
}

static void describe(trc_command *command, const char *location, const cJSON *summary) {
    TRC_SCOPED(trc_text_table) table = {0};
    TRC_TEXT_TABLE_ROW(&table, "Trial", location);
    TRC_TEXT_TABLE_ROW(&table, "Format", trc_json_member_text(summary, "format"));
    if (loader_of(summary)->traits->has_end_marker) {
        const bool has_ended = trc_json_member_is_true(summary, "ended");
        TRC_TEXT_TABLE_ROW(&table, "State",
                           has_ended ? "ended" : "not ended: still running, or stopped early");
    }
    if (loader_of(summary)->takes_digest)
        TRC_TEXT_TABLE_ROW(&table, "Digest", digest_in_words(trc_json_member_text(summary, "digest")));
    const double attempts = trc_json_member_number(summary, "attempts");
    if (attempts > 1) {
        trc_text_table_add_text(&table, "Attempts");
        trc_text_table_add(&table, "%.0f, counted from 0; this is the run as of attempt %.0f (see --attempt)",
                           attempts, trc_given_number(command, "attempt", attempts - 1));
        trc_text_table_end_row(&table);
    }
    add_list(&table, "Workers", trc_json_first(summary, "workers"), add_worker);
    if (trc_json_first(summary, "workers") == NULL)
        TRC_TEXT_TABLE_ROW(&table, "Workers", "none");
    const cJSON *global_steps = trc_json_first(summary, "steps");
    TRC_TEXT_TABLE_ROW(&table, "Steps", steps_in_words(global_steps).text);
    for (const cJSON *steps = global_steps->next; steps != NULL; steps = steps->next) {
        trc_text_table_add(&table, "  %s", steps->string);
        TRC_TEXT_TABLE_ROW(&table, steps_in_words(steps).text);
    }
    if (trc_json_first(summary, "incompleteSteps") != NULL)
        TRC_TEXT_TABLE_ROW(&table, "Incomplete",
                           steps_in_words(trc_json_member(summary, "incompleteSteps")).text);
    TRC_TEXT_TABLE_ROW(&table, "Tensors",
                       trc_number_exact(trc_json_member_number(summary, "tensorCount")).text);
    add_list(&table, "Collections", trc_json_first(summary, "collections"), add_collection);
    add_list(&table, "Hyperparameters", trc_json_first(summary, "hyperparameters"), add_hyperparameter);
    add_environment(&table, summary);
    add_list(&table, "Not shown", trc_json_first(summary, "notShown"), add_unshown);
    add_cost(&table, summary);
    trc_print_table(command, &table, TRC_ALIGN_LEFT);

    const cJSON *omission = trc_json_first(summary, "omissions");
    if (omission != NULL)
        trc_print(command, "\nLeft out of the recording:\n");
    for (; omission != NULL; omission = omission->next)
        trc_print_line(command, "  %s", omission->valuestring);

    const cJSON *problems = trc_json_member(summary, "problems");
    if (problems->child == NULL)
        return;
    trc_print(command, "\n");
    trc_print_line(command,
                   "%s:", trc_number_counted((uint64_t)cJSON_GetArraySize(problems), "problem").text);
    for (const cJSON *problem = problems->child; problem != NULL; problem = problem->next)
        trc_print_line(command, "  %s", trc_json_member_text(problem, "message"));
}

static void add_run(trc_command *command, const cJSON *summary, void *table) {
    (void)command;
    const char *run = trc_json_member_text(summary, "run");
    if (trc_json_member(summary, "error") != NULL) {
        TRC_TEXT_TABLE_ROW(table, run, "-", "-", "-", "unreadable");
        return;
    }
    TRC_SCOPED(trc_prose) state = {0};
    if (loader_of(summary)->traits->has_end_marker)
        trc_prose_add(&state, ", %s", trc_json_member_is_true(summary, "ended") ? "ended" : "not ended");
    const int problems = cJSON_GetArraySize(trc_json_member(summary, "problems"));
    if (problems > 0)
        trc_prose_add(&state, ", %s", trc_number_counted((uint64_t)problems, "problem").text);
    TRC_TEXT_TABLE_ROW(table, run, trc_json_member_text(summary, "format"),
                       steps_in_words(trc_json_first(summary, "steps")).text,
                       trc_number_exact(trc_json_member_number(summary, "tensorCount")).text,
                       state.bytes.count > 0 ? trc_prose_text(&state) + 2 : "-");
}

static trc_status info(trc_command *command) {
    const bool is_json = trc_given_flag(command, "json");
    TRC_SCOPED(trc_picked) picked = {0};
    TRC_TRY(trc_pick_runs(command, trc_given_text(command, "trial"), is_json, &picked));
    if (!is_json && picked.single == NULL) {
        TRC_SCOPED(trc_text_table) table = {0};
        TRC_TEXT_TABLE_ROW(&table, "run", "format", "steps", "tensors", "state");
        TRC_TRY(trc_visit_runs(&picked, &(trc_run_visitor){summarise, add_run, .context = &table}, NULL));
        trc_print_table(command, &table, TRC_ALIGN_LEFT);
        return TRC_OK;
    }
    TRC_SCOPED(trc_json) summary = {0};
    TRC_TRY(trc_visit_runs(&picked, &(trc_run_visitor){.use = summarise}, &summary));
    if (is_json)
        trc_print_json(command, summary.root);
    else
        describe(command, picked.single->location.name, summary.root);
    return TRC_OK;
}

static const trc_option options[] = {TRC_DATA_OPTIONS, {0}};

const trc_subcommand trc_info_subcommand = {
    "info", "show a trial's steps, modes, workers, collections, cost and problems", options, info};
