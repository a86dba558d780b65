#include "base/array.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 4, FIRST_BYTES = 32 };

void *trc_array_open(void *items_field, size_t *count, size_t *capacity, size_t item_size, size_t at,
                     size_t added) {
    /* The field is some T*, which only memcpy may read as a char*. */
    char *items = NULL;
    memcpy(&items, items_field, sizeof items);

    const size_t needed = *count + added;
    if (items == NULL || needed < added || needed > *capacity) {
        const size_t most = SIZE_MAX / 2 / item_size;
        if (needed < added || needed > most)
            return NULL;
        size_t grown = *capacity + *capacity / 2 + (item_size == 1 ? FIRST_BYTES : FIRST_CAPACITY);
        if (grown < needed || grown > most)
            grown = needed > 0 ? needed : 1;
        char *moved = realloc(items, grown * item_size);
        if (moved == NULL)
            return NULL;
        items = moved;
        memcpy(items_field, &items, sizeof items);
        *capacity = grown;
    }
    char *gap = items + at * item_size;
    if (at < *count)
        memmove(gap + added * item_size, gap, (*count - at) * item_size);
    *count = needed;
    return gap;
}

trc_status trc_bytes_append(trc_bytes *bytes, const void *data, size_t size) {
    if (size == 0)
        return TRC_OK;
    uint8_t *room = TRC_ARRAY_OPEN(bytes, bytes->count, size);
    if (room == NULL)
        return TRC_NO_MEMORY;
    memcpy(room, data, size);
    return TRC_OK;
}

trc_status trc_texts_push(trc_texts *texts, const char *text) {
    const char **slot = TRC_ARRAY_PUSH(texts);
    if (slot == NULL)
        return TRC_NO_MEMORY;
    *slot = text;
    return TRC_OK;
}

trc_status trc_ids_append(trc_ids *ids, const uint32_t *items, size_t count) {
    if (count == 0)
        return TRC_OK;
    uint32_t *room = TRC_ARRAY_OPEN(ids, ids->count, count);
    if (room == NULL)
        return TRC_NO_MEMORY;
    memcpy(room, items, count * sizeof *items);
    return TRC_OK;
}

void trc_bytes_release(trc_bytes *bytes) {
    free(bytes->items);
    *bytes = (trc_bytes){0};
}

void trc_texts_release(trc_texts *texts) {
    free(texts->items);
    *texts = (trc_texts){0};
}
