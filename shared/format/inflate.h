/* Inflates a zlib stream that is all in memory. The digest's numbers are nearly all literals, which this
 * reads several to a word, and so faster than zlib does. */
#ifndef TRC_INFLATE_H
#define TRC_INFLATE_H

#include "base/array.h"

#include <stdbool.h>

/* False unless the stream is sound, and holds exactly `size` bytes. */
bool trc_inflate(trc_span deflated, uint8_t *out, size_t size);

#endif
