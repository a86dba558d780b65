/* How long a fault lasted. That is told by the history of one tensor that showed it: its indicator. */
#ifndef TRC_STREAK_H
#define TRC_STREAK_H

#include "check/non_finite/fault_search.h"

/* The rows up to an indicator's last in a span, at each of which it shows a fault. */
typedef struct {
    const trc_history *history;
    size_t first, count;
} trc_streak;

static inline int64_t trc_step_at(const trc_history *history, size_t row) {
    return trc_part_at(history, row)->step.global;
}

static inline int64_t trc_streak_start(trc_streak found) {
    return found.count > 0 ? trc_step_at(found.history, found.first) : INT64_MAX;
}

trc_status trc_search_rows(const trc_search *search, uint32_t tensor, trc_step_span span,
                           const trc_history **history);

bool trc_search_shows_fault(const trc_search *search, uint32_t tensor, const trc_history *history,
                            size_t row);

trc_status trc_search_step(const trc_search *search, int64_t step, bool wants_all, trc_fault *fault);

/* How many of the search's steps come before this one. */
size_t trc_search_steps_before(const trc_search *search, int64_t step);

/* The last step before `end` at which the tensor was recorded; or -1. */
int64_t trc_search_last_record(const trc_search *search, uint32_t tensor, int64_t end);

/* Of the tensors with these roles, the one that seems to have shown a fault longest; or TRC_NO_ID. */
trc_status trc_choose_indicator(const trc_search *search, trc_role first_role, trc_role last_role,
                                int64_t last, uint32_t *indicator);

trc_status trc_need_streak(const trc_search *search, uint32_t tensor, int64_t last, trc_streak *found);

/* Whether a streak from that step is too long to come from bad batches, or is all that the tensor has held.
 */
bool trc_is_more_than_batches(const trc_search *search, uint32_t tensor, int64_t first, size_t count);

/* The end of the first point after the step's in which the tensor was recorded and showed no fault. */
int64_t trc_rough_end(const trc_search *search, uint32_t tensor, int64_t step);

#endif
