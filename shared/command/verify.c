/* trialscope verify */
#include "command/framework/numbers.h"
#include "command/framework/options.h"
#include "command/framework/output.h"
#include "command/framework/runs.h"
#include "command/framework/survey.h"

static trc_status add_verdict(trc_reader *reader, const char *run, trc_json *verdict, void *context) {
    (void)run, (void)context;
    TRC_SCOPED(trc_progress) progress = trc_progress_begin(reader->command, "Verifying", NULL);
    TRC_SCOPED(trc_answer) counts = {0};
    TRC_SCOPED(trc_answer) info = {0};
    reader->progress = &progress;
    const trc_status status = TRC_ASK(reader, &counts, "verify", {0});
    reader->progress = NULL;
    TRC_TRY(status);
    TRC_TRY(TRC_ASK(reader, &info, "info", {0}));
    TRC_TRY(trc_survey_word_problems(&info));
    const cJSON *problems = trc_json_member(info.json, "problems");
    trc_json_add_bool(verdict, verdict->root, "ok", problems->child == NULL);
    trc_json_add_members(verdict, verdict->root, counts.json);
    trc_json_add_copy(verdict, verdict->root, "problems", problems);
    if (problems->child != NULL)
        reader->command->exit_status = TRC_EXIT_FAILED_CHECK;
    return TRC_OK;
}

/* Gives how many there are. */
static uint64_t print_problems(trc_command *command, const cJSON *verdict) {
    const char *run = trc_json_member_text(verdict, "run");
    uint64_t count = 0;
    for (const cJSON *problem = trc_json_first(verdict, "problems"); problem != NULL;
         problem = problem->next) {
        trc_print_line(command, "%s%s%s", run != NULL ? run : "", run != NULL ? ": " : "",
                       trc_json_member_text(problem, "message"));
        count++;
    }
    return count;
}

static double records(const cJSON *verdict, const char *kind) {
    return trc_json_member_number(trc_json_member(verdict, "records"), kind);
}

static void describe(trc_command *command, const cJSON *verdict) {
    const uint64_t problems = print_problems(command, verdict);
    const uint64_t steps = (uint64_t)trc_json_member_number(verdict, "digestSteps");
    TRC_SCOPED(trc_prose) text = {0};
    trc_prose_add(&text, "%s%s. Stored records: %.0f sound, %.0f with no checksum, %.0f damaged.",
                  problems > 0 ? "\n" : "",
                  problems > 0 ? trc_number_counted(problems, "problem").text : "No damage found",
                  records(verdict, "sound"), records(verdict, "unchecked"), records(verdict, "damaged"));
    if (steps > 0)
        trc_prose_add(&text, " Digest: %s.", trc_number_counted(steps, "step").text);
    if (records(verdict, "unchecked") > 0)
        trc_prose_add(&text, "\nWithout a checksum, a changed element cannot be noticed. "
                             "\"trialscope index\" records checksums from now on.");
    trc_prose_add(&text, "\n");
    trc_print_prose(command, &text);
}

static void describe_runs(trc_command *command, const cJSON *runs) {
    TRC_SCOPED(trc_text_table) table = {0};
    TRC_TEXT_TABLE_ROW(&table, "run", "sound", "no checksum", "damaged", "problems");
    bool has_problems = false;
    for (const cJSON *verdict = runs->child; verdict != NULL; verdict = verdict->next) {
        const char *run = trc_json_member_text(verdict, "run");
        const uint64_t problems = print_problems(command, verdict);
        has_problems |= problems > 0;
        if (trc_json_member(verdict, "error") != NULL)
            TRC_TEXT_TABLE_ROW(&table, run, "-", "-", "-", "unreadable");
        else
            TRC_TEXT_TABLE_ROW(&table, run, trc_number_exact(records(verdict, "sound")).text,
                               trc_number_exact(records(verdict, "unchecked")).text,
                               trc_number_exact(records(verdict, "damaged")).text,
                               trc_number_exact((double)problems).text);
    }
    trc_print(command, has_problems ? "\n" : "");
    trc_print_table(command, &table, TRC_ALIGN_LEFT);
}

static trc_status verify(trc_command *command) {
    const bool is_json = trc_given_flag(command, "json");
    TRC_SCOPED(trc_picked) picked = {0};
    TRC_SCOPED(trc_json) outcomes = {0};
    TRC_TRY(trc_pick_runs(command, trc_given_text(command, "trial"), is_json, &picked));
    TRC_TRY(trc_visit_runs(&picked, &(trc_run_visitor){.use = add_verdict}, &outcomes));
    if (picked.single != NULL) {
        (is_json ? trc_print_json : describe)(command, outcomes.root);
    } else if (is_json) {
        TRC_SCOPED(trc_json) all = trc_json_begin();
        trc_json_add_bool(&all, all.root, "ok", command->exit_status == TRC_EXIT_OK);
        trc_json_add_members(&all, all.root, outcomes.root);
        TRC_TRY(all.failed ? TRC_NO_MEMORY : TRC_OK);
        trc_print_json(command, all.root);
    } else {
        describe_runs(command, trc_json_member(outcomes.root, "runs"));
    }
    return TRC_OK;
}

static const trc_option options[] = {TRC_DATA_OPTIONS, {0}};

const trc_subcommand trc_verify_subcommand = {"verify", "check every record against its checksum", options,
                                              verify};
