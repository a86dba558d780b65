/* Makes events of a worker's faulty steps. The fatal one is sought from the run's end, so no number of
 * earlier ones can hide it or add to its cost. The others are then taken from the start, as many as there is
 * room for.
 *
 * How long an event lasted is told by the history of one tensor that showed it, its witness. */
#include "check/non_finite/fault_search.h"
#include "check/non_finite/step_record.h"

enum {
    MOST_TRIES = 8,  /* of a step that is judged in case a witness missed something there */
    LONG_STREAK = 8, /* of steps: more than a loop would drop in a row */
};

/* The rows up to a witness's last in a span, at each of which it shows a fault. */
typedef struct {
    const trc_history *history;
    size_t first, count;
} streak;

static int64_t step_at(const trc_history *history, size_t row) {
    return trc_part_at(history, row)->step.global;
}

static int64_t start_of(streak found) {
    return found.count > 0 ? step_at(found.history, found.first) : INT64_MAX;
}

static trc_role origin_role(const trc_fault *fault) {
    return fault->suspects[fault->origin].role;
}

static trc_status need_rows(const trc_search *search, uint32_t tensor, trc_step_span span,
                            const trc_history **history) {
    trc_scope scope = search->scope;
    scope.tensor = tensor;
    scope.first_step = span.first > scope.first_step ? span.first : scope.first_step;
    scope.last_step = span.last < scope.last_step ? span.last : scope.last_step;
    return trc_need_history(search->job, scope, history);
}

static bool shows_fault(const trc_search *search, uint32_t tensor, const trc_history *history, size_t row) {
    return trc_search_is_symptom(search, tensor, trc_flags_at(history, row));
}

static trc_status judge(const trc_search *search, int64_t step, bool wants_all, trc_fault *fault) {
    return trc_search_span(search, (trc_step_span){step, step}, wants_all, fault);
}

/* How many of the search's steps come before this one. */
static size_t steps_before(const trc_search *search, int64_t step) {
    size_t at = 0;
    TRC_SEEK(at, search->parts.count, search->parts.items[at]->step.global < step);
    return at;
}

/* The last step before `end` at which the tensor was recorded; or -1. */
static int64_t last_record(const trc_search *search, uint32_t tensor, int64_t end) {
    size_t at = tensor != TRC_NO_ID ? steps_before(search, end) : 0;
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
    for (size_t point = points_up_to(search, last); point-- > 0;) {
        if (trc_search_is_symptom(search, tensor, trc_search_flags(search, tensor, point)))
            onset = search->flags->points.items[point].global.first;
        else if (trc_search_has(search, tensor, point))
            break;
    }
    return onset;
}

/* Of the tensors with these roles, the one that seems to have shown a fault longest; or TRC_NO_ID. */
static trc_status choose_witness(const trc_search *search, trc_role first_role, trc_role last_role,
                                 int64_t last, uint32_t *witness) {
    bool *may_be_output = trc_job_allocate(search->job, trc_tensor_count(search->job), sizeof(bool));
    if (may_be_output == NULL)
        return TRC_NO_MEMORY;
    if (first_role == TRC_ROLE_ACTIVATION && points_up_to(search, last) > 0)
        trc_search_mark_outputs(search, points_up_to(search, last) - 1, may_be_output);
    int64_t earliest = INT64_MAX;
    *witness = TRC_NO_ID;
    for (uint32_t tensor = 0; tensor < trc_tensor_count(search->job); tensor++) {
        const trc_role role = trc_role_of(search->job, tensor);
        if (role < first_role || role > last_role || (role == TRC_ROLE_ACTIVATION && !may_be_output[tensor]))
            continue;
        const int64_t onset = rough_onset(search, tensor, last);
        *witness = onset < earliest ? tensor : *witness;
        earliest = onset < earliest ? onset : earliest;
    }
    return TRC_OK;
}

static trc_status need_streak(const trc_search *search, uint32_t tensor, int64_t last, streak *found) {
    *found = (streak){0};
    const int64_t onset = tensor != TRC_NO_ID ? rough_onset(search, tensor, last) : INT64_MAX;
    if (onset == INT64_MAX)
        return TRC_OK;
    TRC_TRY(need_rows(search, tensor, (trc_step_span){onset, last}, &found->history));
    found->first = found->history->series.row_count;
    for (; found->first > 0 && shows_fault(search, tensor, found->history, found->first - 1); found->first--)
        found->count++;
    return TRC_OK;
}

