/* `trialscope export`: every point of the chosen series, as a table or a TensorBoard log. */
#include "command/export/event_log.h"
#include "command/export/table.h"

#include "base/text.h"
#include "command/framework/numbers.h"
#include "command/framework/options.h"
#include "command/framework/output.h"
#include "command/framework/runs.h"
#include "command/framework/save.h"
#include "command/framework/survey.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef enum { CSV, JSON_LINES, PARQUET, TENSORBOARD } format;

static const char *const format_names[] = {"csv", "jsonl", "parquet", "tensorboard", NULL};
static const trc_table_encoder *const encoders[] = {&trc_csv_encoder, &trc_json_lines_encoder,
                                                    &trc_parquet_encoder};

enum { LABELS = 4 };

/* The labels, and then the numbers of a point. */
static const trc_table_column columns[LABELS + TRC_POINT_NUMBERS] = {
    {"run", TRC_CELL_TEXT},         {"name", TRC_CELL_TEXT},    {"worker", TRC_CELL_TEXT},
    {"mode", TRC_CELL_TEXT},        {"step", TRC_CELL_INTEGER}, {"global_step", TRC_CELL_INTEGER},
    {"wall_time", TRC_CELL_DOUBLE}, {"value", TRC_CELL_DOUBLE}, {"count", TRC_CELL_INTEGER},
    {"min", TRC_CELL_DOUBLE},       {"max", TRC_CELL_DOUBLE},   {"mean", TRC_CELL_DOUBLE},
    {"std", TRC_CELL_DOUBLE},       {"l1", TRC_CELL_DOUBLE},    {"l2", TRC_CELL_DOUBLE},
    {"nan", TRC_CELL_INTEGER},      {"inf", TRC_CELL_INTEGER},  {"zeros", TRC_CELL_INTEGER},
    {"flags", TRC_CELL_INTEGER},
};

typedef struct {
    trc_command *command;
    const char *output;
    format format;
    bool goes_to_terminal;
    trc_picked *picked;
    const char *run;    /* the one that is open */
    const char *folder; /* of a log */
    trc_stream *file;   /* of a table */
    trc_export_table table;
    uint64_t point_count, series_count, run_count;
    bool run_is_counted;
} exporter;

/* After any other failure, the runs that are left would still be tried. */
static trc_status as_fault_of_output(trc_status status) {
    return status == TRC_IO_ERROR ? TRC_BAD_ARGUMENT : status;
}

static trc_status pass_on(exporter *self) {
    trc_prose *out = &self->table.out;
    if (out->failed)
        return TRC_NO_MEMORY;
    trc_stream_write(self->file, out->bytes.items, out->bytes.count);
    out->bytes.count = 0;
    return as_fault_of_output(self->file->status);
}

static trc_status add_to_table(exporter *self, const trc_points *points) {
    const char *labels[LABELS] = {self->run, points->name, points->worker, trc_mode_name(points->mode)};
    trc_prose shown[LABELS] = {0};
    trc_cell cells[TRC_COUNT_OF(columns)] = {0};
    for (size_t i = 0; i < LABELS; i++) {
        if (self->goes_to_terminal)
            trc_prose_add_printable(&shown[i], labels[i]);
        cells[i].text = self->goes_to_terminal ? trc_prose_text(&shown[i]) : labels[i];
    }
    trc_status status = TRC_OK;
    for (size_t at = 0; status == TRC_OK && at < points->rows.count; at++) {
        const size_t row = points->rows.items[at];
        for (size_t i = 0; i < TRC_POINT_NUMBERS; i++)
            cells[LABELS + i] = trc_points_have(points, i, row)
                                    ? (trc_cell){.number = points->numbers[i][row]}
                                    : (trc_cell){.is_null = true};
        encoders[self->format]->add_row(&self->table, cells);
        status = pass_on(self);
    }
    for (size_t i = 0; i < LABELS; i++)
        trc_prose_release(&shown[i]);
    return status;
}

