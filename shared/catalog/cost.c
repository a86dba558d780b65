#include "catalog/cost.h"

#include <stdlib.h>

typedef struct {
    trc_run_cost cost; /* of its earlier attempts */
    uint64_t attempt;
    trc_cost at_start, latest;
} worker_tally;

static void add_between(trc_cost_sum *sum, trc_cost from, trc_cost to) {
    sum->seconds += (double)(to.spent - from.spent) / 1e6;
    sum->run_seconds += (double)(to.elapsed - from.elapsed) / 1e6;
    sum->steps += (double)(to.steps - from.steps);
}

static void end_attempt(worker_tally *tally) {
    add_between(&tally->cost.whole, (trc_cost){0}, tally->latest);
    if (tally->at_start.steps > 0)
        add_between(&tally->cost.after_start, tally->at_start, tally->latest);
    tally->at_start = tally->latest = (trc_cost){0};
}

static bool may_follow(trc_cost earlier, trc_cost later) {
    return later.steps >= earlier.steps && later.elapsed >= earlier.elapsed && later.spent >= earlier.spent &&
           later.spent - earlier.spent <= later.elapsed - earlier.elapsed;
}

static void add_step(worker_tally *tally, const trc_step_row *step) {
    if (step->attempt != tally->attempt)
        end_attempt(tally);
    tally->attempt = step->attempt;
    if (!may_follow(tally->at_start, step->cost))
        return;
    tally->latest = step->cost;
    if (trc_cost_is_of_start(step->cost))
        tally->at_start = step->cost;
}

static double share_of(trc_cost_sum sum) {
    return sum.run_seconds > 0 ? sum.seconds / sum.run_seconds : -1;
}

trc_status trc_trial_cost(const trc_trial *trial, trc_run_cost *cost) {
    const trc_catalog *catalog = &trial->catalog;
    *cost = (trc_run_cost){0};
    worker_tally *tallies = calloc(catalog->workers.texts.count + 1, sizeof *tallies);
    if (tallies == NULL)
        return TRC_NO_MEMORY;
    const uint64_t attempts = trial->attempts_shown > 0 ? (uint64_t)trial->attempts_shown : UINT64_MAX;
    for (size_t i = 0; i < catalog->segments.count; i++) {
        const trc_loaded_segment *segment = catalog->segments.items[i];
        for (size_t row = 0; row < segment->content.steps.count; row++) {
            const trc_step_row *step = &segment->content.steps.items[row];
            if (step->cost.steps > 0 && step->attempt < attempts)
                add_step(&tallies[segment->worker], step);
        }
    }
    for (uint32_t worker = 0; worker < catalog->workers.texts.count; worker++) {
        end_attempt(&tallies[worker]);
        tallies[worker].cost.worker = worker;
        if (share_of(tallies[worker].cost.whole) > share_of(cost->whole))
            *cost = tallies[worker].cost;
    }
    free(tallies);
    if (2 * cost->after_start.steps < cost->whole.steps || cost->after_start.run_seconds == 0)
        cost->after_start = (trc_cost_sum){0};
    return TRC_OK;
}
