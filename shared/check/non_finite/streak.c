#include "check/non_finite/streak.h"

#include "check/non_finite/step_record.h"

enum { LONG_STREAK = 8 }; /* of steps: more than a loop would drop in a row */

trc_status trc_search_rows(const trc_search *search, uint32_t tensor, trc_step_span span,
                           const trc_history **history) {
    trc_scope scope = search->scope;
    scope.tensor = tensor;
    scope.first_step = span.first > scope.first_step ? span.first : scope.first_step;
    scope.last_step = span.last < scope.last_step ? span.last : scope.last_step;
    return trc_need_history(search->job, scope, history);
}

bool trc_search_shows_fault(const trc_search *search, uint32_t tensor, const trc_history *history,
                            size_t row) {
    return trc_search_is_symptom(search, tensor, trc_flags_at(history, row));
}

trc_status trc_search_step(const trc_search *search, int64_t step, bool wants_all, trc_fault *fault) {
    return trc_search_span(search, (trc_step_span){step, step}, wants_all, fault);
}

size_t trc_search_steps_before(const trc_search *search, int64_t step) {
    size_t at = 0;
    TRC_SEEK(at, search->parts.count, search->parts.items[at]->step.global < step);
    return at;
}

int64_t trc_search_last_record(const trc_search *search, uint32_t tensor, int64_t end) {
    size_t at = tensor != TRC_NO_ID ? trc_search_steps_before(search, end) : 0;
    while (at > 0 && !trc_is_recorded_at(search->job, tensor, search->parts.items[at - 1]))
        at--;
    return at > 0 ? search->parts.items[at - 1]->step.global : -1;
}

static size_t points_up_to(const trc_search *search, int64_t step) {
    size_t count = 0;
    TRC_SEEK(count, search->flags->points.count, search->flags->points.items[count].global.first <= step);
    return count;
}

/* By the summaries, the step from which the tensor may have shown a fault up to `last`; or INT64_MAX. */
static int64_t rough_onset(const trc_search *search, uint32_t tensor, int64_t last) {
    int64_t onset = INT64_MAX;
    if (!trc_search_is_symptom(search, tensor, search->flags->flags_of[tensor]))
        return onset;
    unsigned symptom = 0; /* the latest flags that were one, which mostly stay the same */
    for (size_t point = points_up_to(search, last); point-- > 0;) {
        const unsigned flags = trc_search_flags(search, tensor, point);
        if (flags != symptom && trc_search_is_symptom(search, tensor, flags))
            symptom = flags;
        if (flags != 0 && flags == symptom)
            onset = search->flags->points.items[point].global.first;
        else if (trc_search_has(search, tensor, point))
            break;
    }
    return onset;
}

trc_status trc_choose_indicator(const trc_search *search, trc_role first_role, trc_role last_role,
                                int64_t last, uint32_t *indicator) {
    bool *may_be_output = trc_job_allocate(search->job, trc_tensor_count(search->job), sizeof(bool));
    if (may_be_output == NULL)
        return TRC_NO_MEMORY;
    if (first_role == TRC_ROLE_ACTIVATION && points_up_to(search, last) > 0)
        trc_search_mark_outputs(search, points_up_to(search, last) - 1, may_be_output);
    int64_t earliest = INT64_MAX;
    *indicator = TRC_NO_ID;
    for (uint32_t tensor = 0; tensor < trc_tensor_count(search->job); tensor++) {
        const trc_role role = trc_role_of(search->job, tensor);
        if (role < first_role || role > last_role || (role == TRC_ROLE_ACTIVATION && !may_be_output[tensor]))
            continue;
        const int64_t onset = rough_onset(search, tensor, last);
        *indicator = onset < earliest ? tensor : *indicator;
        earliest = onset < earliest ? onset : earliest;
    }
    return TRC_OK;
}

trc_status trc_need_streak(const trc_search *search, uint32_t tensor, int64_t last, trc_streak *found) {
    *found = (trc_streak){0};
    const int64_t onset = tensor != TRC_NO_ID ? rough_onset(search, tensor, last) : INT64_MAX;
    if (onset == INT64_MAX)
        return TRC_OK;
    TRC_TRY(trc_search_rows(search, tensor, (trc_step_span){onset, last}, &found->history));
    found->first = found->history->series.row_count;
    for (; found->first > 0 && trc_search_shows_fault(search, tensor, found->history, found->first - 1);
         found->first--)
        found->count++;
    return TRC_OK;
}

bool trc_is_more_than_batches(const trc_search *search, uint32_t tensor, int64_t first, size_t count) {
    return count >= LONG_STREAK || (count > 1 && trc_search_last_record(search, tensor, first) < 0);
}

int64_t trc_rough_end(const trc_search *search, uint32_t tensor, int64_t step) {
    for (size_t point = points_up_to(search, step); point < search->flags->points.count; point++)
        if (trc_search_has(search, tensor, point) &&
            !trc_search_is_symptom(search, tensor, trc_search_flags(search, tensor, point)))
            return search->flags->points.items[point].global.last;
    return INT64_MAX;
}
