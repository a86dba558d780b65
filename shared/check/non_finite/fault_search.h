/* Finds the faulty steps among one worker's steps of one mode. events_by_step.c makes events of them. */
#ifndef TRC_FAULT_SEARCH_H
#define TRC_FAULT_SEARCH_H

#include "check/non_finite/fault.h"

/* It belongs to the job. Steps are global. */
typedef struct trc_search {
    trc_job *job;
    trc_scope scope;
    bool only_modeless; /* the scope is of all modes, and other searches take the steps that have one */
    bool counts_gradients;
    const struct trc_search *training; /* whose sound steps also show what is usual; or NULL */

    /* trc_search_begin fills these in */
    trc_parts parts;
    const trc_overview *flags;
    bool *is_left_out; /* by tensor */
    bool *is_spoiled;  /* by tensor: see trc_suspect */
    bool *is_sound;    /* by point of the overview */
    int64_t *arrivals; /* see step_record.h */
    size_t *telling;   /* the sound points that hold something non-finite, in order */
    size_t telling_count;
} trc_search;

/* Joins the statuses of two requests. Unlike trc_job_wait, it keeps one worker's search from waiting on
 * another's. */
static inline trc_status trc_both(trc_status a, trc_status b) {
    return a == TRC_OK || (a == TRC_PENDING && b != TRC_OK) ? b : a;
}

trc_status trc_search_begin(trc_search *search);

/* For after a change to `counts_gradients` or `is_left_out`. */
void trc_search_review(trc_search *search);

/* Whether the digest vouches for the step, which takes no reading. */
bool trc_is_known_to_be_finite(const trc_job *job, const trc_step_part *part);

/* The first faulty step in the span, if there is one. Where it can, it reads just enough to be sure of the
 * origin, unless `wants_all` asks for every non-finite tensor of the step. */
trc_status trc_search_span(const trc_search *search, trc_step_span span, bool wants_all, trc_fault *fault);

/* What the tensor held anywhere in a point of the overview. */
static inline unsigned trc_search_flags(const trc_search *search, uint32_t tensor, size_t point) {
    return trc_extent_flags(trc_overview_cell(search->flags, TRC_STAT_FLAGS, tensor, point)) & TRC_NON_FINITE;
}

static inline bool trc_search_has(const trc_search *search, uint32_t tensor, size_t point) {
    return !isnan(trc_overview_cell(search->flags, TRC_STAT_FLAGS, tensor, point).high);
}

/* Whether these flags would be a fault in the tensor, were it the model's output if it is an activation. */
bool trc_search_is_symptom(const trc_search *search, uint32_t tensor, unsigned flags);

/* Sets a flag for each tensor that may be the model's output in the point. */
void trc_search_mark_outputs(const trc_search *search, size_t point, bool *may_be_output);

/* How many tensors but the origin held, from the fault on, what they had not held in sound steps. */
size_t trc_search_count_spoiled(const trc_search *search, const trc_fault *fault);

#endif
