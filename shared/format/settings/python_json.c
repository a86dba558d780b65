#include "format/settings/python_json.h"

#include "base/prose.h"
#include "base/text.h"
#include "format/wire.h"

#include <string.h>

static const char *end_of_string(const char *at) {
    for (at++; *at != '\0' && *at != '"';)
        at += at[0] == '\\' && at[1] != '\0' ? 2 : 1;
    return at + (*at == '"');
}

/* Copies the next string or number that JSON lacks, or else all up to one that may be. Gives what is left. */
static const char *translate_next(const char *at, trc_prose *json) {
    static const char *const NUMBERS[][2] = {
        {"NaN", "\"nan\""}, {"Infinity", "\"inf\""}, {"-Infinity", "\"-inf\""}};
    for (size_t i = 0; i < TRC_COUNT_OF(NUMBERS); i++) {
        const char *rest = trc_text_after(at, NUMBERS[i][0]);
        if (rest != NULL) {
            trc_prose_append(json, NUMBERS[i][1], strlen(NUMBERS[i][1]));
            return rest;
        }
    }
    const char *end = *at == '"' ? end_of_string(at) : at + 1 + strcspn(at + 1, "\"NI-");
    trc_prose_append(json, at, (size_t)(end - at));
    return end;
}

trc_status trc_python_json_parse(trc_span text, cJSON **root, trc_error *error) {
    *root = NULL;
    trc_bytes room = {0};
    trc_prose json = {0};
    const char *at = trc_wire_text(text, &room);
    json.failed = at == NULL;
    while (!json.failed && *at != '\0')
        at = translate_next(at, &json);
    const trc_status status =
        json.failed ? TRC_NO_MEMORY : trc_json_parse(json.bytes.items, json.bytes.count, root, error);
    trc_prose_release(&json);
    trc_bytes_release(&room);
    return status;
}
