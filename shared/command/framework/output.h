/* Text, tables and JSON for the terminal. Names come from the trial, and must not move the cursor or forge a
 * line, so all of these escape control characters. For bytes as they are, write to command->out. */
#ifndef TRC_OUTPUT_H
#define TRC_OUTPUT_H

#include "base/json_text.h"
#include "command/framework/command.h"

/* One line of stdout, to which the line break is added. */
__attribute__((format(printf, 2, 3))) void trc_print_line(trc_command *command, const char *format, ...);

/* Text whose line breaks and other ASCII controls are meant, such as a rendered report. */
void trc_print(trc_command *command, const char *text);
void trc_print_prose(trc_command *command, trc_prose *text); /* and empties it */

/* Indented, and with a line break at the end. */
void trc_print_json(trc_command *command, const cJSON *json);

/* It keeps -0, and has "nan", "inf" and "-inf" as strings. */
void trc_print_json_number(trc_command *command, double number);

#define TRC_CLEAR_LINE "\r\x1b[K"

/* One line of stderr, in place of any progress bar. */
__attribute__((format(printf, 2, 3))) void trc_tell(trc_command *command, const char *format, ...);

/* Tells the first few of a list of strings as warnings, and how many more there are. Accepts NULL. */
void trc_warn(trc_command *command, const cJSON *messages);

void trc_prose_add_printable(trc_prose *prose, const char *text);

/* Cells in rows, which may differ in length. All zeros is empty. */
typedef struct {
    trc_prose cells;
    TRC_ARRAY(size_t) widths;
    size_t column;
} trc_text_table;

__attribute__((format(printf, 2, 3))) void trc_text_table_add(trc_text_table *table, const char *format, ...);
void trc_text_table_add_text(trc_text_table *table, const char *text);
void trc_text_table_end_row(trc_text_table *table);

/* As in TRC_TEXT_TABLE_ROW(&table, "Format", format). */
#define TRC_TEXT_TABLE_ROW(table, ...) trc_text_table_add_row((table), (const char *[]){__VA_ARGS__, NULL})
void trc_text_table_add_row(trc_text_table *table, const char *const *cells);

typedef enum { TRC_ALIGN_LEFT, TRC_ALIGN_RIGHT } trc_alignment;

void trc_print_table(trc_command *command, const trc_text_table *table, trc_alignment alignment);
void trc_text_table_release(trc_text_table *table);

#endif
