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

/* Appends a copy of an item, and evaluates to a trc_status. The item must not depend on the array. */
#define TRC_ARRAY_ADD(array, ...)                                                                            \
    (TRC_ARRAY_PUSH(array) == NULL ? TRC_NO_MEMORY                                                           \
                                   : ((array)->items[(array)->count - 1] = (__VA_ARGS__), TRC_OK))

/* A binary search. Sets `at` to the first index below `count`, or to `count`, for which `is_before` is false.
 * That is an expression of `at`. */
#define TRC_SEEK(at, count, is_before)                                                                       \
    do {                                                                                                     \
        size_t low_ = 0;                                                                                     \
        for (size_t high_ = (count); low_ < high_;) {                                                        \
            (at) = low_ + (high_ - low_) / 2;                                                                \
            if (is_before)                                                                                   \
                low_ = (at) + 1;                                                                             \
            else                                                                                             \
                high_ = (at);                                                                                \
        }                                                                                                    \
        (at) = low_;                                                                                         \
    } while (0)

void *trc_array_open(void *items_field, size_t *count, size_t *capacity, size_t item_size, size_t at,
                     size_t added);

typedef TRC_ARRAY(uint8_t) trc_bytes;
typedef TRC_ARRAY(uint32_t) trc_ids;
typedef TRC_ARRAY(const char *) trc_texts;

/* Borrowed bytes. */
typedef struct {
    const uint8_t *bytes;
    size_t size;
} trc_span;

static inline trc_span trc_span_of(const trc_bytes *bytes) {
    return (trc_span){bytes->items, bytes->count};
}

trc_status trc_bytes_append(trc_bytes *bytes, const void *data, size_t size);
trc_status trc_ids_append(trc_ids *ids, const uint32_t *items, size_t count);

void trc_bytes_release(trc_bytes *bytes);
void trc_texts_release(trc_texts *texts); /* the list alone */

/* Stores the pointer, not a copy. */
trc_status trc_texts_push(trc_texts *texts, const char *text);

#endif
