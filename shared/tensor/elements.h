/* A run of a tensor's elements, and an even sample of them. */
#ifndef TRC_ELEMENTS_H
#define TRC_ELEMENTS_H

#include "tensor/dtype.h"

typedef struct {
    trc_dtype dtype;
    const uint8_t *bytes;
    size_t count;
    uint64_t position; /* of the first, in the tensor */
} trc_elements;

enum { TRC_MOST_DRAWN = 1024 };

/* Both copy elements of two or four bytes to `out` as floats: `count` of them, up to TRC_MOST_DRAWN.
 *
 * The first takes one from each run of `stride`, starting at `first`. Its place in the run is as good as
 * random, so no period in the data can bias the sample, yet depends only on the position. `count` is a
 * multiple of 4, and `stride` at most 4,096. */
void trc_elements_draw(const trc_elements *elements, size_t first, size_t stride, size_t count, float *out);

/* The second takes whole cells, as kernel.h numbers them. */
void trc_elements_of_cells(const trc_elements *elements, const uint16_t *cells, size_t count, float *out);

#endif
