#include "command/framework/output.h"

#include "base/decimal.h"
#include "base/text.h"
#include "command/framework/numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_WARNINGS = 5 };

/* These break lines or reorder text. In JSON their escapes mean the same to a parser. */
static bool is_wide_control(uint32_t point) {
    return (point >= 0x7F && point <= 0x9F) || (point >= 0x2028 && point <= 0x202E) ||
           (point >= 0x2066 && point <= 0x2069);
}

/* How many bytes one replacement character stands for: a sequence that is cut short counts once. */
static size_t broken_size(const uint8_t *bytes) {
    const size_t most = bytes[0] < 0xE0 || bytes[0] > 0xF4 ? 1 : bytes[0] < 0xF0 ? 2 : 3;
    size_t size = 1;
    while (size <= most && (bytes[size] & 0xC0) == 0x80)
        size++;
    return size <= most ? size : 1;
}

static void add_escaped(trc_prose *prose, const char *text, bool keeps_ascii_controls) {
    const char *start = text;
    while (*text != '\0') {
        uint32_t point = 0;
        const size_t size = trc_text_decode(text, &point);
        if (size > 0 && !is_wide_control(point) && (point >= ' ' || keeps_ascii_controls)) {
            text += size;
            continue;
        }
        trc_prose_append(prose, start, (size_t)(text - start));
        if (size > 0)
            trc_prose_add(prose, "\\u%04x", (unsigned)point);
        else
            trc_prose_add(prose, "\uFFFD");
        start = text += size > 0 ? size : broken_size((const uint8_t *)text);
    }
    trc_prose_append(prose, start, (size_t)(text - start));
}

void trc_prose_add_printable(trc_prose *prose, const char *text) {
    add_escaped(prose, text, false);
}

/* Takes ownership of `text`. */
static void write_prose(trc_stream *stream, trc_prose *text) {
    if (text->failed)
        stream->status = TRC_NO_MEMORY;
    trc_stream_write(stream, text->bytes.items, text->bytes.count);
    trc_prose_release(text);
}

__attribute__((format(printf, 2, 0))) static void write_line(trc_stream *stream, const char *format,
                                                             va_list arguments) {
    TRC_SCOPED(trc_prose) raw = {0};
    trc_prose_add_list(&raw, format, arguments);
    trc_prose line = {.failed = raw.failed};
    trc_prose_add_printable(&line, trc_prose_text(&raw));
    trc_prose_append(&line, "\n", 1);
    write_prose(stream, &line);
}

void trc_print_line(trc_command *command, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_line(&command->out, format, arguments);
    va_end(arguments);
}

void trc_print(trc_command *command, const char *text) {
    trc_prose escaped = {0};
    add_escaped(&escaped, text, true);
    write_prose(&command->out, &escaped);
}

void trc_print_prose(trc_command *command, trc_prose *text) {
    if (text->failed)
        command->out.status = TRC_NO_MEMORY;
    trc_print(command, trc_prose_text(text));
    text->bytes.count = 0;
}

void trc_print_json(trc_command *command, const cJSON *json) {
    TRC_SCOPED(trc_prose) text = {0};
    trc_prose_add_json(&text, json, true);
    trc_prose_append(&text, "\n", 1);
    trc_print_prose(command, &text);
}

void trc_print_json_number(trc_command *command, double number) {
    char text[TRC_DECIMAL_SIZE + 2] = "\"";
    const size_t size = trc_decimal_write(number, text + 1);
    text[size + 1] = '"';
    if (number == 0 && signbit(number))
        trc_print(command, "-0.0");
    else if (isfinite(number))
        trc_stream_write(&command->out, text + 1, size);
    else
        trc_stream_write(&command->out, text, size + 2);
}

