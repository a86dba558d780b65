/* trialscope series */
#include "query/series.h"
#include "command/framework/numbers.h"
#include "command/framework/options.h"
#include "command/framework/output.h"
#include "command/framework/runs.h"
#include "command/framework/survey.h"
#include "load/loaders.h"

#include <math.h>
#include <string.h>

#define NO_ROWS "The tensor was not recorded in that mode, or by that worker."

static const char *const STATISTICS[] = {"count", "min", "max", "mean", "std",
                                         "l1",    "l2",  "nan", "inf",  "zeros"};

/* What a row's counts cannot say. */
static const char *remark(unsigned flags, bool is_counted) {
    if (flags & TRC_ROW_UNREADABLE)
        return "(unreadable)";
    if (is_counted && !(flags & TRC_ROW_FROM_REDUCTIONS))
        return "";
    if (flags & TRC_ROW_HAS_NAN_OR_INF)
        return "(holds nan or inf)";
    if (flags & TRC_ROW_HAS_NAN)
        return "(holds nan)";
    return flags & (TRC_ROW_HAS_POSITIVE_INF | TRC_ROW_HAS_NEGATIVE_INF) ? "(holds inf)" : "";
}

/* Without common steps, the number alone does not tell a row. `modes` has no cells
 * unless they are worth a column. */
static trc_status find_modes(trc_reader *reader, trc_answer *samples, trc_answer_column *modes) {
    const trc_command *command = reader->command;
    TRC_TRY(TRC_ASK(reader, samples, "info", {0}));
    if (trc_loader_named(trc_json_member_text(samples->json, "format"))->traits->has_common_steps)
        return TRC_OK;
    TRC_TRY(TRC_ASK(reader, samples, "samples", {"name", .json = trc_given(command, "name")},
                    {"mode", .json = trc_given(command, "mode")},
                    {"worker", .json = trc_json_first(samples->json, "workers")}));
    const trc_answer_column all = trc_answer_column_of(samples, "mode");
    for (size_t row = 1; row < all.count; row++)
        if (all.cells[row] != all.cells[0])
            *modes = all;
    return TRC_OK;
}

static void print_table(trc_command *command, const trc_answer *series, trc_answer_column modes) {
    const bool has_value = trc_answer_column_of(series, "value").cells != NULL;
    const char *const *shown = has_value ? (const char *[]){"value"} : STATISTICS;
    const size_t shown_count = has_value ? 1 : TRC_COUNT_OF(STATISTICS);
    const double *columns[TRC_COUNT_OF(STATISTICS)];
    TRC_SCOPED(trc_text_table) table = {0};
    trc_text_table_add_text(&table, "step");
    if (modes.count > 0)
        trc_text_table_add_text(&table, "mode");
    for (size_t i = 0; i < shown_count; i++) {
        trc_text_table_add_text(&table, shown[i]);
        columns[i] = trc_answer_column_of(series, shown[i]).cells;
    }
    trc_text_table_end_row(&table);

    const trc_answer_column steps = trc_answer_column_of(series, "step");
    const double *count = trc_answer_column_of(series, "count").cells;
    const double *nan = trc_answer_column_of(series, "nan").cells;
    const double *inf = trc_answer_column_of(series, "inf").cells;
    const double *zeros = trc_answer_column_of(series, "zeros").cells;
    const double *flags = trc_answer_column_of(series, "flags").cells;
    for (size_t row = 0; row < steps.count; row++) {
        trc_text_table_add_text(&table, trc_number_exact(steps.cells[row]).text);
        if (modes.count > 0)
            trc_text_table_add_text(&table, row < modes.count
                                                ? trc_mode_name((trc_mode)(TRC_TRAIN + (int)modes.cells[row]))
                                                : "");
        const double faults = nan[row] + inf[row];
        /* Unless the elements themselves are NaN, it stands for "not recorded", or for no finite element. */
        const bool is_all_nan = nan[row] == count[row] && faults > 0;
        for (size_t i = 0; i < shown_count; i++) {
            const bool is_known = !isnan(columns[i][row]) || (is_all_nan && columns[i] != zeros);
            trc_text_table_add_text(&table, is_known ? trc_number_rounded(columns[i][row], 6).text : "-");
        }
        TRC_TEXT_TABLE_ROW(&table, remark(isnan(flags[row]) ? 0 : (unsigned)flags[row], !isnan(faults)));
    }
    trc_print_table(command, &table, TRC_ALIGN_RIGHT);
}

