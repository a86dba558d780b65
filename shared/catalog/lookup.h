/* From the names and numbers that a user gives to things in the catalog, with a useful error on a miss. */
#ifndef TRC_LOOKUP_H
#define TRC_LOOKUP_H

#include "catalog/trial.h"

#define TRC_ANY_STEP INT64_MIN

/* No step is lower. Only steps that a script numbered go below 0. */
#define TRC_LOWEST_STEP (-TRC_MAX_LOG_STEP)

/* Narrows a question down. */
typedef struct {
    trc_mode mode;   /* TRC_GLOBAL for all */
    int64_t step;    /* by that mode's count, or TRC_ANY_STEP */
    uint32_t worker; /* or TRC_NO_ID */
    uint32_t nth;    /* only this one, from 1, of the points at the step; or 0 */
} trc_filter;

/* Global steps, both included. */
typedef struct {
    int64_t first, last;
} trc_step_span;

#define TRC_ALL_STEPS ((trc_step_span){TRC_LOWEST_STEP, INT64_MAX})

trc_status trc_lookup_tensor(const trc_trial *trial, const char *name, uint32_t *tensor, trc_error *error);
trc_status trc_lookup_worker(const trc_trial *trial, const char *name, uint32_t *worker, trc_error *error);

/* In the next five, a tensor of TRC_NO_ID stands for any. */

/* Walks a tensor's samples within a filter, in step order, from a cursor of 0. False at the end. */
bool trc_lookup_next_sample(const trc_catalog *catalog, uint32_t tensor, trc_filter filter, size_t *cursor,
                            trc_sample *sample);

/* Appends the parts of those samples that lie within a span. */
trc_status trc_lookup_parts(const trc_catalog *catalog, uint32_t tensor, trc_filter filter,
                            trc_step_span span, trc_ids *parts);

/* The first worker, in natural order, that recorded the tensor within `filter`; or TRC_NO_ID. */
uint32_t trc_lookup_first_worker(const trc_trial *trial, uint32_t tensor, trc_filter filter);

/* The latest sample within `filter`. Of several at that step, it is the first mode's last. False if there is
 * none. */
bool trc_lookup_latest_sample(const trc_catalog *catalog, uint32_t tensor, trc_filter filter,
                              trc_sample *sample);

/* The same, of the first worker that has one. */
trc_status trc_lookup_sample(const trc_trial *trial, uint32_t tensor, trc_filter filter, trc_sample *sample,
                             trc_error *error);

/* Appends the names of the tensors recorded within `filter`, in natural order. They belong to the trial. */
trc_status trc_lookup_tensor_names(const trc_trial *trial, trc_filter filter, trc_texts *names);

#endif
