#include "check/analysis/comparison.h"

enum { MOST_CELLS = 1 << 19, FIRST_BATCH = 8 };

#define STATISTICS (1U << TRC_STAT_L2 | 1U << TRC_STAT_MEAN)

static bool suits(const trc_job *job, uint32_t tensor) {
    return trc_role_is_parameter(trc_role_of(job, tensor)) &&
           !trc_has_trait(job, tensor, TRC_DIFFERS_BY_WORKER);
}

/* The first step from which their summaries are not the same; or -1. */
static int64_t first_doubt(const trc_overview *a, const trc_overview *b, uint32_t tensor) {
    static const trc_statistic statistics[] = {TRC_STAT_L2, TRC_STAT_MEAN};
    for (size_t point = 0; point < a->points.count && point < b->points.count; point++) {
        for (size_t i = 0; i < TRC_COUNT_OF(statistics); i++) {
            const trc_extent ours = trc_overview_cell(a, statistics[i], tensor, point);
            const trc_extent theirs = trc_overview_cell(b, statistics[i], tensor, point);
            if (isnan(ours.low) != isnan(theirs.low) || fabs(ours.low - theirs.low) > 0 ||
                fabs(ours.high - theirs.high) > 0)
                return a->points.items[point].first_step < b->points.items[point].first_step
                           ? a->points.items[point].first_step
                           : b->points.items[point].first_step;
        }
    }
    return -1;
}

static bool differ_at(const trc_job *job, const trc_history *a, const trc_history *b, int64_t step) {
    const size_t rows[] = {trc_history_row(a, step), trc_history_row(b, step)};
    if (rows[0] == SIZE_MAX || rows[1] == SIZE_MAX)
        return false;
    const trc_figures ours = trc_figures_at(a, rows[0]);
    const trc_figures theirs = trc_figures_at(b, rows[1]);
    const bool are_finite = ((trc_flags_at(a, rows[0]) | trc_flags_at(b, rows[1])) & TRC_NON_FINITE) == 0;
    return are_finite && trc_first_difference(&ours, &theirs, trc_number(job, "rtol"), 0) != TRC_STATISTICS;
}

typedef struct {
    uint32_t tensor;
    const trc_history **histories; /* by worker */
    size_t worker_count;
} replicas;

/* The odd one is that which agrees with the fewest. */
static void report(trc_job *job, const replicas *all, int64_t step) {
    const uint32_t *ranks = job->trial->catalog.worker_ranks.items; /* ids go by the host's listing */
    size_t odd = 0;
    size_t most = 0;
    size_t other = 0;
    for (size_t worker = 0; worker < all->worker_count; worker++) {
        size_t disagreements = 0;
        size_t with = 0;
        for (size_t each = 0; each < all->worker_count; each++) {
            if (differ_at(job, all->histories[worker], all->histories[each], step)) {
                with = disagreements == 0 || ranks[each] < ranks[with] ? each : with;
                disagreements++;
            }
        }
        if (disagreements > most || (disagreements == most && most > 0 && ranks[worker] > ranks[odd])) {
            most = disagreements;
            odd = worker;
            other = with;
        }
    }
    const size_t row = trc_history_row(all->histories[odd], step);
    const trc_step_part *part = trc_part_at(all->histories[odd], row);
    const double norm = trc_figure_at(all->histories[odd], TRC_STAT_L2, row);
    const double other_norm =
        trc_figure_at(all->histories[other], TRC_STAT_L2, trc_history_row(all->histories[other], step));
    trc_fire(job, TRC_FINDING(all->tensor, part, norm, other_norm),
             "%s differs from %s at %s: its L2 norm is %s, against %s on %s.", trc_name(job, all->tensor),
             trc_counted(most, "other replica").text, trc_when(job, part).text, trc_shown_to(norm, 7).text,
             trc_shown_to(other_norm, 7).text, job->trial->catalog.workers.texts.items[other]);
}

/* Sets *has_agreed if they part after having been the same. */
static trc_status compare_rows(trc_job *job, trc_scope scope, bool *has_agreed) {
    replicas all = {scope.tensor, NULL, job->trial->catalog.workers.texts.count};
    const uint32_t reference = scope.worker;
    all.histories = trc_job_allocate(job, all.worker_count, sizeof(const trc_history *));
    if (all.histories == NULL)
        return TRC_NO_MEMORY;
    for (scope.worker = 0; scope.worker < all.worker_count; scope.worker++)
        TRC_GATHER(trc_need_history(job, scope, &all.histories[scope.worker]));
    for (size_t worker = 0; worker < all.worker_count; worker++)
        if (all.histories[worker] == NULL)
            return TRC_PENDING;
    for (size_t row = 0; row < all.histories[reference]->series.row_count; row++) {
        const int64_t step = trc_part_at(all.histories[reference], row)->step.global;
        for (size_t worker = 0; worker < all.worker_count; worker++) {
            if (differ_at(job, all.histories[reference], all.histories[worker], step)) {
                report(job, &all, step);
                *has_agreed |= step > job->trial->catalog.tensors.items[all.tensor].first_step;
                return TRC_OK;
            }
        }
    }
    return TRC_OK;
}

