/* Builds text of any length. A failed allocation is remembered, and reported at the end. */
#ifndef TRC_PROSE_H
#define TRC_PROSE_H

#include "base/array.h"

#include <stdarg.h>
#include <stdbool.h>

/* All zeros is empty. */
typedef struct {
    trc_bytes bytes; /* a NUL follows them */
    bool failed;
} trc_prose;

__attribute__((format(printf, 2, 3))) void trc_prose_add(trc_prose *prose, const char *format, ...);
__attribute__((format(printf, 2, 0))) void trc_prose_add_list(trc_prose *prose, const char *format,
                                                              va_list arguments);

void trc_prose_append(trc_prose *prose, const char *text, size_t size);
void trc_prose_release(trc_prose *prose);

/* Never NULL. It dies when more is added. */
const char *trc_prose_text(const trc_prose *prose);

/* Lasts until the end of the expression that makes it, which is long enough for a "%s". */
typedef struct {
    char text[192];
} trc_phrase;

/* To three digits, or this many; the same in every locale. */
trc_phrase trc_shown(double number);
trc_phrase trc_shown_to(double number, int digits);

/* As in "1 step" and "2 steps". */
trc_phrase trc_counted(size_t count, const char *noun);

#endif
