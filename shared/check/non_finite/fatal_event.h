/* Finds where lasting harm began. The fatal event is sought from the run's end, so no number of earlier ones
 * can hide it or add to its cost. */
#ifndef TRC_FATAL_EVENT_H
#define TRC_FATAL_EVENT_H

#include "check/non_finite/streak.h"

typedef struct {
    int64_t last_finite, first_spoiled; /* -1 and INT64_MAX where there is none */
} trc_weights_fate;

/* Whether the weights are spoiled at `last`, and since when. */
trc_status trc_follow_weights(const trc_search *search, int64_t last, trc_weights_fate *fate);

uint32_t trc_backward_indicator(const trc_job *job);

/* Whether a step at which the backward indicator is finite has finite weights and gradients throughout. */
trc_status trc_is_update_sound(const trc_search *search, int64_t step, bool *is_sound);

/* A span of faulty steps may begin with some that did no harm. Finds the first of the rest, if any. */
trc_status trc_find_harm(const trc_search *search, trc_step_span span, trc_weights_fate fate,
                         trc_fault *fault);

trc_status trc_find_fatal_event(trc_search *search, bool may_be_scaled, trc_fault *fault);

#endif