static trc_status add_to_log(exporter *self, const trc_points *points) {
    TRC_SCOPED(trc_prose) path = {0};
    trc_prose_add(&path, "%s", self->folder);
    if (self->picked->single == NULL)
        trc_prose_add(&path, "/%s", self->run);
    trc_event_log_add_path(points, &path);
    if (path.failed)
        return TRC_NO_MEMORY;
    TRC_SCOPED(trc_stream) file = trc_stream_open(self->command->host, trc_prose_text(&path));
    TRC_TRY(trc_event_log_write(points, &file));
    return as_fault_of_output(trc_save_close(self->command, self->output, &file));
}

static trc_status take(const trc_points *points, void *context) {
    exporter *self = context;
    TRC_TRY(self->format == TENSORBOARD ? add_to_log(self, points) : add_to_table(self, points));
    self->point_count += points->rows.count;
    self->series_count++;
    self->run_count += !self->run_is_counted;
    self->run_is_counted = true;
    return TRC_OK;
}

static trc_status warn_of_replaced(trc_reader *reader, const char *run) {
    TRC_SCOPED(trc_answer) info = {0};
    TRC_TRY(TRC_ASK(reader, &info, "info", {0}));
    const double replaced = trc_json_member_number(info.json, "replaced");
    if (isnan(replaced))
        return TRC_OK;
    const double last =
        trc_given_number(reader->command, "attempt", trc_json_member_number(info.json, "attempts") - 1) - 1;
    trc_tell(
        reader->command,
        "warning: %s%sThis leaves out %s that a restart replaced. To export the run as it was before, "
        "add --attempt %s%.0f.",
        run != NULL ? run : "", run != NULL ? ": " : "",
        trc_number_counted((uint64_t)replaced, reader->trial->traits->has_common_steps ? "step" : "point")
            .text,
        last > 0 ? "N, from 0 to " : "", fmax(last, 0));
    return TRC_OK;
}

static trc_status take_run(trc_reader *reader, const char *run, trc_json *outcome, void *context) {
    (void)outcome;
    exporter *self = context;
    self->run = run != NULL ? run : self->picked->single->name;
    self->run_is_counted = false;
    TRC_TRY(trc_points_visit(reader, take, self));
    TRC_TRY(warn_of_replaced(reader, run));
    return trc_survey_warn_of_problems(reader, run);
}

static trc_status take_all(exporter *self) {
    TRC_SCOPED(trc_progress) progress = trc_progress_begin(self->command, "Exporting", "runs");
    const trc_run_visitor visitor = {
        .use = take_run, .context = self, .progress = self->goes_to_terminal ? NULL : &progress};
    TRC_TRY(trc_visit_runs(self->picked, &visitor, NULL));
    if (self->point_count > 0)
        return TRC_OK;
    return TRC_FAIL(&self->command->error, TRC_NOT_FOUND,
                    "There is nothing to export. \"trialscope tensors\" lists the names, and \"trialscope "
                    "info\" the modes and steps.");
}

static trc_status write_table(trc_command *command, trc_stream *file, void *context) {
    (void)command;
    exporter *self = context;
    const trc_table_encoder *encoder = encoders[self->format];
    self->file = file;
    self->table = (trc_export_table){.columns = columns, .column_count = TRC_COUNT_OF(columns)};
    if (encoder->begin != NULL)
        encoder->begin(&self->table);
    trc_status status = self->table.out.failed ? TRC_NO_MEMORY : take_all(self);
    if (status == TRC_OK && encoder->end != NULL) {
        encoder->end(&self->table);
        status = pass_on(self);
    }
    if (encoder->release != NULL)
        encoder->release(&self->table);
    trc_prose_release(&self->table.out);
    return status;
}

static trc_status write_log(trc_command *command, const char *folder, void *context) {
    (void)command;
    ((exporter *)context)->folder = folder;
    return take_all(context);
}

static trc_status choose_format(exporter *self, bool goes_to_stdout) {
    const char *name = trc_given_text(self->command, "format");
    const char *dot = strrchr(self->output, '.');
    if (name == NULL)
        name = goes_to_stdout ? "csv" : dot != NULL ? dot + 1 : "";
    if (trc_text_is_alike(name, "ndjson"))
        name = "jsonl";
    for (self->format = CSV; self->format <= TENSORBOARD; self->format++)
        if (trc_text_is_alike(name, format_names[self->format]))
            return TRC_OK;
    return TRC_FAIL(&self->command->error, TRC_BAD_ARGUMENT,
                    "%s: end the name with .csv, .jsonl or .parquet, or add --format tensorboard for a log "
                    "directory.",
                    self->output);
}

