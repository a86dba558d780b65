/* A set of strings, numbered from 0 in order of arrival. All zeros is the empty set. */
#ifndef TRC_NAMES_H
#define TRC_NAMES_H

#include "base/array.h"

#include <stdbool.h>

#define TRC_NO_ID UINT32_MAX

typedef struct {
    TRC_ARRAY(char *) texts; /* by id; each stays where it is until the set is released */
    uint32_t *slots;         /* an open-addressed table of id + 1 */
    size_t slot_count;
} trc_names;

/* Copies `text` if it is new. `id` may be NULL. */
trc_status trc_names_add(trc_names *names, const char *text, uint32_t *id);

/* The same, for a set with an array beside it that holds one item per name. A new name's item is zeroed. */
#define TRC_NAMES_ADD_WITH_ITEM(names, array, text, id)                                                      \
    trc_names_add_with_item((names), (text), (id), &(array)->items, &(array)->count, &(array)->capacity,     \
                            sizeof *(array)->items)

trc_status trc_names_add_with_item(trc_names *names, const char *text, uint32_t *id, void *items_field,
                                   size_t *count, size_t *capacity, size_t item_size);

/* TRC_NO_ID if absent. */
uint32_t trc_names_find(const trc_names *names, const char *text);

/* Appends every name to `out` in natural order. The texts still belong to the set. */
trc_status trc_names_sorted(const trc_names *names, trc_texts *out);

void trc_names_release(trc_names *names);

#endif
