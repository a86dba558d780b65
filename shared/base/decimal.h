/* A double as the shortest decimal that reads back as it, the same on every platform and in every locale. */
#ifndef TRC_DECIMAL_H
#define TRC_DECIMAL_H

#include <stddef.h>

enum { TRC_DECIMAL_SIZE = 32 };

/* Writes it as JavaScript does, as in 100, 0.25 and 1e-7, with -0 as 0; or else nan, inf or -inf. Gives the
 * size of the text, which a NUL follows. */
size_t trc_decimal_write(double number, char out[TRC_DECIMAL_SIZE]);

#endif
