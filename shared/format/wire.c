#include "format/wire.h"

#include "base/text.h"

trc_status trc_wire_gather(trc_span message, uint32_t number, trc_bytes *room, trc_span *array) {
    *array = (trc_span){0};
    room->count = 0;
    trc_wire wire = {message, false};
    for (trc_field field; trc_wire_next_numbered(&wire, number, &field);) {
        if (array->size == 0) {
            *array = field.bytes;
            continue;
        }
        if (room->count == 0)
            TRC_TRY(trc_bytes_append(room, array->bytes, array->size));
        TRC_TRY(trc_bytes_append(room, field.bytes.bytes, field.bytes.size));
        *array = trc_span_of(room);
    }
    return TRC_OK;
}

const char *trc_wire_text(trc_span field, trc_bytes *room) {
    room->count = 0;
    if (trc_bytes_append(room, field.bytes, field.size) != TRC_OK || trc_bytes_append(room, "", 1) != TRC_OK)
        return NULL;
    char *text = (char *)room->items;
    for (size_t at = 0; at < field.size;) {
        uint32_t point = 0;
        const size_t size = text[at] != '\0' ? trc_text_decode(text + at, &point) : 0;
        if (size == 0)
            text[at] = '?';
        at += size > 0 ? size : 1;
    }
    return text;
}
