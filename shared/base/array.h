/* Growable arrays of any type. All zeros is the empty array; free(array.items) releases one. */
#ifndef TRC_ARRAY_H
#define TRC_ARRAY_H

#include "base/status.h"

#include <stddef.h>
#include <stdint.h>

#define TRC_COUNT_OF(fixed_array) (sizeof(fixed_array) / sizeof((fixed_array)[0]))

/* NOLINTBEGIN(bugprone-macro-parentheses, bugprone-sizeof-expression): `type` is a type, maybe a pointer */
#define TRC_ARRAY(type)                                                                                      \
    struct {                                                                                                 \
        type *items;                                                                                         \
        size_t count;                                                                                        \
        size_t capacity;                                                                                     \
    }

/* Opens `added` uninitialised items at index `at` and returns the first, or NULL when out of memory.
 * Earlier pointers into the array die. */
#define TRC_ARRAY_OPEN(array, at, added)                                                                     \
    ((__typeof__((array)->items))trc_array_open(&(array)->items, &(array)->count, &(array)->capacity,        \
                                                sizeof *(array)->items, (at), (added)))
/* NOLINTEND(bugprone-macro-parentheses, bugprone-sizeof-expression) */

#define TRC_ARRAY_PUSH(array) TRC_ARRAY_OPEN(array, (array)->count, 1)

void *trc_array_open(void *items_field, size_t *count, size_t *capacity, size_t item_size, size_t at,
                     size_t added);

typedef TRC_ARRAY(uint8_t) trc_bytes;
typedef TRC_ARRAY(uint32_t) trc_ids;
typedef TRC_ARRAY(const char *) trc_texts;

trc_status trc_bytes_append(trc_bytes *bytes, const void *data, size_t size);

/* Stores the pointer, not a copy. */
trc_status trc_texts_push(trc_texts *texts, const char *text);

#endif
