#include "base/prose.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

void trc_prose_add_list(trc_prose *prose, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    const int size = vsnprintf(NULL, 0, format, arguments);
    uint8_t *room = size >= 0 ? TRC_ARRAY_OPEN(&prose->bytes, prose->bytes.count, (size_t)size + 1) : NULL;
    if (room != NULL) {
        vsnprintf((char *)room, (size_t)size + 1, format, again);
        prose->bytes.count--;
    }
    prose->failed |= room == NULL;
    va_end(again);
}

void trc_prose_add(trc_prose *prose, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    trc_prose_add_list(prose, format, arguments);
    va_end(arguments);
}

void trc_prose_append(trc_prose *prose, const char *text, size_t size) {
    uint8_t *room = TRC_ARRAY_OPEN(&prose->bytes, prose->bytes.count, size + 1);
    if (room != NULL) {
        memcpy(room, size > 0 ? text : "", size); /* an empty buffer's bytes are NULL */
        room[size] = '\0';
        prose->bytes.count--;
    }
    prose->failed |= room == NULL;
}

void trc_prose_release(trc_prose *prose) {
    trc_bytes_release(&prose->bytes);
}

const char *trc_prose_text(const trc_prose *prose) {
    return prose->bytes.count > 0 ? (const char *)prose->bytes.items : "";
}

trc_phrase trc_shown_to(double number, int digits) {
    if (isnan(number))
        return (trc_phrase){"NaN"};
    trc_phrase phrase;
    if (fabs(number) >= pow(10, digits - 1) && fabs(number) < 1e6)
        snprintf(phrase.text, sizeof phrase.text, "%.0f", number);
    else
        snprintf(phrase.text, sizeof phrase.text, "%.*g", digits, number + 0);
    char *comma = strchr(phrase.text, ',');
    if (comma != NULL)
        *comma = '.';
    return phrase;
}

trc_phrase trc_shown(double number) {
    return trc_shown_to(number, 3);
}

trc_phrase trc_counted(size_t count, const char *noun) {
    trc_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%zu %s%s", count, noun, count == 1 ? "" : "s");
    return phrase;
}