/* Whether a streak from that step is too long to come from bad batches, or is all that the tensor has held.
 */
static bool is_more_than_batches(const trc_search *search, uint32_t tensor, int64_t first, size_t count) {
    return count >= LONG_STREAK || (count > 1 && last_record(search, tensor, first) < 0);
}

/* Where the harm began */

typedef struct {
    int64_t last_finite, first_spoiled; /* -1 and INT64_MAX where there is none */
} weights_fate;

/* Whether the weights are spoiled at `last`, and since when. */
static trc_status follow_weights(const trc_search *search, int64_t last, weights_fate *fate) {
    uint32_t witness = TRC_NO_ID;
    streak spoiled;
    TRC_TRY(choose_witness(search, TRC_ROLE_WEIGHT, TRC_ROLE_BIAS, last, &witness));
    TRC_TRY(need_streak(search, witness, last, &spoiled));
    *fate = (weights_fate){-1, start_of(spoiled)};
    /* Another weight may have gone before the witness. */
    for (size_t tries = 0; fate->first_spoiled != INT64_MAX && tries < MOST_TRIES; tries++) {
        trc_fault fault;
        fate->last_finite = last_record(search, witness, fate->first_spoiled);
        TRC_TRY(judge(search, fate->last_finite, false, &fault));
        if (fault.part == NULL || !trc_role_is_parameter(origin_role(&fault)))
            break;
        *fate = (weights_fate){-1, fate->last_finite};
    }
    return TRC_OK;
}

static uint32_t backward_witness(const trc_job *job) {
    const uint32_t norm = trc_first_with_role(job, TRC_ROLE_GRADIENT_NORM);
    return norm != TRC_NO_ID ? norm : trc_first_with_role(job, TRC_ROLE_GRADIENT);
}

/* Whether a step at which the backward witness is finite has finite weights and gradients throughout. */
static trc_status is_update_sound(const trc_search *search, int64_t step, bool *is_sound) {
    const bool has_norm = trc_first_with_role(search->job, TRC_ROLE_GRADIENT_NORM) != TRC_NO_ID;
    trc_fault fault;
    TRC_TRY(judge(search, step, !has_norm, &fault));
    *is_sound = true;
    for (size_t at = 0; fault.part != NULL && at < fault.count; at++)
        *is_sound &=
            !trc_role_is_parameter(fault.suspects[at].role) && !trc_role_is_backward(fault.suspects[at].role);
    return TRC_OK;
}

/* Moves the span's start past its last sound update, or with no gradients to go by, to its last finite loss.
 */
static trc_status pass_sound_steps(const trc_search *search, trc_step_span *span) {
    const uint32_t backward = backward_witness(search->job);
    const trc_history *history = NULL;
    if (backward != TRC_NO_ID)
        TRC_TRY(need_rows(search, backward, *span, &history));
    const size_t count = history != NULL ? history->series.row_count : 0;
    for (size_t row = count, tries = 0; row-- > 0 && tries < MOST_TRIES;) {
        if (trc_flags_at(history, row) & TRC_NON_FINITE)
            continue;
        bool is_sound = false;
        TRC_TRY(is_update_sound(search, step_at(history, row), &is_sound));
        if (is_sound) {
            span->first = step_at(history, row) + 1;
            break;
        }
        tries++;
    }
    const uint32_t loss = search->job->check->main_loss;
    if (loss == TRC_NO_ID || (count > 0 && step_at(history, count - 1) >= span->first))
        return TRC_OK;
    TRC_TRY(need_rows(search, loss, *span, &history));
    for (size_t row = 0; row < history->series.row_count; row++)
        if ((trc_flags_at(history, row) & TRC_NON_FINITE) == 0)
            span->first = step_at(history, row);
    return TRC_OK;
}

