/* String helpers. None depends on the locale. */
#ifndef TRC_TEXT_H
#define TRC_TEXT_H

#include "base/array.h"

#include <stdbool.h>

trc_span trc_span_of_text(const char *text);

/* The caller frees the copy. NULL when out of memory. */
char *trc_text_copy(const char *text);

/* What follows `prefix` in `text`, or NULL if `text` starts otherwise. */
const char *trc_text_after(const char *text, const char *prefix);

bool trc_text_ends_with(const char *text, const char *suffix);

/* Gives how many bytes the first character has, or 0 if they are not UTF-8. */
size_t trc_text_decode(const char *text, uint32_t *point);

bool trc_text_is_utf8(const char *text);

/* Reads the digits that start `text`, within `size` bytes. Returns how many there were, or 0 if there
 * are none or the number exceeds TRC_MAX_INTEGER. */
size_t trc_text_read_integer(const char *text, size_t size, int64_t *number);

/* Natural order, in which worker_2 comes before worker_10. */
int trc_text_compare(const char *left, const char *right);
void trc_texts_sort(trc_texts *texts);

/* The fewest edits that make `wanted` a part of `name`, ignoring case: people mistype, and they abbreviate.
 */
size_t trc_text_edits_to_occur_in(const char *wanted, const char *name);

/* Whether a lower-case word occurs in `text`, in any case. */
bool trc_text_has(const char *text, const char *word);

/* The same, between separators such as '/' and '_'. */
bool trc_text_has_word(const char *text, const char *word);
bool trc_text_has_any_word(const char *text, const char *const *words, size_t count);

/* Equal but for case, underscores, hyphens and spaces. */
bool trc_text_is_alike(const char *left, const char *right);

/* Whether a few slips of the fingers could make `typed` of `word`. */
bool trc_text_is_mistyped(const char *typed, const char *word);

/* Finds a suggestion among the names that it is shown. Start from zeros and `wanted`. */
typedef struct {
    const char *wanted, *found;
    size_t edits;
} trc_nearest;

void trc_nearest_consider(trc_nearest *nearest, const char *name);

/* Appends "a, b, c and 5 more" to a message. */
void trc_error_append_list(trc_error *error, const trc_texts *texts);

#endif
