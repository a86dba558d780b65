#include "base/names.h"

#include "base/hash.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* The slot that holds `text`, or the empty one where it belongs. */
static uint32_t *slot_of(const trc_names *names, const char *text) {
    const size_t mask = names->slot_count - 1;
    for (size_t at = trc_hash_text(TRC_HASH_START, text) & mask;; at = (at + 1) & mask) {
        uint32_t *slot = &names->slots[at];
        if (*slot == 0 || strcmp(names->texts.items[*slot - 1], text) == 0)
            return slot;
    }
}

static trc_status grow_table(trc_names *names) {
    const size_t slot_count = names->slot_count == 0 ? 16 : names->slot_count * 2;
    uint32_t *slots = calloc(slot_count, sizeof *slots);
    if (slots == NULL)
        return TRC_NO_MEMORY;
    free(names->slots);
    names->slots = slots;
    names->slot_count = slot_count;
    for (uint32_t id = 0; id < names->texts.count; id++)
        *slot_of(names, names->texts.items[id]) = id + 1;
    return TRC_OK;
}

trc_status trc_names_add(trc_names *names, const char *text, uint32_t *id) {
    if (names->texts.count * 2 >= names->slot_count)
        TRC_TRY(grow_table(names));
    uint32_t *slot = slot_of(names, text);
    if (*slot == 0) {
        char *copy = trc_text_copy(text);
        char **stored = copy != NULL ? TRC_ARRAY_PUSH(&names->texts) : NULL;
        if (stored == NULL) {
            free(copy);
            return TRC_NO_MEMORY;
        }
        *stored = copy;
        *slot = (uint32_t)names->texts.count;
    }
    if (id != NULL)
        *id = *slot - 1;
    return TRC_OK;
}

trc_status trc_names_add_with_item(trc_names *names, const char *text, uint32_t *id, void *items_field,
                                   size_t *count, size_t *capacity, size_t item_size) {
    *id = trc_names_find(names, text);
    if (*id != TRC_NO_ID)
        return TRC_OK;
    void *item = trc_array_open(items_field, count, capacity, item_size, *count, 1);
    if (item == NULL)
        return TRC_NO_MEMORY;
    memset(item, 0, item_size);
    const trc_status status = trc_names_add(names, text, id);
    *count = names->texts.count; /* gives the item back if the name could not be added */
    return status;
}

uint32_t trc_names_find(const trc_names *names, const char *text) {
    const uint32_t slot = names->slot_count == 0 ? 0 : *slot_of(names, text);
    return slot == 0 ? TRC_NO_ID : slot - 1;
}

trc_status trc_names_sorted(const trc_names *names, trc_texts *out) {
    for (size_t id = 0; id < names->texts.count; id++)
        TRC_TRY(trc_texts_push(out, names->texts.items[id]));
    trc_texts_sort(out);
    return TRC_OK;
}

void trc_names_release(trc_names *names) {
    for (size_t id = 0; id < names->texts.count; id++)
        free(names->texts.items[id]);
    free(names->texts.items);
    free(names->slots);
    *names = (trc_names){0};
}
