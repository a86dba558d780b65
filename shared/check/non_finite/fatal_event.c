#include "check/non_finite/fatal_event.h"

#include "check/non_finite/step_record.h"

enum { MOST_TRIES = 8 }; /* of a step that is judged in case an indicator missed something there */

/* Where the harm began */

trc_status trc_follow_weights(const trc_search *search, int64_t last, trc_weights_fate *fate) {
    uint32_t indicator = TRC_NO_ID;
    trc_streak spoiled;
    TRC_TRY(trc_choose_indicator(search, TRC_ROLE_WEIGHT, TRC_ROLE_BIAS, last, &indicator));
    TRC_TRY(trc_need_streak(search, indicator, last, &spoiled));
    *fate = (trc_weights_fate){-1, trc_streak_start(spoiled)};
    /* Another weight may have gone before the indicator. */
    for (size_t tries = 0; fate->first_spoiled != INT64_MAX && tries < MOST_TRIES; tries++) {
        trc_fault fault;
        fate->last_finite = trc_search_last_record(search, indicator, fate->first_spoiled);
        TRC_TRY(trc_search_step(search, fate->last_finite, false, &fault));
        if (fault.part == NULL || !trc_role_is_parameter(trc_origin_role(&fault)))
            break;
        *fate = (trc_weights_fate){-1, fate->last_finite};
    }
    return TRC_OK;
}

uint32_t trc_backward_indicator(const trc_job *job) {
    const uint32_t norm = trc_first_with_role(job, TRC_ROLE_GRADIENT_NORM);
    return norm != TRC_NO_ID ? norm : trc_first_with_role(job, TRC_ROLE_GRADIENT);
}

trc_status trc_is_update_sound(const trc_search *search, int64_t step, bool *is_sound) {
    const bool has_norm = trc_first_with_role(search->job, TRC_ROLE_GRADIENT_NORM) != TRC_NO_ID;
    trc_fault fault;
    TRC_TRY(trc_search_step(search, step, !has_norm, &fault));
    *is_sound = true;
    for (size_t at = 0; fault.part != NULL && at < fault.count; at++)
        *is_sound &=
            !trc_role_is_parameter(fault.suspects[at].role) && !trc_role_is_backward(fault.suspects[at].role);
    return TRC_OK;
}

/* Moves the span's start past its last sound update, or with no gradients to go by, to its last finite loss.
 */
static trc_status pass_sound_steps(const trc_search *search, trc_step_span *span) {
    const uint32_t backward = trc_backward_indicator(search->job);
    const trc_history *history = NULL;
    if (backward != TRC_NO_ID)
        TRC_TRY(trc_search_rows(search, backward, *span, &history));
    const size_t count = history != NULL ? history->series.row_count : 0;
    for (size_t row = count, tries = 0; row-- > 0 && tries < MOST_TRIES;) {
        if (trc_flags_at(history, row) & TRC_NON_FINITE)
            continue;
        bool is_sound = false;
        TRC_TRY(trc_is_update_sound(search, trc_step_at(history, row), &is_sound));
        if (is_sound) {
            span->first = trc_step_at(history, row) + 1;
            break;
        }
        tries++;
    }
    const uint32_t loss = search->job->check->main_loss;
    if (loss == TRC_NO_ID || (count > 0 && trc_step_at(history, count - 1) >= span->first))
        return TRC_OK;
    TRC_TRY(trc_search_rows(search, loss, *span, &history));
    for (size_t row = 0; row < history->series.row_count; row++)
        if ((trc_flags_at(history, row) & TRC_NON_FINITE) == 0)
            span->first = trc_step_at(history, row);
    return TRC_OK;
}

trc_status trc_find_harm(const trc_search *search, trc_step_span span, trc_weights_fate fate,
                         trc_fault *fault) {
    trc_step_span before_ruin = {span.first,
                                 fate.first_spoiled <= span.last ? fate.first_spoiled - 1 : span.last};
    TRC_TRY(pass_sound_steps(search, &before_ruin));
    TRC_TRY(trc_search_span(search, (trc_step_span){before_ruin.first, span.last}, false, fault));
    if (fault->part != NULL && fault->part->step.global < fate.last_finite) {
        /* The weights outlived it. It is still the cause if a scaler was skipping one and the same fault. */
        trc_fault later;
        TRC_TRY(trc_search_span(search, (trc_step_span){fate.last_finite, span.last}, false, &later));
        const bool is_same = later.part != NULL &&
                             later.tensors[later.origin] == fault->tensors[fault->origin] &&
                             trc_origin_role(fault) != TRC_ROLE_INPUT &&
                             trc_first_with_role(search->job, TRC_ROLE_LOSS_SCALE) != TRC_NO_ID;
        *fault = is_same ? *fault : later;
    }
    fault->spoiled_weights = fate.first_spoiled != INT64_MAX;
    return TRC_OK;
}

