#include "format/settings/markdown_table.h"

#include "format/wire.h"

#include <string.h>

static char *trim(char *text) {
    text += strspn(text, " \r");
    for (size_t size = strlen(text); size > 0 && strchr(" \r", text[size - 1]) != NULL;)
        text[--size] = '\0';
    return text;
}

/* Ends `*text` at the first `separator`, and moves it past that. Gives what came before. */
static char *cut(char **text, const char *separator) {
    char *start = *text;
    char *end = start + strcspn(start, separator);
    *text = end + (*end != '\0');
    *end = '\0';
    return start;
}

static bool is_rule_of_two_columns(const char *line) {
    size_t columns = 0;
    for (const char *at = line; *at != '\0'; at++)
        columns += at[0] == '-' && at[1] != '-';
    return columns == 2 && line[0] == '|' && line[strspn(line, "|-: ")] == '\0';
}

static void add_rows(trc_json *json, char *rest) {
    while (*rest != '\0') {
        char *row = trim(cut(&rest, "\n"));
        const size_t size = strlen(row);
        if (size < 2 || row[0] != '|' || row[size - 1] != '|')
            continue;
        row[size - 1] = '\0';
        row++;
        const char *key = trim(cut(&row, "|"));
        trc_json_add_named(json, json->root, key, cJSON_CreateString(trim(row)));
    }
}

trc_status trc_markdown_table_parse(trc_span text, cJSON **root) {
    *root = NULL;
    trc_bytes room = {0};
    trc_json json = {.failed = trc_wire_text(text, &room) == NULL};
    char *rest = (char *)room.items;
    if (!json.failed && *trim(cut(&rest, "\n")) == '|' && is_rule_of_two_columns(trim(cut(&rest, "\n")))) {
        json = trc_json_begin();
        add_rows(&json, rest);
    }
    trc_bytes_release(&room);
    if (json.failed)
        trc_json_discard(&json);
    *root = json.root;
    return json.failed ? TRC_NO_MEMORY : TRC_OK;
}
