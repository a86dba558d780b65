#include "catalog/steps.h"

#include <math.h>
#include <stdlib.h>

/* A job publishes a step's files before its digest, which alone has the tensors that are not stored. */
static bool awaits_digest(const trc_trial *trial, const trc_step_part *part) {
    if (part->segment != TRC_NO_ID)
        return false;
    const trc_worker_digest *digest =
        trc_loaded_digest_find(&trial->digest, trial->catalog.workers.texts.items[part->worker]);
    return digest != NULL && trc_worker_digest_awaits(digest, part) &&
           (digest->has_unstored_rows || digest->last_step < 0);
}

int64_t trc_steps_last_complete(const trc_trial *trial) {
    if (trial->ended || !trial->traits->has_incomplete_steps)
        return INT64_MAX;
    const trc_catalog *catalog = &trial->catalog;
    int64_t step = -1;
    int64_t writers = 0;
    for (size_t place = catalog->parts.count; place-- > 0;) {
        if (awaits_digest(trial, &catalog->parts.items[place]))
            continue;
        const int64_t written = catalog->parts.items[place].step.global;
        writers = written == step ? writers + 1 : 1;
        step = written;
        if (writers >= trc_trial_worker_count(trial))
            return step;
    }
    return -1;
}

static void add_health(const trc_trial *trial, const trc_step_part *part, trc_step_state *state) {
    const trc_catalog *catalog = &trial->catalog;
    if (trc_part_holds_points(part)) { /* add_track_health does the rest */
        state->wall_time = HUGE_VAL;
        state->attempt = 0;
        state->nan_tensors = state->inf_tensors = trial->ops.lacks_health != NULL ? (double)NAN : 0;
        return;
    }
    const trc_step_row *row = trc_catalog_step_row(catalog, part);
    if (row == NULL) {
        state->nan_tensors = state->inf_tensors = (double)NAN;
        return;
    }
    state->wall_time = fmin(state->wall_time, row->wall_time);
    state->attempt = fmax(state->attempt, (double)row->attempt);
    state->nan_tensors += (double)row->nan_tensors;
    state->inf_tensors += (double)row->inf_tensors;
    if (row->first_non_finite > 0 && state->first_non_finite == TRC_NO_ID) {
        const trc_segment *segment = &catalog->segments.items[part->segment]->content;
        uint32_t kind = 0;
        state->first_non_finite = trc_names_find(
            &catalog->tensor_names,
            trc_entry_classify(segment->tracks.items[row->first_non_finite - 1].label.name, &kind));
    }
}

static uint32_t order_of(trc_point_ref ref) {
    return ref.detail != NULL ? ref.detail->order : 0;
}

/* Adds a tensor's points at one step, from a rank on. Gives the rank after them. */
static size_t add_point_health(const trc_catalog *catalog, uint32_t tensor, size_t rank,
                               trc_step_state *state) {
    const trc_point_track *track = trc_catalog_point_track(catalog, tensor, state->step.mode);
    unsigned flags = 0;
    trc_point_ref ref;
    do {
        ref = trc_point_track_at(track, trc_point_track_index(track, rank++));
        flags |= trc_point_flags(ref);
        state->wall_time = trc_lesser(state->wall_time, ref.point->wall_time);
        state->attempt = trc_greater(state->attempt, trc_point_attempt(ref));
    } while (rank < track->points.count && trc_point_track_step(track, rank) == state->step.global);
    if (flags == 0)
        return rank;
    state->nan_tensors += (flags & TRC_ROW_HAS_NAN) != 0;
    state->inf_tensors += (flags & (TRC_ROW_HAS_POSITIVE_INF | TRC_ROW_HAS_NEGATIVE_INF)) != 0;
    if (flags & TRC_ROW_HAS_NAN_OR_INF)
        state->nan_tensors = state->inf_tensors = (double)NAN;
    if (state->first_non_finite == TRC_NO_ID ||
        order_of(ref) < order_of(trc_point_track_find(
                            trc_catalog_point_track(catalog, state->first_non_finite, state->step.mode),
                            state->step.global, 0)))
        state->first_non_finite = tensor;
    return rank;
}

