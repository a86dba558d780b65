/* trialscope runs */
#include "command/framework/runs.h"
#include "command/check/checker.h"
#include "command/export/table.h"
#include "command/framework/numbers.h"
#include "command/framework/output.h"
#include "sweep/groups.h"
#include "sweep/verdict.h"

#include <stdlib.h>
#include <string.h>

enum { SHOWN_DIGITS = 4 };

/* Reading */

static trc_status add_summary(trc_reader *reader, const char *run, trc_json *outcome, void *context) {
    (void)run, (void)context;
    TRC_SCOPED(trc_answer) summary = {0};
    TRC_TRY(TRC_ASK(reader, &summary, "summary", {0}));
    cJSON_DeleteItemFromObjectCaseSensitive(summary.json, "fingerprint");
    trc_json_add_members(outcome, outcome->root, summary.json);
    TRC_SCOPED(trc_json) report = trc_json_begin();
    TRC_TRY(trc_check_run(reader, NULL, &(trc_check_options){0}, &report));
    trc_verdict_add(outcome, trc_json_add_object(outcome, outcome->root, "verdict"), report.root);
    return TRC_OK;
}

/* The groups' "named" settings join each run's hyperparameters. */
static trc_status add_groups(trc_json *all) {
    cJSON *runs = cJSON_GetObjectItemCaseSensitive(all->root, "runs");
    for (cJSON *run = runs->child; run != NULL; run = run->next)
        trc_json_add_text(all, run, "name", trc_json_member_text(run, "run"));
    TRC_TRY(all->failed ? TRC_NO_MEMORY : trc_groups_add(all, all->root, runs));
    const cJSON *named = trc_json_first(all->root, "named");
    for (cJSON *run = runs->child; run != NULL && named != NULL; run = run->next, named = named->next) {
        cJSON_DeleteItemFromObjectCaseSensitive(run, "name");
        if (trc_json_member(run, "error") == NULL)
            trc_json_add_members(all, cJSON_GetObjectItemCaseSensitive(run, "hyperparameters"), named);
    }
    cJSON_DeleteItemFromObjectCaseSensitive(all->root, "named");
    return all->failed ? TRC_NO_MEMORY : TRC_OK;
}

/* The table */

/* Its columns are the settings, and then each metric in each mode. */
typedef struct {
    trc_names settings;
    trc_names metrics;                 /* each a mode, a space and a name */
    TRC_ARRAY(const cJSON *) examples; /* by metric */
    trc_names names;                   /* of the metrics */
    trc_ids mode_counts;               /* by name */
    const cJSON **cells;               /* of one run; NULL where it has none */
    trc_prose text;
} grid;

static void grid_release(grid *self) {
    trc_names_release(&self->settings);
    trc_names_release(&self->metrics);
    trc_names_release(&self->names);
    free((void *)self->examples.items);
    free(self->mode_counts.items);
    free((void *)self->cells);
    trc_prose_release(&self->text);
}

static size_t width_of(const grid *self) {
    return self->settings.texts.count + self->metrics.texts.count;
}

static const char *key_of(grid *self, const cJSON *metric) {
    self->text.bytes.count = 0;
    trc_prose_add(&self->text, "%s %s", trc_json_member_text(metric, "mode"),
                  trc_json_member_text(metric, "name"));
    return trc_prose_text(&self->text);
}

static trc_status add_metric(grid *self, const cJSON *metric) {
    uint32_t id = 0;
    TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&self->metrics, &self->examples, key_of(self, metric), &id));
    if (self->examples.items[id] != NULL)
        return TRC_OK;
    self->examples.items[id] = metric;
    TRC_TRY(
        TRC_NAMES_ADD_WITH_ITEM(&self->names, &self->mode_counts, trc_json_member_text(metric, "name"), &id));
    self->mode_counts.items[id]++;
    return TRC_OK;
}

static trc_status choose_columns(grid *self, const cJSON *all, bool has_all) {
    for (const cJSON *name = trc_json_first(all, "differing"); name != NULL; name = name->next)
        TRC_TRY(trc_names_add(&self->settings, name->valuestring, NULL));
    for (const cJSON *run = trc_json_first(all, "runs"); run != NULL; run = run->next) {
        for (const cJSON *each = trc_json_first(run, "hyperparameters"); has_all && each != NULL;
             each = each->next)
            TRC_TRY(trc_names_add(&self->settings, each->string, NULL));
        for (const cJSON *metric = trc_json_first(run, "metrics"); metric != NULL; metric = metric->next)
            if (has_all || !trc_json_member_is_true(metric, "bookkeeping"))
                TRC_TRY(add_metric(self, metric));
    }
    self->cells = (const cJSON **)calloc(width_of(self) + 1, sizeof(const cJSON *));
    return self->cells != NULL ? TRC_OK : TRC_NO_MEMORY;
}

