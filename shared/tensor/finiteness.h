/* Whether a tensor is finite, at the speed of reading it. */
#ifndef TRC_FINITENESS_H
#define TRC_FINITENESS_H

#include "tensor/dtype.h"

/* From the best to the worst. */
typedef enum { TRC_ALL_FINITE, TRC_HOLDS_INFINITY, TRC_HOLDS_NAN } trc_finiteness;

/* Of `count` numeric elements, which may have any alignment. */
trc_finiteness trc_finiteness_of(trc_dtype dtype, const uint8_t *elements, size_t count);

/* The type of both parts of a complex number; and any other type itself. */
static inline trc_dtype trc_real_part(trc_dtype dtype) {
    if (dtype == TRC_COMPLEX64)
        return TRC_FLOAT32;
    return dtype == TRC_COMPLEX128 ? TRC_FLOAT64 : dtype;
}

#endif
