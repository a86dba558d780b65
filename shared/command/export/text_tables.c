/* CSV and JSON Lines. */
#include "command/export/table.h"

#include "base/decimal.h"
#include "base/json_text.h"

#include <math.h>
#include <string.h>

static void put(trc_prose *out, const char *text) {
    trc_prose_append(out, text, strlen(text));
}

static void put_number(trc_prose *out, double number) {
    char text[TRC_DECIMAL_SIZE];
    trc_prose_append(out, text, trc_decimal_write(number, text));
}

static void put_csv_text(trc_prose *out, const char *text) {
    const char *quote = strpbrk(text, "\",\r\n") != NULL ? "\"" : "";
    put(out, quote);
    if (strspn(text, "=+-@\t\r") > 0)
        put(out, "'"); /* or a spreadsheet would take it for a formula */
    for (const char *inner = strchr(text, '"'); inner != NULL; inner = strchr(text, '"')) {
        trc_prose_append(out, text, (size_t)(inner - text));
        put(out, "\"\"");
        text = inner + 1;
    }
    put(out, text);
    put(out, quote);
}

static void end_csv_cell(trc_export_table *table, size_t column) {
    put(&table->out, column + 1 < table->column_count ? "," : "\r\n");
}

static void begin_csv(trc_export_table *table) {
    for (size_t i = 0; i < table->column_count; i++) {
        put_csv_text(&table->out, table->columns[i].name);
        end_csv_cell(table, i);
    }
}

static void add_csv_row(trc_export_table *table, const trc_cell *cells) {
    for (size_t i = 0; i < table->column_count; i++) {
        if (table->columns[i].type == TRC_CELL_TEXT)
            put_csv_text(&table->out, cells[i].text);
        else if (!cells[i].is_null)
            put_number(&table->out, cells[i].number);
        end_csv_cell(table, i);
    }
}

static void put_json_cell(trc_prose *out, trc_cell_type type, trc_cell cell) {
    if (type == TRC_CELL_TEXT) {
        trc_prose_add_json_text(out, cell.text, strlen(cell.text));
    } else if (cell.is_null) {
        put(out, "null");
    } else if (isfinite(cell.number)) {
        put_number(out, cell.number);
    } else {
        put(out, "\"");
        put_number(out, cell.number);
        put(out, "\"");
    }
}

static void add_json_line(trc_export_table *table, const trc_cell *cells) {
    for (size_t i = 0; i < table->column_count; i++) {
        put(&table->out, i == 0 ? "{\"" : ",\"");
        put(&table->out, table->columns[i].name);
        put(&table->out, "\":");
        put_json_cell(&table->out, table->columns[i].type, cells[i]);
    }
    put(&table->out, "}\n");
}

const trc_table_encoder trc_csv_encoder = {.begin = begin_csv, .add_row = add_csv_row};
const trc_table_encoder trc_json_lines_encoder = {.add_row = add_json_line};