/* What cannot be looked at cannot be written either, and saving says why. */
static bool is_taken(trc_command *command, const char *path) {
    TRC_SCOPED(trc_bytes) names = {0};
    const bool is_listed = command->host->read_disk(
        command->host, &(trc_request){.kind = TRC_REQUEST_LIST, .path = path}, &names);
    return is_listed ? names.count > 0
                     : names.count == strlen("ENOTDIR") && memcmp(names.items, "ENOTDIR", names.count) == 0;
}

static trc_status run(trc_command *command) {
    const char *output = trc_given_text(command, "output");
    const bool goes_to_stdout = strcmp(output, "-") == 0;
    TRC_SCOPED(trc_picked) picked = {0};
    exporter self = {.command = command,
                     .output = output,
                     .goes_to_terminal = goes_to_stdout && command->out_is_terminal,
                     .picked = &picked};
    TRC_TRY(choose_format(&self, goes_to_stdout));
    if (self.format == TENSORBOARD && (goes_to_stdout || is_taken(command, output)))
        return TRC_FAIL(&command->error, TRC_BAD_ARGUMENT,
                        "%s: a TensorBoard log needs a new or empty folder as --output.", output);
    if (self.format == PARQUET && self.goes_to_terminal)
        return TRC_FAIL(&command->error, TRC_BAD_ARGUMENT,
                        "Parquet is not text. Name a file as --output, or pipe it.");
    TRC_TRY(trc_pick_runs(command, trc_given_text(command, "trial"), false, &picked));
    if (goes_to_stdout)
        return write_table(command, &command->out, &self);
    TRC_TRY(self.format == TENSORBOARD ? trc_save_path(command, output, write_log, &self)
                                       : trc_save_file(command, output, write_table, &self));
    trc_print_line(command, "Wrote %s: %s of %s series, from %s.", output,
                   trc_number_counted(self.point_count, "point").text,
                   trc_number_counted(self.series_count, NULL).text,
                   trc_number_counted(self.run_count, "run").text);
    return TRC_OK;
}

/* Moves past the step that starts *text, if there is one. */
static double take_step(const char **text, double otherwise) {
    const char *digits = *text + (**text == '-');
    const size_t count = strspn(digits, "0123456789");
    if (count == 0)
        return otherwise;
    const double step = strtod(*text, NULL);
    *text = digits + count;
    return step;
}

static cJSON *parse_steps(const char *text, trc_error *remedy) {
    double span[2] = {take_step(&text, -HUGE_VAL)};
    const bool has_colon = *text == ':';
    text += has_colon;
    span[1] = has_colon ? take_step(&text, HUGE_VAL) : span[0];
    if (*text == '\0' && span[0] <= span[1] && span[1] > -HUGE_VAL)
        return cJSON_CreateDoubleArray(span, 2);
    trc_error_set(remedy, "Give a step, or a first and a last such as 100:200, 100: or :200.");
    return NULL;
}

const trc_subcommand trc_export_subcommand = {
    "export",
    "write every point of the series, as a table or a TensorBoard log",
    (const trc_option[]){
        TRC_TRIAL_ARGUMENT,
        TRC_RUN_OPTION,
        {"-o, --output <file>",
         "a name that ends with .csv, .jsonl or .parquet; - for stdout; or a log's folder",
         .kind = TRC_OPTION_TEXT, .is_required = true},
        {"--format <format>", "the form (default: by the output's name)", .kind = TRC_OPTION_CHOICE,
         .choices = format_names},
        {"--regex <pattern>", "only the tensors in whose names this pattern is found",
         .kind = TRC_OPTION_TEXT},
        {"--collection <name>", "only those in this collection", .kind = TRC_OPTION_TEXT},
        TRC_MODE_OPTION("only TRAIN, EVAL or PREDICT, with --steps by that mode's count"),
        {"--steps <first:last>", "only these steps, both included; either may be left out",
         .kind = TRC_OPTION_PARSED, .parse = parse_steps},
        {"--worker <name>", "only this worker (default: all)", .kind = TRC_OPTION_TEXT},
        TRC_ATTEMPT_OPTION,
        {0},
    },
    run,
};
