/* trialscope tensors */
#include "command/framework/numbers.h"
#include "command/framework/options.h"
#include "command/framework/output.h"
#include "command/framework/runs.h"
#include "command/framework/survey.h"

static trc_status require_step(trc_reader *reader, double step) {
    const char *mode = trc_given_text(reader->command, "mode");
    TRC_SCOPED(trc_answer) answer = {0};
    TRC_TRY(TRC_ASK(reader, &answer, "steps", {"mode", .text = mode}, {"incomplete", .flag = true}));
    const trc_answer_column steps = trc_answer_column_of(&answer, "step");
    for (size_t row = 0; row < steps.count; row++)
        if (steps.cells[row] == step)
            return TRC_OK;
    return TRC_FAIL(&reader->command->error, TRC_NOT_FOUND,
                    "The trial has no %s step %s. \"trialscope info\" shows its steps.",
                    mode != NULL ? mode : "global", trc_number_exact(step).text);
}

static trc_status describe_all(trc_reader *reader, const char *run, trc_json *outcome, void *context) {
    (void)context;
    trc_command *command = reader->command;
    if (trc_given(command, "step") != NULL)
        TRC_TRY(require_step(reader, trc_given_number(command, "step", 0)));
    TRC_SCOPED(trc_names) names = {0};
    TRC_TRY(trc_survey_tensor_names(reader, trc_given_text(command, "worker"), &names));
    cJSON *tensors = trc_json_add_array(outcome, outcome->root, "tensors");
    TRC_SCOPED(trc_answer) answer = {0};
    for (size_t id = 0; id < names.texts.count; id++) {
        const char *name = names.texts.items[id];
        TRC_TRY(TRC_ASK(reader, &answer, "tensorInfo", {"name", .text = name}, TRC_SELECTION(command)));
        cJSON *tensor = trc_json_add_object(outcome, tensors, NULL);
        trc_json_add_text_copy(outcome, tensor, "name", name);
        trc_json_add_members(outcome, tensor, answer.json);
    }
    return run != NULL ? trc_survey_warn_of_problems(reader, run) : TRC_OK;
}

static void add_rows(trc_command *command, const cJSON *outcome, void *context) {
    (void)command;
    trc_text_table *table = context;
    const char *run = trc_json_member_text(outcome, "run");
    for (const cJSON *tensor = trc_json_first(outcome, "tensors"); tensor != NULL; tensor = tensor->next) {
        const bool is_first = table->widths.count == 0;
        if (is_first && run != NULL)
            trc_text_table_add_text(table, "run");
        if (is_first)
            TRC_TEXT_TABLE_ROW(table, "name", "dtype", "shape", "steps", "saved");
        if (run != NULL)
            trc_text_table_add_text(table, run);
        const char *dtype = trc_json_member_text(tensor, "dtype");
        TRC_SCOPED(trc_prose) shape = {0};
        trc_prose_add_shape(&shape, trc_json_member(tensor, "shape"));
        TRC_TEXT_TABLE_ROW(table, trc_json_member_text(tensor, "name"), dtype != NULL ? dtype : "-",
                           trc_prose_text(&shape),
                           trc_number_exact(trc_json_member_number(tensor, "stepCount")).text,
                           trc_json_member_text(tensor, "saved"));
    }
}

static void print_table(trc_command *command, const trc_text_table *table) {
    if (table->widths.count == 0)
        trc_tell(command, "No tensor matches.");
    trc_print_table(command, table, TRC_ALIGN_LEFT);
}

static trc_status list_one(trc_reader *reader, const char *run, trc_json *outcome, void *table) {
    trc_command *command = reader->command;
    TRC_TRY(describe_all(reader, run, outcome, NULL));
    if (outcome->failed)
        return TRC_NO_MEMORY;
    if (trc_given_flag(command, "json")) {
        trc_print_json(command, trc_json_member(outcome->root, "tensors"));
    } else {
        add_rows(command, outcome->root, table);
        print_table(command, table);
    }
    return trc_survey_warn_of_problems(reader, NULL);
}

static trc_status tensors(trc_command *command) {
    const bool is_json = trc_given_flag(command, "json");
    TRC_SCOPED(trc_picked) picked = {0};
    TRC_TRY(trc_pick_runs(command, trc_given_text(command, "trial"), is_json, &picked));
    TRC_SCOPED(trc_text_table) table = {0};
    if (picked.single != NULL)
        return trc_visit_runs(&picked, &(trc_run_visitor){list_one, .context = &table}, NULL);
    if (is_json) {
        TRC_SCOPED(trc_json) outcomes = {0};
        TRC_TRY(trc_visit_runs(&picked, &(trc_run_visitor){.use = describe_all}, &outcomes));
        trc_print_json(command, outcomes.root);
    } else {
        TRC_TRY(trc_visit_runs(&picked, &(trc_run_visitor){describe_all, add_rows, .context = &table}, NULL));
        print_table(command, &table);
    }
    return TRC_OK;
}

static const trc_option options[] = {
    TRC_TENSOR_OPTIONS,
    TRC_STEP_OPTION("only those recorded at this step", false),
    {"--collection <name>", "only those in this collection", .kind = TRC_OPTION_TEXT},
    {"--regex <pattern>", "only those in whose name this pattern is found", .kind = TRC_OPTION_TEXT},
    {0},
};

const trc_subcommand trc_tensors_subcommand = {"tensors", "list the tensors, with their dtypes and shapes",
                                               options, tensors};