static trc_status need_overviews(trc_job *job, trc_scope scope, const trc_overview **overviews) {
    trc_parts parts;
    TRC_TRY(trc_parts_in(job, scope, &parts));
    const size_t workers = job->trial->catalog.workers.texts.count;
    const size_t points = (size_t)fmin((double)parts.count / TRC_GROUP_STEPS,
                                       (double)MOST_CELLS / (double)(trc_tensor_count(job) * workers)) +
                          1;
    for (scope.worker = 0; scope.worker < workers; scope.worker++)
        TRC_GATHER(trc_need_overview(job, scope, STATISTICS, points, &overviews[scope.worker]));
    return trc_job_wait(job);
}

/* Gives how many workers have the scope's tensor. It sets the scope to the first of them, and to the first
 * step in doubt, or INT64_MAX. */
static size_t screen(const trc_job *job, const trc_overview *const *overviews, trc_scope *scope) {
    const trc_catalog *catalog = &job->trial->catalog;
    const uint32_t *ranks = catalog->worker_ranks.items;
    size_t holders = 0;
    scope->first_step = INT64_MAX;
    if (!trc_is_selected(job, scope->tensor))
        return 0;
    for (uint32_t worker = 0; worker < catalog->workers.texts.count; worker++) {
        if (overviews[worker]->points.count == 0 || overviews[worker]->place_of[scope->tensor] == TRC_NO_ID)
            continue;
        const uint32_t earlier = holders++ == 0 ? worker : scope->worker;
        scope->worker = ranks[worker] <= ranks[earlier] ? worker : earlier;
        const int64_t doubt = first_doubt(overviews[earlier], overviews[worker], scope->tensor);
        scope->first_step = doubt >= 0 && doubt < scope->first_step ? doubt : scope->first_step;
    }
    return holders;
}

static trc_status examine(trc_job *job) {
    const size_t workers = job->trial->catalog.workers.texts.count;
    if (workers < 2 || job->scope.worker == TRC_NO_ID)
        return trc_skip(job);
    trc_scope scope = job->scope;
    scope.mode = TRC_GLOBAL;
    const trc_overview **overviews = trc_job_allocate(job, workers, sizeof(const trc_overview *));
    TRC_TRY(overviews != NULL ? need_overviews(job, scope, overviews) : TRC_NO_MEMORY);
    size_t replicated = 0;
    size_t doubted = 0;
    size_t batch_end = FIRST_BATCH;
    bool is_pending = false;
    bool has_agreed = false;
    for (scope.tensor = 0; scope.tensor < trc_tensor_count(job); scope.tensor++) {
        replicated += screen(job, overviews, &scope) > 1;
        if (scope.first_step == INT64_MAX)
            continue;
        /* Replicas part together, and reading all of them would take long. So it reads in growing batches. */
        if (doubted++ == batch_end) {
            if (is_pending || job->outcome.findings.count > 0)
                break;
            batch_end *= 2;
        }
        const trc_status status = compare_rows(job, scope, &has_agreed);
        TRC_GATHER(status);
        is_pending |= status == TRC_PENDING;
    }
    TRC_TRY(trc_job_wait(job));
    job->outcome.is_uncertain = job->outcome.findings.count > 0 && !has_agreed && !job->is_chosen;
    if (job->outcome.is_uncertain)
        trc_note(
            job,
            "They differ from the first step on, as shards do too. Leave shards out with exclude_regex.");
    return replicated > 0 ? TRC_OK : trc_skip(job);
}

const trc_rule trc_rule_worker_divergence = {
    .name = "WorkerDivergence",
    .summary = "a weight that is not a shard differs between workers at one step",
    .why = "In data-parallel training, all workers must hold the same weights.",
    .condition =
        "A weight's statistics differ between two workers by more than `rtol`. Running statistics are "
        "ignored. If the workers never agreed, the result is only a warning, because shards look the same.",
    .needs = "Record the weights on two workers or more, as with include_workers=\"all\".",
    .advice =
        "Check that every forward pass goes through the distributed wrapper. After the gradients are "
        "averaged, no update may depend on a local value, such as one worker's loss or a random number.",
    .is_fact = true,
    .parameters =
        (const trc_parameter[]){{"rtol", TRC_NON_NEGATIVE_NUMBER, 1e-6, "The relative tolerance", NULL}, {0}},
    .suits = suits,
    .examine = examine,
};
