/* Questions about a trial's steps. None needs I/O. */
#ifndef TRC_STEPS_H
#define TRC_STEPS_H

#include "catalog/trial.h"

typedef struct {
    trc_step step;
    bool complete;
    /* From the digest, over the step's workers; NaN where that does not tell. */
    double wall_time, attempt, nan_tensors, inf_tensors;
    uint32_t first_non_finite; /* a tensor, or TRC_NO_ID */
} trc_step_state;

typedef TRC_ARRAY(trc_step_state) trc_timeline;
typedef TRC_ARRAY(int64_t) trc_step_numbers;

/* Appends, in global order, each step that `worker` wrote; or that any did, for TRC_NO_ID. A step is
 * complete when every worker has written it, when a later step is complete, or when the run has ended.
 * A step that one worker has in several modes comes once for each. */
trc_status trc_steps_timeline(const trc_trial *trial, uint32_t worker, trc_timeline *timeline);

/* -1 if no step is complete, and INT64_MAX if none can be incomplete. */
int64_t trc_steps_last_complete(const trc_trial *trial);

/* Appends the steps of `mode` by that mode's count, ascending and without repeats. */
trc_status trc_steps_numbers(const trc_trial *trial, trc_mode mode, bool with_incomplete,
                             trc_step_numbers *numbers);

bool trc_steps_find(const trc_trial *trial, int64_t global, trc_step *step);

bool trc_steps_have_mode(const trc_trial *trial, trc_mode mode);

/* Orders int64_t for qsort. */
int trc_steps_compare(const void *left, const void *right);

#endif
