#include "trial/steps.h"

#include <stdlib.h>

/* -1 if no step is complete. */
static int64_t last_complete_step(const trc_trial *trial) {
    if (trial->ended)
        return INT64_MAX;
    const trc_catalog *catalog = &trial->catalog;
    int64_t step = -1;
    int64_t writers = 0;
    for (size_t place = catalog->parts_by_step.count; place-- > 0;) {
        const int64_t written = trc_catalog_part_at(catalog, place)->step.global;
        writers = written == step ? writers + 1 : 1;
        step = written;
        if (writers >= trc_trial_worker_count(trial))
            return step;
    }
    return -1;
}

trc_status trc_steps_timeline(const trc_trial *trial, uint32_t worker, trc_timeline *timeline) {
    const trc_catalog *catalog = &trial->catalog;
    const int64_t last_complete = last_complete_step(trial);
    int64_t previous = -1;
    for (size_t place = 0; place < catalog->parts_by_step.count; place++) {
        const trc_part *part = trc_catalog_part_at(catalog, place);
        if (part->step.global == previous || (worker != TRC_NO_ID && part->worker != worker))
            continue;
        trc_step_state *state = TRC_ARRAY_PUSH(timeline);
        if (state == NULL)
            return TRC_NO_MEMORY;
        *state = (trc_step_state){part->step, part->step.global <= last_complete};
        previous = part->step.global;
    }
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
    const int64_t last = with_incomplete ? INT64_MAX : last_complete_step(trial);
    for (size_t place = 0; place < catalog->parts_by_step.count; place++) {
        const trc_step step = trc_catalog_part_at(catalog, place)->step;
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

bool trc_steps_find(const trc_trial *trial, trc_mode mode, int64_t number, trc_step *step) {
    const trc_catalog *catalog = &trial->catalog;
    if (mode == TRC_GLOBAL) {
        const size_t place = trc_catalog_seek_step(catalog, number);
        if (place == catalog->parts_by_step.count)
            return false;
        *step = trc_catalog_part_at(catalog, place)->step;
        return step->global == number;
    }
    for (size_t place = catalog->parts_by_step.count; place-- > 0;) {
        *step = trc_catalog_part_at(catalog, place)->step;
        if (step->mode == mode && step->in_mode == number)
            return true;
    }
    return false;
}

bool trc_steps_have_mode(const trc_trial *trial, trc_mode mode) {
    for (size_t id = 0; id < trial->catalog.parts.count; id++)
        if (trial->catalog.parts.items[id].step.mode == mode)
            return true;
    return false;
}
