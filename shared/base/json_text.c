#include "base/json_text.h"

#include "base/decimal.h"

#include <math.h>
#include <string.h>

static void add(trc_prose *prose, const char *text) {
    trc_prose_append(prose, text, strlen(text));
}

void trc_prose_add_json_text(trc_prose *prose, const char *text, size_t size) {
    static const char escaped[] = "\"\\\b\f\n\r\t";
    add(prose, "\"");
    size_t start = 0;
    for (size_t at = 0; at < size; at++) {
        if ((uint8_t)text[at] >= ' ' && text[at] != '"' && text[at] != '\\')
            continue;
        trc_prose_append(prose, text + start, at - start);
        start = at + 1;
        const char *found = memchr(escaped, text[at], sizeof escaped - 1);
        if (found != NULL)
            trc_prose_add(prose, "\\%c", "\"\\bfnrt"[found - escaped]);
        else
            trc_prose_add(prose, "\\u%04x", (unsigned)text[at]);
    }
    trc_prose_append(prose, text + start, size - start);
    add(prose, "\"");
}

static void start_line(trc_prose *prose, bool is_indented, int depth) {
    for (int level = 0; is_indented && level <= depth; level++)
        add(prose, level == 0 ? "\n" : "  ");
}

static void add_scalar(trc_prose *prose, const cJSON *json) {
    char digits[TRC_DECIMAL_SIZE];
    if (cJSON_IsString(json))
        trc_prose_add_json_text(prose, json->valuestring, strlen(json->valuestring));
    else if (cJSON_IsNumber(json) && isfinite(json->valuedouble))
        trc_prose_append(prose, digits, trc_decimal_write(json->valuedouble, digits));
    else if (cJSON_IsBool(json))
        add(prose, cJSON_IsTrue(json) ? "true" : "false");
    else
        add(prose, cJSON_IsRaw(json) ? json->valuestring : "null");
}

/* NOLINTNEXTLINE(misc-no-recursion): what is parsed has a limit to its depth */
static void add_value(trc_prose *prose, const cJSON *json, bool is_indented, int depth) {
    const bool is_object = cJSON_IsObject(json);
    if (!is_object && !cJSON_IsArray(json)) {
        add_scalar(prose, json);
        return;
    }
    add(prose, is_object ? "{" : "[");
    for (const cJSON *item = json->child; item != NULL; item = item->next) {
        start_line(prose, is_indented, depth + 1);
        if (is_object) {
            trc_prose_add_json_text(prose, item->string, strlen(item->string));
            add(prose, is_indented ? ": " : ":");
        }
        add_value(prose, item, is_indented, depth + 1);
        add(prose, item->next != NULL ? "," : "");
    }
    start_line(prose, is_indented && json->child != NULL, depth);
    add(prose, is_object ? "}" : "]");
}

void trc_prose_add_json(trc_prose *prose, const cJSON *json, bool is_indented) {
    add_value(prose, json, is_indented, 0);
}