/* The fatal event */

/* The first step of the faulty span that reaches `last`; or INT64_MAX. */
static trc_status find_onset(const trc_search *search, int64_t last, int64_t *onset) {
    trc_status status = TRC_OK;
    for (trc_role role = TRC_ROLE_ACTIVATION; role <= TRC_ROLE_GRADIENT_NORM; role++) {
        uint32_t indicator = TRC_NO_ID;
        trc_streak found;
        TRC_TRY(trc_choose_indicator(search, role, role, last, &indicator));
        status = trc_both(status, trc_need_streak(search, indicator, last, &found));
        *onset = trc_streak_start(found) < *onset ? trc_streak_start(found) : *onset;
    }
    TRC_TRY(status);
    for (size_t tries = 0, at = trc_search_steps_before(search, *onset); at > 0 && tries < MOST_TRIES;
         tries++, at--) {
        trc_fault fault;
        TRC_TRY(trc_search_step(search, search->parts.items[at - 1]->step.global, false, &fault));
        if (fault.part == NULL)
            break;
        *onset = fault.part->step.global;
    }
    return TRC_OK;
}

/* A logged figure that was never finite, or had long not been while updates stayed sound, caused nothing. */
static trc_status is_idle_figure(const trc_search *search, const trc_fault *fault, bool *is_idle) {
    const uint32_t origin = fault->tensors[fault->origin];
    trc_streak before = {0};
    if (trc_origin_role(fault) == TRC_ROLE_LOSS || trc_origin_role(fault) == TRC_ROLE_OTHER)
        TRC_TRY(trc_need_streak(search, origin, fault->part->step.global - 1, &before));
    *is_idle = trc_is_more_than_batches(search, origin, trc_streak_start(before), before.count);
    return TRC_OK;
}

/* Where no scaler was recorded, there may have been one. Non-finite gradients then count only if weights
 * follow them, or the run ends on them. */
static trc_status weigh_gradients(trc_search *search, trc_fault *fault) {
    trc_job *job = search->job;
    const bool follows_update = fault->part != NULL && trc_origin_role(fault) != TRC_ROLE_INPUT &&
                                (trc_role_is_parameter(trc_origin_role(fault)) ||
                                 trc_first_with_role(job, TRC_ROLE_WEIGHT) == TRC_NO_ID);
    int64_t step = -1;
    if (follows_update || (fault->part == NULL && trc_has_ended(job)))
        step = trc_search_last_record(search, trc_first_with_role(job, TRC_ROLE_GRADIENT),
                                      follows_update ? fault->part->step.global : INT64_MAX);
    search->counts_gradients = true;
    trc_search_review(search);
    trc_fault earlier;
    TRC_TRY(trc_search_step(search, step, false, &earlier));
    if (earlier.part != NULL && trc_role_is_backward(trc_origin_role(&earlier))) {
        earlier.spoiled_weights = fault->spoiled_weights;
        *fault = earlier;
    }
    search->counts_gradients = false;
    trc_search_review(search);
    return TRC_OK;
}

trc_status trc_find_fatal_event(trc_search *search, bool may_be_scaled, trc_fault *fault) {
    const int64_t last = search->scope.last_step;
    trc_weights_fate fate;
    TRC_TRY(trc_follow_weights(search, last, &fate));
    uint32_t figures[MOST_TRIES];
    size_t figure_count = 0;
    for (bool is_idle = true; is_idle;) {
        int64_t onset = fate.first_spoiled;
        TRC_TRY(find_onset(search, onset < last ? onset : last, &onset));
        *fault = (trc_fault){0};
        is_idle = false;
        if (onset != INT64_MAX)
            TRC_TRY(trc_find_harm(search, (trc_step_span){onset, last}, fate, fault));
        if (fault->part != NULL && figure_count < MOST_TRIES)
            TRC_TRY(is_idle_figure(search, fault, &is_idle));
        if (is_idle) {
            figures[figure_count++] = fault->tensors[fault->origin];
            search->is_left_out[fault->tensors[fault->origin]] = true;
            trc_search_review(search);
        }
    }
    if (may_be_scaled)
        TRC_TRY(weigh_gradients(search, fault));
    for (size_t i = 0; i < figure_count; i++)
        search->is_left_out[figures[i]] = false;
    if (figure_count > 0)
        trc_search_review(search);
    return TRC_OK;
}