void trc_tell(trc_command *command, const char *format, ...) {
    (void)trc_stream_flush(&command->out);
    trc_stream errors = {.host = command->host, .descriptor = TRC_STDERR};
    if (command->terminal_width > 0)
        trc_stream_write(&errors, TRC_CLEAR_LINE, strlen(TRC_CLEAR_LINE));
    va_list arguments;
    va_start(arguments, format);
    write_line(&errors, format, arguments);
    va_end(arguments);
    (void)trc_stream_close(&errors);
}

void trc_warn(trc_command *command, const cJSON *messages) {
    uint64_t count = 0;
    for (const cJSON *message = cJSON_GetArrayItem(messages, 0); message != NULL; message = message->next)
        if (count++ < MOST_WARNINGS)
            trc_tell(command, "warning: %s", message->valuestring);
    if (count > MOST_WARNINGS)
        trc_tell(command, "warning: and %s.", trc_number_counted(count - MOST_WARNINGS, "more problem").text);
}

/* In table->cells, a tab ends each cell and a line break each row. */

/* A character past 16 bits, such as an emoji, counts for two. */
static size_t width_of(const char *cell) {
    size_t width = 0;
    for (const uint8_t *byte = (const uint8_t *)cell; *byte != '\t' && *byte != '\0'; byte++)
        width += (size_t)((*byte & 0xC0) != 0x80) + (*byte >= 0xF0);
    return width;
}

void trc_text_table_add_text(trc_text_table *table, const char *text) {
    const size_t start = table->cells.bytes.count;
    trc_prose_add_printable(&table->cells, text);
    trc_prose_append(&table->cells, "\t", 1);
    if (table->column == table->widths.count)
        table->cells.failed |= TRC_ARRAY_ADD(&table->widths, 0) != TRC_OK;
    if (table->cells.failed)
        return;
    const size_t width = width_of(trc_prose_text(&table->cells) + start);
    size_t *widest = &table->widths.items[table->column++];
    *widest = width > *widest ? width : *widest;
}

void trc_text_table_add(trc_text_table *table, const char *format, ...) {
    TRC_SCOPED(trc_prose) cell = {0};
    va_list arguments;
    va_start(arguments, format);
    trc_prose_add_list(&cell, format, arguments);
    va_end(arguments);
    table->cells.failed |= cell.failed;
    trc_text_table_add_text(table, trc_prose_text(&cell));
}

void trc_text_table_end_row(trc_text_table *table) {
    trc_prose_append(&table->cells, "\n", 1);
    table->column = 0;
}

void trc_text_table_add_row(trc_text_table *table, const char *const *cells) {
    for (; *cells != NULL; cells++)
        trc_text_table_add_text(table, *cells);
    trc_text_table_end_row(table);
}

static void add_spaces(trc_prose *line, size_t count) {
    while (count-- > 0)
        trc_prose_append(line, " ", 1);
}

void trc_print_table(trc_command *command, const trc_text_table *table, trc_alignment alignment) {
    TRC_SCOPED(trc_prose) line = {.failed = table->cells.failed};
    for (const char *cell = trc_prose_text(&table->cells); *cell != '\0' && !line.failed; cell++) {
        for (size_t column = 0; *cell != '\n'; column++) {
            const size_t size = strcspn(cell, "\t");
            const size_t padding = table->widths.items[column] - width_of(cell);
            add_spaces(&line, alignment == TRC_ALIGN_RIGHT ? padding : 0);
            trc_prose_append(&line, cell, size);
            add_spaces(&line, (alignment == TRC_ALIGN_LEFT ? padding : 0) + 2);
            cell += size + 1;
        }
        while (line.bytes.count > 0 && line.bytes.items[line.bytes.count - 1] == ' ')
            line.bytes.count--;
        trc_prose_append(&line, "\n", 1);
        trc_stream_write(&command->out, line.bytes.items, line.bytes.count);
        line.bytes.count = 0;
    }
    if (line.failed)
        command->out.status = TRC_NO_MEMORY;
}

void trc_text_table_release(trc_text_table *table) {
    trc_prose_release(&table->cells);
    free(table->widths.items);
}