/* A stretch of faulty steps may begin with some that did no harm. Finds the first of the rest, if any. */
static trc_status find_harm(const trc_search *search, trc_step_span stretch, weights_fate fate,
                            trc_fault *fault) {
    trc_step_span before_ruin = {stretch.first,
                                 fate.first_spoiled <= stretch.last ? fate.first_spoiled - 1 : stretch.last};
    TRC_TRY(pass_sound_steps(search, &before_ruin));
    TRC_TRY(trc_search_span(search, (trc_step_span){before_ruin.first, stretch.last}, false, fault));
    if (fault->part != NULL && fault->part->step.global < fate.last_finite) {
        /* The weights outlived it. It is still the cause if a scaler was skipping one and the same fault. */
        trc_fault later;
        TRC_TRY(trc_search_span(search, (trc_step_span){fate.last_finite, stretch.last}, false, &later));
        const bool is_same = later.part != NULL &&
                             later.tensors[later.origin] == fault->tensors[fault->origin] &&
                             origin_role(fault) != TRC_ROLE_INPUT &&
                             trc_first_with_role(search->job, TRC_ROLE_LOSS_SCALE) != TRC_NO_ID;
        *fault = is_same ? *fault : later;
    }
    fault->spoiled_weights = fate.first_spoiled != INT64_MAX;
    return TRC_OK;
}

/* The fatal event */

/* The first step of the faulty stretch that reaches `last`; or INT64_MAX. */
static trc_status find_onset(const trc_search *search, int64_t last, int64_t *onset) {
    trc_status status = TRC_OK;
    for (trc_role role = TRC_ROLE_ACTIVATION; role <= TRC_ROLE_GRADIENT_NORM; role++) {
        uint32_t witness = TRC_NO_ID;
        streak found;
        TRC_TRY(choose_witness(search, role, role, last, &witness));
        status = trc_both(status, need_streak(search, witness, last, &found));
        *onset = start_of(found) < *onset ? start_of(found) : *onset;
    }
    TRC_TRY(status);
    for (size_t tries = 0, at = steps_before(search, *onset); at > 0 && tries < MOST_TRIES; tries++, at--) {
        trc_fault fault;
        TRC_TRY(judge(search, search->parts.items[at - 1]->step.global, false, &fault));
        if (fault.part == NULL)
            break;
        *onset = fault.part->step.global;
    }
    return TRC_OK;
}

/* A logged figure that was never finite, or had long not been while updates stayed sound, caused nothing. */
static trc_status is_idle_figure(const trc_search *search, const trc_fault *fault, bool *is_idle) {
    const uint32_t origin = fault->tensors[fault->origin];
    streak before = {0};
    if (origin_role(fault) == TRC_ROLE_LOSS || origin_role(fault) == TRC_ROLE_OTHER)
        TRC_TRY(need_streak(search, origin, fault->part->step.global - 1, &before));
    *is_idle = is_more_than_batches(search, origin, start_of(before), before.count);
    return TRC_OK;
}

/* Where no scaler was recorded, there may have been one. Non-finite gradients then count only if weights
 * follow them, or the run ends on them. */
static trc_status weigh_gradients(trc_search *search, trc_fault *fault) {
    trc_job *job = search->job;
    const bool follows_update =
        fault->part != NULL && origin_role(fault) != TRC_ROLE_INPUT &&
        (trc_role_is_parameter(origin_role(fault)) || trc_first_with_role(job, TRC_ROLE_WEIGHT) == TRC_NO_ID);
    int64_t step = -1;
    if (follows_update || (fault->part == NULL && trc_has_ended(job)))
        step = last_record(search, trc_first_with_role(job, TRC_ROLE_GRADIENT),
                           follows_update ? fault->part->step.global : INT64_MAX);
    search->counts_gradients = true;
    trc_search_review(search);
    trc_fault earlier;
    TRC_TRY(judge(search, step, false, &earlier));
    if (earlier.part != NULL && trc_role_is_backward(origin_role(&earlier))) {
        earlier.spoiled_weights = fault->spoiled_weights;
        *fault = earlier;
    }
    search->counts_gradients = false;
    trc_search_review(search);
    return TRC_OK;
}

