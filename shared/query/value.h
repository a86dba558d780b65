/* What one worker saved of one tensor at one step. */
#ifndef TRC_VALUE_H
#define TRC_VALUE_H

#include "catalog/lookup.h"
#include "fetch/reductions_task.h"

typedef enum {
    TRC_WANT_ELEMENTS,
    TRC_WANT_WIDE_ELEMENTS, /* the same, with floats narrower than float32 converted to it */
    TRC_WANT_TYPE,          /* only dtype and shape, as far as they can be had */
    TRC_WANT_REDUCTIONS,    /* the saved reductions and the saved shape */
} trc_value_want;

typedef struct {
    bool has_dtype, has_shape;
    trc_dtype dtype;
    trc_shape shape;
    trc_bytes elements; /* raw; or for strings, each one's size as a little-endian u32 and then its bytes */
    trc_saved_reductions reductions;
} trc_value;

/* Reads the sample that trc_lookup_sample finds. NULL when out of memory. */
trc_query *trc_value_query_new(trc_trial *trial, uint32_t tensor, trc_filter filter, trc_value_want want);

/* The answer of a finished query, which still owns it. */
const trc_value *trc_value_query_answer(const trc_query *query);

/* For queries that read a stored value in a way of their own. */

typedef struct trc_value_query trc_value_query;
typedef trc_status trc_value_record_reader(trc_value_query *self, const trc_record_place *record);

/* The first member of each of them. */
struct trc_value_query {
    trc_query query;
    trc_value value;
    /* Private */
    trc_sample_reader samples;
    uint32_t part;
    trc_filter filter;
    trc_value_want want;
    trc_value_record_reader *read_record;
    trc_query_phase *finish;
};

/* Gives `size` bytes, zeroed beyond that member, or NULL when out of memory. The query finds the value or
 * says why there is none, and calls `read_record` if it has a record. An element that the digest has is in
 * `value` by then. `finish` runs last. */
void *trc_value_query_derive(trc_trial *trial, size_t size, uint32_t tensor, trc_filter filter,
                             trc_value_record_reader *read_record, trc_query_phase *finish);

trc_status trc_value_read_record(trc_value_query *self, const trc_record_place *record,
                                 const trc_record_consumer *consumer);

/* A consumer's `end`. */
trc_status trc_value_end_record(trc_record_task *record, const trc_error *failure);

/* These append to its elements. The second converts those of its dtype to float32. */
trc_status trc_value_add_strings(trc_value *value, const trc_string *strings, size_t count);
trc_status trc_value_add_widened(trc_value *value, const uint8_t *bytes, size_t size);

#endif