static bool is_before(trc_step step, int64_t global, trc_mode mode) {
    return step.global != global ? step.global < global : step.mode < mode;
}

static void add_track_health(const trc_catalog *catalog, uint32_t tensor, trc_mode mode,
                             trc_step_state *states, size_t count) {
    const trc_point_track *track = trc_catalog_point_track(catalog, tensor, mode);
    for (size_t rank = 0, at = 0; track != NULL && rank < track->points.count; at++) {
        const int64_t step = trc_point_track_step(track, rank);
        if (is_before(states[at].step, step, mode))
            TRC_SEEK(at, count, is_before(states[at].step, step, mode));
        rank = add_point_health(catalog, tensor, rank, &states[at]);
    }
}

static bool begins_step(const trc_step_part *part, const trc_step_part *previous) {
    return previous == NULL || part->step.global != previous->step.global ||
           (part->worker == previous->worker && part->step.mode != previous->step.mode);
}

trc_status trc_steps_timeline(const trc_trial *trial, uint32_t worker, trc_timeline *timeline) {
    const trc_catalog *catalog = &trial->catalog;
    const int64_t last_complete = trc_steps_last_complete(trial);
    const size_t first = timeline->count;
    const trc_step_part *previous = NULL;
    for (size_t place = 0; place < catalog->parts.count; place++) {
        const trc_step_part *part = &catalog->parts.items[place];
        if (worker != TRC_NO_ID && part->worker != worker)
            continue;
        if (begins_step(part, previous))
            TRC_TRY(TRC_ARRAY_ADD(timeline, (trc_step_state){.step = part->step,
                                                             .complete = part->step.global <= last_complete,
                                                             .wall_time = (double)NAN,
                                                             .attempt = (double)NAN,
                                                             .first_non_finite = TRC_NO_ID}));
        add_health(trial, part, &timeline->items[timeline->count - 1]);
        previous = part;
    }
    for (uint32_t tensor = 0; catalog->is_settled && previous != NULL && tensor < catalog->tensors.count;
         tensor++)
        for (trc_mode mode = TRC_TRAIN; mode <= TRC_GLOBAL; mode++)
            add_track_health(catalog, tensor, mode, timeline->items + first, timeline->count - first);
    return TRC_OK;
}

int trc_steps_compare(const void *left, const void *right) {
    const int64_t a = *(const int64_t *)left;
    const int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

trc_status trc_steps_numbers(const trc_trial *trial, trc_mode mode, bool with_incomplete,
                             trc_step_numbers *numbers) {
    const trc_catalog *catalog = &trial->catalog;
    const int64_t last = with_incomplete ? INT64_MAX : trc_steps_last_complete(trial);
    for (size_t place = 0; place < catalog->parts.count; place++) {
        const trc_step step = catalog->parts.items[place].step;
        if (step.global > last || !trc_step_is_in(step, mode))
            continue;
        int64_t *number = TRC_ARRAY_PUSH(numbers);
        if (number == NULL)
            return TRC_NO_MEMORY;
        *number = trc_step_number(step, mode);
    }
    if (numbers->count > 1)
        qsort(numbers->items, numbers->count, sizeof *numbers->items, trc_steps_compare);
    size_t kept = 0;
    for (size_t i = 0; i < numbers->count; i++)
        if (kept == 0 || numbers->items[i] != numbers->items[kept - 1])
            numbers->items[kept++] = numbers->items[i];
    numbers->count = kept;
    return TRC_OK;
}

bool trc_steps_find(const trc_trial *trial, int64_t global, trc_step *step) {
    const size_t place = trc_catalog_seek_step(&trial->catalog, global);
    if (place == trial->catalog.parts.count)
        return false;
    *step = trial->catalog.parts.items[place].step;
    return step->global == global;
}

bool trc_steps_have_mode(const trc_trial *trial, trc_mode mode) {
    for (size_t id = 0; id < trial->catalog.parts.count; id++)
        if (trial->catalog.parts.items[id].step.mode == mode)
            return true;
    return false;
}