static trc_status find_fatal(trc_search *search, bool may_be_scaled, trc_fault *fault) {
    const int64_t last = search->scope.last_step;
    weights_fate fate;
    TRC_TRY(follow_weights(search, last, &fate));
    uint32_t figures[MOST_TRIES];
    size_t figure_count = 0;
    for (bool is_idle = true; is_idle;) {
        int64_t onset = fate.first_spoiled;
        TRC_TRY(find_onset(search, onset < last ? onset : last, &onset));
        *fault = (trc_fault){0};
        is_idle = false;
        if (onset != INT64_MAX)
            TRC_TRY(find_harm(search, (trc_step_span){onset, last}, fate, fault));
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

static void note_skipped_steps(const trc_search *search) {
    for (size_t point = 0; point < search->flags->points.count; point++) {
        for (uint32_t tensor = 0; search->is_sound[point] && tensor < trc_tensor_count(search->job);
             tensor++) {
            if (trc_role_is_backward(trc_role_of(search->job, tensor)) && !search->is_left_out[tensor] &&
                trc_search_flags(search, tensor, point) != 0) {
                trc_note(search->job, "Some steps have non-finite gradients that never reached the weights "
                                      "or the loss. They are "
                                      "taken for steps that a loss scaler skipped.");
                return;
            }
        }
    }
}

/* The other events */

static uint32_t first_symptom(const trc_search *search, const trc_fault *fault) {
    size_t at = fault->origin;
    while (at + 1 < fault->count && !trc_suspect_is_symptom(&fault->suspects[at], search->counts_gradients))
        at++;
    return fault->tensors[at];
}

/* The end of the first point after the step's in which the tensor was recorded and showed no fault. */
static int64_t rough_end(const trc_search *search, uint32_t tensor, int64_t step) {
    for (size_t point = points_up_to(search, step); point < search->flags->points.count; point++)
        if (trc_search_has(search, tensor, point) &&
            !trc_search_is_symptom(search, tensor, trc_search_flags(search, tensor, point)))
            return search->flags->points.items[point].global.last;
    return INT64_MAX;
}

/* Follows the event's witness until it is finite. The event ends before `end`, where another begins. */
static trc_status measure(const trc_search *search, int64_t end, trc_fault *fault) {
    const int64_t first = fault->part->step.global;
    fault->witness = first_symptom(search, fault);
    /* Most events are short, so a few steps are tried before all that it may have lasted. */
    const size_t soon = steps_before(search, first) + TRC_GROUP_STEPS;
    const int64_t lasts[] = {soon < search->parts.count ? search->parts.items[soon]->step.global : INT64_MAX,
                             rough_end(search, fault->witness, first)};
    fault->proof = NULL;
    for (size_t i = 0; i < TRC_COUNT_OF(lasts) && fault->proof == NULL; i++) {
        const trc_history *history = NULL;
        TRC_TRY(need_rows(search, fault->witness, (trc_step_span){first, lasts[i] < end ? lasts[i] : end},
                          &history));
        fault->last = fault->part;
        fault->step_count = 1;
        for (size_t row = 1; row < history->series.row_count && fault->proof == NULL; row++) {
            if (!shows_fault(search, fault->witness, history, row)) {
                fault->proof = trc_part_at(history, row);
            } else if (step_at(history, row) < end) {
                fault->last = trc_part_at(history, row);
                fault->step_count++;
            }
        }
    }
    fault->aftermath = fault->proof != NULL ? TRC_FINITE_AGAIN : TRC_UNKNOWN_END;
    return TRC_OK;
}

/* For an event whose witness was not seen finite again. */
static trc_status seek_sound_training(const trc_search *training, bool is_of_training, trc_fault *fault) {
    trc_job *job = training->job;
    const uint32_t backward = backward_witness(job);
    if (is_of_training && trc_is_recorded_at(job, backward, fault->last)) {
        const trc_history *history = NULL;
        bool is_sound = false;
        TRC_TRY(trc_need_history(job, trc_scope_at(fault->last, backward), &history));
        if (history->series.row_count == 1 && (trc_flags_at(history, 0) & TRC_NON_FINITE) == 0)
            TRC_TRY(is_update_sound(training, fault->last->step.global, &is_sound));
        if (is_sound) {
            fault->aftermath = TRC_FINITE_GRADIENTS;
            fault->proof = fault->last;
            fault->persists =
                is_more_than_batches(training, fault->witness, fault->part->step.global, fault->step_count);
            return TRC_OK;
        }
    }
    size_t at = steps_before(training, (is_of_training ? fault->last : fault->part)->step.global + 1);
    while (at < training->parts.count &&
           !trc_has_roles_at(job, TRC_ROLE_WEIGHT, TRC_ROLE_GRADIENT_NORM, training->parts.items[at]))
        at++;
    if (at == training->parts.count)
        return TRC_OK;
    const trc_step_part *next = training->parts.items[at];
    trc_fault there;
    TRC_TRY(judge(training, next->step.global, false, &there));
    if (there.part == NULL)
        fault->aftermath = TRC_FINITE_TRAINING;
    else if (!trc_role_is_parameter(origin_role(&there)) &&
             trc_has_roles_at(job, TRC_ROLE_WEIGHT, TRC_ROLE_BIAS, next))
        fault->aftermath = TRC_FINITE_WEIGHTS;
    fault->proof = fault->aftermath != TRC_UNKNOWN_END ? next : NULL;
    fault->persists = fault->proof != NULL && fault->last->step.global > next->step.global;
    return TRC_OK;
}

/* Weights that were spoiled and then restored make an event of their own, apart from what led up to it. */
static trc_status split_at_harm(const trc_search *search, int64_t end, trc_fault *fault) {
    if (fault->step_count == 1 && !trc_role_is_parameter(origin_role(fault)))
        return TRC_OK;
    const trc_step_span stretch = {fault->part->step.global, fault->last->step.global};
    weights_fate fate;
    TRC_TRY(follow_weights(search, stretch.last, &fate));
    if (fate.first_spoiled == INT64_MAX)
        return TRC_OK;
    trc_fault harm;
    TRC_TRY(find_harm(search, stretch, fate, &harm));
    fault->spoiled_weights = harm.part == fault->part;
    return harm.part != NULL && harm.part != fault->part && harm.part->step.global < end
               ? measure(search, harm.part->step.global, fault)
               : TRC_OK;
}

/* Such as one that is logged after each evaluation. The steps between its records may have events of their
 * own. */
static bool is_occasional_loss(const trc_search *search, const trc_fault *fault) {
    return trc_role_of(search->job, fault->witness) == TRC_ROLE_LOSS &&
           fault->witness != search->job->check->main_loss &&
           fault->step_count <= steps_before(search, fault->last->step.global) -
                                    steps_before(search, fault->part->step.global);
}

/* Those that begin before `end`, until there are `most` in all. */
static trc_status find_others(trc_search *search, int64_t end, size_t most, trc_faults *faults) {
    const trc_search *training = search->training != NULL ? search->training : search;
    for (int64_t first = 0;;) {
        trc_fault fault;
        TRC_TRY(trc_search_span(search, (trc_step_span){first, end - 1}, false, &fault));
        faults->has_more |= fault.part != NULL && faults->count >= most;
        if (fault.part == NULL || faults->count >= most)
            return TRC_OK;
        TRC_TRY(measure(search, end, &fault));
        if (search == training)
            TRC_TRY(split_at_harm(search, end, &fault));
        if (fault.aftermath == TRC_UNKNOWN_END)
            TRC_TRY(seek_sound_training(training, search == training, &fault));
        first = fault.last->step.global + 1;
        if (is_occasional_loss(search, &fault)) {
            search->is_left_out[fault.witness] = true;
            trc_search_review(search);
            first = fault.part->step.global + 1;
        }
        /* An evaluation just after the update that spoiled the weights shows only the effect. */
        const bool is_effect = search != training && fault.aftermath == TRC_UNKNOWN_END &&
                               faults->fatal.part != NULL &&
                               trc_role_is_parameter(origin_role(&faults->fatal));
        if (!is_effect)
            faults->others[faults->count++] = fault;
    }
}

static trc_status find_dropped_batches(trc_job *job, trc_scope scope, trc_faults *faults) {
    trc_status status = TRC_OK;
    if (faults->fatal.part != NULL)
        scope.last_step = faults->fatal.part->step.global;
    for (scope.tensor = 0; scope.tensor < trc_tensor_count(job); scope.tensor++) {
        if (trc_role_of(job, scope.tensor) != TRC_ROLE_DROPPED ||
            trc_is_found_by(job, "exclude_regex", scope.tensor))
            continue;
        const trc_history *history = NULL;
        status = trc_both(status, trc_need_history(job, scope, &history));
        for (size_t row = 0; history != NULL && row < history->series.row_count; row++) {
            const unsigned flags = trc_flags_at(history, row) & TRC_NON_FINITE;
            faults->has_more |= flags != 0 && faults->count == faults->most;
            if (flags == 0 || faults->count == faults->most)
                continue;
            trc_fault *fault = &faults->others[faults->count++];
            *fault = (trc_fault){.part = trc_part_at(history, row),
                                 .suspects = trc_job_allocate(job, 1, sizeof(trc_suspect)),
                                 .tensors = trc_job_allocate(job, 1, sizeof(uint32_t)),
                                 .count = 1,
                                 .aftermath = TRC_BATCH_DROPPED,
                                 .witness = scope.tensor,
                                 .last = trc_part_at(history, row),
                                 .step_count = 1};
            if (fault->suspects == NULL || fault->tensors == NULL)
                return TRC_NO_MEMORY;
            fault->suspects[0] = (trc_suspect){.role = TRC_ROLE_DROPPED, .flags = flags};
            fault->tensors[0] = scope.tensor;
        }
    }
    return status;
}

/* All of them */

/* The modes of the steps that may hold something non-finite, with a bit for each. */
static trc_status find_suspect_modes(trc_job *job, trc_scope scope, unsigned *modes) {
    trc_parts parts;
    TRC_TRY(trc_parts_in(job, scope, &parts));
    for (size_t at = 0; at < parts.count; at++)
        *modes |= trc_is_known_to_be_finite(job, parts.items[at]) ? 0 : 1U << parts.items[at]->step.mode;
    return TRC_OK;
}

trc_status trc_find_faults_by_step(trc_job *job, trc_scope scope, trc_faults *faults) {
    unsigned modes = 0;
    TRC_TRY(find_suspect_modes(job, scope, &modes));
    if (modes == 0)
        return TRC_OK;
    const bool is_scaled = trc_first_with_role(job, TRC_ROLE_LOSS_SCALE) != TRC_NO_ID;
    const bool has_witness = trc_first_with_role(job, TRC_ROLE_WEIGHT) != TRC_NO_ID ||
                             trc_first_with_role(job, TRC_ROLE_LOSS) != TRC_NO_ID;
    /* `watch` records the gradients' norm, and any scaler. */
    const bool counts_gradients =
        !is_scaled && (!has_witness || trc_first_with_role(job, TRC_ROLE_GRADIENT_NORM) != TRC_NO_ID);
    const bool is_by_mode = scope.mode == TRC_GLOBAL && job->check->has_training_mode;
    trc_search training = {.job = job, .scope = scope, .counts_gradients = counts_gradients};
    training.scope.mode = is_by_mode ? TRC_TRAIN : scope.mode;
    TRC_TRY(trc_search_begin(&training));
    const bool may_be_scaled = !is_scaled && !counts_gradients;
    TRC_TRY(find_fatal(&training, may_be_scaled, &faults->fatal));
    const trc_step_part *ruin = faults->fatal.part;
    if (ruin != NULL)
        faults->fatal.later_tensors = trc_search_count_spoiled(&training, &faults->fatal);
    else if (may_be_scaled)
        note_skipped_steps(&training);

    /* Half of the room is kept for training's events, and the other modes leave it what they do not use. */
    const int64_t end = ruin != NULL ? ruin->step.global : INT64_MAX;
    for (trc_mode mode = TRC_TRAIN + 1; is_by_mode && mode <= TRC_GLOBAL; mode++) {
        if ((modes >> mode & 1) == 0)
            continue;
        trc_search other = {job, scope, mode == TRC_GLOBAL, counts_gradients, .training = &training};
        other.scope.mode = mode;
        TRC_TRY(trc_search_begin(&other));
        TRC_TRY(find_others(&other, end, (faults->most + 1) / 2, faults));
    }
    TRC_TRY(find_others(&training, end, faults->most, faults));
    return find_dropped_batches(job, scope, faults);
}