enum { RUN_COLUMN, VERDICT_COLUMN, TROUBLE_COLUMN, STEP_COLUMN, FIXED_COLUMNS };
static const char *const FIXED_HEADINGS[FIXED_COLUMNS] = {"run", "verdict", "trouble", "step"};

static bool is_fixed(const char *heading) {
    for (size_t i = 0; i < FIXED_COLUMNS; i++)
        if (strcmp(heading, FIXED_HEADINGS[i]) == 0)
            return true;
    return false;
}

static const char *qualified(grid *self, const char *name, const char *by) {
    self->text.bytes.count = 0;
    trc_prose_add(&self->text, "%s (%s)", name, by);
    return trc_prose_text(&self->text);
}

/* It lasts until the grid is next used. */
static const char *heading_of(grid *self, size_t column) {
    if (column < self->settings.texts.count) {
        const char *setting = self->settings.texts.items[column];
        return is_fixed(setting) ? qualified(self, setting, "setting") : setting;
    }
    const cJSON *metric = self->examples.items[column - self->settings.texts.count];
    const char *name = trc_json_member_text(metric, "name");
    if (self->mode_counts.items[trc_names_find(&self->names, name)] > 1)
        return qualified(self, name, trc_json_member_text(metric, "mode"));
    const bool is_taken = is_fixed(name) || trc_names_find(&self->settings, name) != TRC_NO_ID;
    return is_taken ? qualified(self, name, "last") : name;
}

static void fill_cells(grid *self, const cJSON *run) {
    memset((void *)self->cells, 0, width_of(self) * sizeof(const cJSON *));
    for (const cJSON *each = trc_json_first(run, "hyperparameters"); each != NULL; each = each->next) {
        const uint32_t id = trc_names_find(&self->settings, each->string);
        if (id != TRC_NO_ID)
            self->cells[id] = each;
    }
    for (const cJSON *metric = trc_json_first(run, "metrics"); metric != NULL; metric = metric->next) {
        const uint32_t id = trc_names_find(&self->metrics, key_of(self, metric));
        if (id != TRC_NO_ID)
            self->cells[self->settings.texts.count + id] = trc_json_member(metric, "last");
    }
}

static const char *verdict_of(const cJSON *run) {
    const cJSON *verdict = trc_json_member(run, "verdict");
    const char *standing = trc_json_member_text(verdict, "standing");
    if (standing == NULL)
        return "unreadable";
    return strcmp(standing, "no_verdict") == 0 ? "no verdict" : standing;
}

static const char *trouble_of(const cJSON *run) {
    return trc_json_member_text(trc_json_member(run, "verdict"), "trouble");
}

/* Of a cell that is no number. */
static const char *text_of(const cJSON *cell, const char *if_absent) {
    if (cJSON_IsBool(cell))
        return cJSON_IsTrue(cell) ? "true" : "false";
    return cell != NULL && cJSON_IsString(cell) ? cell->valuestring : if_absent;
}

static void add_text_cell(trc_text_table *table, const cJSON *cell, bool is_exact) {
    if (!cJSON_IsNumber(cell))
        trc_text_table_add_text(table, text_of(cell, "-"));
    else if (is_exact)
        trc_text_table_add_text(table, trc_number_exact(cell->valuedouble).text);
    else
        trc_text_table_add_text(table, trc_number_rounded(cell->valuedouble, SHOWN_DIGITS).text);
}

static void print_text(trc_command *command, grid *self, const cJSON *all) {
    TRC_SCOPED(trc_text_table) table = {0};
    trc_text_table_add_text(&table, "run");
    trc_text_table_add_text(&table, "verdict");
    trc_text_table_add_text(&table, "step");
    for (size_t i = 0; i < width_of(self); i++)
        trc_text_table_add_text(&table, heading_of(self, i));
    trc_text_table_end_row(&table);
    for (const cJSON *run = trc_json_first(all, "runs"); run != NULL; run = run->next) {
        const char *trouble = trouble_of(run);
        trc_text_table_add_text(&table, trc_json_member_text(run, "run"));
        trc_text_table_add(&table, "%s%s%s", verdict_of(run), trouble != NULL ? ": " : "",
                           trouble != NULL ? trouble : "");
        add_text_cell(&table, trc_json_member(run, "lastStep"), true);
        fill_cells(self, run);
        for (size_t i = 0; i < width_of(self); i++)
            add_text_cell(&table, self->cells[i], i < self->settings.texts.count);
        trc_text_table_end_row(&table);
    }
    trc_print_table(command, &table, TRC_ALIGN_LEFT);
    const cJSON *trouble = trc_json_first(all, "troubles");
    for (trc_print(command, trouble != NULL ? "\n" : ""); trouble != NULL; trouble = trouble->next)
        trc_print_line(command, "%s", trc_json_member_text(trouble, "message"));
}

/* CSV */

