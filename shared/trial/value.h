/* What one worker saved of one tensor at one step. */
#ifndef TRC_VALUE_H
#define TRC_VALUE_H

#include "trial/lookup.h"
#include "trial/reductions_task.h"

typedef enum {
    TRC_WANT_ELEMENTS,
    TRC_WANT_WIDE_ELEMENTS, /* the same, with floats narrower than float32 converted to it */
    TRC_WANT_TYPE,          /* only dtype and shape, as far as they can be had */
    TRC_WANT_REDUCTIONS,    /* the saved reductions and the saved shape */
} trc_value_wish;

typedef struct {
    bool has_dtype, has_shape;
    trc_dtype dtype;
    trc_shape shape;
    trc_bytes elements; /* raw; or for strings, each one's size as a little-endian u32 and then its bytes */
    trc_saved_reductions reductions;

} trc_value;

/* Reads the sample that trc_lookup_sample finds. NULL when out of memory. */
trc_query *trc_value_query_new(trc_trial *trial, uint32_t tensor, trc_filter filter, trc_value_wish wish);

/* The answer of a finished query, which still owns it. */
const trc_value *trc_value_query_answer(const trc_query *query);

#endif