static void print_columns(trc_command *command, const trc_answer *series, const char *run) {
    TRC_SCOPED(trc_prose) text = {0};
    trc_prose_add(&text, "{");
    if (run != NULL) {
        trc_prose_add(&text, "\n  \"run\": ");
        trc_prose_add_json_text(&text, run, strlen(run));
        trc_prose_add(&text, ",");
    }
    for (const cJSON *name = trc_json_first(series->json, "columns"); name != NULL; name = name->next) {
        trc_prose_add(&text, "\n  \"%s\": [", name->valuestring);
        trc_print_prose(command, &text);
        const trc_answer_column column = trc_answer_column_of(series, name->valuestring);
        for (size_t row = 0; row < column.count; row++) {
            trc_stream_write(&command->out, ",", row > 0);
            trc_print_json_number(command, column.cells[row]);
        }
        trc_print(command, name->next != NULL ? "]," : "]\n}");
    }
}

/* What comes before each run of several. */
static void begin_run(trc_command *command, const char *run, bool *is_first) {
    if (trc_given_flag(command, "json")) {
        trc_print(command, *is_first ? "{\"runs\": [" : ", ");
    } else if (run != NULL) {
        trc_print(command, *is_first ? "" : "\n");
        trc_print_line(command, "%s:", run);
    }
    *is_first = false;
}

static trc_status print_series(trc_reader *reader, const char *run, trc_json *outcome, void *is_first) {
    (void)outcome;
    trc_command *command = reader->command;
    const bool is_json = trc_given_flag(command, "json");
    TRC_SCOPED(trc_answer) series = {0};
    TRC_SCOPED(trc_answer) samples = {0};
    trc_answer_column modes = {0};
    TRC_TRY(TRC_ASK(reader, &series, "series", {"name", .json = trc_given(command, "name")},
                    TRC_SELECTION(command)));
    TRC_TRY(is_json ? TRC_OK : find_modes(reader, &samples, &modes));
    if (run != NULL) {
        TRC_TRY(trc_survey_warn_of_problems(reader, run));
        begin_run(command, run, is_first);
    }
    if (is_json)
        print_columns(command, &series, run);
    else if (series.bytes.size > 0)
        print_table(command, &series, modes);
    else if (run != NULL)
        trc_print_line(command, NO_ROWS);
    else
        trc_tell(command, NO_ROWS);
    if (run != NULL)
        return TRC_OK;
    trc_print(command, is_json ? "\n" : "");
    return trc_survey_warn_of_problems(reader, NULL);
}

static void print_if_unreadable(trc_command *command, const cJSON *outcome, void *is_first) {
    if (trc_json_member(outcome, "error") == NULL)
        return;
    begin_run(command, NULL, is_first);
    TRC_SCOPED(trc_prose) text = {0};
    if (trc_given_flag(command, "json"))
        trc_prose_add_json(&text, outcome, false);
    trc_print_prose(command, &text);
}

static trc_status series(trc_command *command) {
    const bool is_json = trc_given_flag(command, "json");
    TRC_SCOPED(trc_picked) picked = {0};
    TRC_TRY(trc_pick_runs(command, trc_given_text(command, "trial"), is_json, &picked));
    bool is_first = true;
    TRC_TRY(trc_visit_runs(
        &picked, &(trc_run_visitor){print_series, print_if_unreadable, .context = &is_first}, NULL));
    trc_print(command, is_json && picked.single == NULL ? "]}\n" : "");
    return TRC_OK;
}

static const trc_option options[] = {
    TRC_TENSOR_OPTIONS,
    {"<name>", "the tensor", .kind = TRC_OPTION_TEXT},
    {0},
};

const trc_subcommand trc_series_subcommand = {"series", "show a tensor's statistics at every step", options,
                                              series};