typedef struct {
    trc_table_column *columns;
    trc_cell *cells;
    trc_export_table table;
    trc_names headings;
} csv;

static void csv_release(csv *self) {
    free(self->columns);
    free(self->cells);
    trc_prose_release(&self->table.out);
    trc_names_release(&self->headings);
}

/* A setting may be a number in one run and a text in the next, so each cell has its own type. */
static void set_cell(csv *self, size_t column, const cJSON *cell, bool is_metric) {
    const bool is_number = cJSON_IsNumber(cell) || (is_metric && cell != NULL);
    self->columns[column].type = is_number ? TRC_CELL_DOUBLE : TRC_CELL_TEXT;
    self->cells[column].text = text_of(cell, "");
    if (is_number)
        self->cells[column].number =
            cJSON_IsNumber(cell) ? cell->valuedouble : strtod(cell->valuestring, NULL);
}

static trc_status print_csv(trc_command *command, grid *from, const cJSON *all) {
    const size_t count = FIXED_COLUMNS + width_of(from);
    TRC_SCOPED(csv)
    self = {.columns = calloc(count, sizeof(trc_table_column)), .cells = calloc(count, sizeof(trc_cell))};
    if (self.columns == NULL || self.cells == NULL)
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not see what TRC_SCOPED releases */
        return TRC_NO_MEMORY;
    for (size_t i = 0; i < count; i++) {
        uint32_t id = 0;
        TRC_TRY(trc_names_add(&self.headings,
                              i < FIXED_COLUMNS ? FIXED_HEADINGS[i] : heading_of(from, i - FIXED_COLUMNS),
                              &id));
        self.columns[i].name = self.headings.texts.items[id];
    }
    self.table = (trc_export_table){.columns = self.columns, .column_count = count};
    trc_csv_encoder.begin(&self.table);
    for (const cJSON *run = trc_json_first(all, "runs"); run != NULL; run = run->next) {
        self.cells[RUN_COLUMN].text = trc_json_member_text(run, "run");
        self.cells[VERDICT_COLUMN].text = verdict_of(run);
        self.cells[TROUBLE_COLUMN].text = trouble_of(run) != NULL ? trouble_of(run) : "";
        set_cell(&self, STEP_COLUMN, trc_json_member(run, "lastStep"), false);
        fill_cells(from, run);
        for (size_t i = 0; i < width_of(from); i++)
            set_cell(&self, FIXED_COLUMNS + i, from->cells[i], i >= from->settings.texts.count);
        trc_csv_encoder.add_row(&self.table, self.cells);
    }
    if (self.table.out.failed)
        return TRC_NO_MEMORY;
    trc_stream_write(&command->out, self.table.out.bytes.items, self.table.out.bytes.count);
    return TRC_OK;
}

/* The subcommand */

static trc_status read_runs(trc_command *command, trc_json *all) {
    TRC_SCOPED(trc_picked) picked = {0};
    TRC_TRY(trc_pick_runs(command, trc_given_text(command, "trial"), true, &picked));
    if (picked.found->child == NULL) { /* opening the location says what it is */
        TRC_SCOPED(trc_reader) reader = {0};
        TRC_TRY(trc_reader_open(command, &picked.runs.items[0].location.source, &reader));
    }
    picked.single = NULL;
    TRC_SCOPED(trc_progress) progress = trc_progress_begin(command, "Reading", "runs");
    const trc_run_visitor visitor = {add_summary, .needs_all = true, .progress = &progress};
    TRC_TRY(trc_visit_runs(&picked, &visitor, all));
    return add_groups(all);
}

static trc_status runs(trc_command *command) {
    if (trc_given_flag(command, "json") && trc_given_flag(command, "csv"))
        return TRC_FAIL(&command->error, TRC_BAD_ARGUMENT, "Give --json or --csv, and not both.");
    TRC_SCOPED(trc_json) all = {0};
    TRC_TRY(read_runs(command, &all));
    if (trc_given_flag(command, "json")) {
        trc_print_json(command, all.root);
        return TRC_OK;
    }
    TRC_SCOPED(grid) table = {0};
    TRC_TRY(choose_columns(&table, all.root, trc_given_flag(command, "all")));
    if (trc_given_flag(command, "csv"))
        TRC_TRY(print_csv(command, &table, all.root));
    else
        print_text(command, &table, all.root);
    return table.text.failed ? TRC_NO_MEMORY : TRC_OK;
}

static const trc_option options[] = {
    TRC_TRIAL_ARGUMENT,
    TRC_RUN_OPTION,
    TRC_JSON_OPTION,
    {"--csv", "print CSV", .kind = TRC_OPTION_FLAG},
    {"--all", "also show the hyperparameters that all runs share, and bookkeeping such as the epoch",
     .kind = TRC_OPTION_FLAG},
    {0},
};

const trc_subcommand trc_runs_subcommand = {"runs", "list runs with their verdicts, settings and last values",
                                            options, runs};
