#include "check/analysis/comparison.h"

#include <string.h>

trc_statistic trc_first_difference(const trc_figures *found, const trc_figures *expected, double rtol,
                                   double atol) {
    static const trc_statistic exact[] = {TRC_STAT_COUNT, TRC_STAT_NAN, TRC_STAT_INF};
    static const trc_statistic close[] = {TRC_STAT_MEAN, TRC_STAT_L2,  TRC_STAT_STD,
                                          TRC_STAT_MIN,  TRC_STAT_MAX, TRC_STAT_L1};
    const unsigned flags[] = {(unsigned)found->of[TRC_STAT_FLAGS], (unsigned)expected->of[TRC_STAT_FLAGS]};
    if ((flags[0] | flags[1]) & TRC_ROW_UNREADABLE)
        return TRC_STATISTICS;
    for (size_t i = 0; i < TRC_COUNT_OF(exact); i++)
        if (fabs(found->of[exact[i]] - expected->of[exact[i]]) > 0)
            return exact[i];
    if ((flags[0] ^ flags[1]) & TRC_NON_FINITE)
        return TRC_STAT_FLAGS;
    /* A mean near zero is all rounding, so the elements' own size sets the scale. */
    const double count = fmax(expected->of[TRC_STAT_COUNT], 1);
    const double typical = expected->of[TRC_STAT_L2] / sqrt(count);
    const bool is_alike =
        ((flags[0] ^ flags[1]) & TRC_ROW_FROM_REDUCTIONS) == 0; /* a saved std is the sample's */
    for (size_t i = 0; i < TRC_COUNT_OF(close); i++) {
        const trc_statistic statistic = close[i];
        const double elements = statistic == TRC_STAT_L1 ? count : statistic == TRC_STAT_L2 ? sqrt(count) : 1;
        const double tolerance = atol * elements + rtol * fmax(fabs(expected->of[statistic]), typical);
        if (fabs(found->of[statistic] - expected->of[statistic]) > tolerance &&
            (is_alike || statistic != TRC_STAT_STD))
            return statistic;
    }
    return TRC_STATISTICS;
}

typedef struct {
    const trc_baseline_row *rows;
    size_t count;
    uint32_t tensor;
    bool is_due;
    const trc_history *history; /* NULL if it is not due, or the trial lacks it */
} pairing;

/* The steps of this trial that have the numbers, within their modes, of the stretch's. */
static trc_scope shared_steps(const trc_job *job, const trc_baseline_row *rows, size_t count) {
    trc_extent numbers[TRC_GLOBAL + 1];
    for (size_t mode = 0; mode < TRC_COUNT_OF(numbers); mode++)
        numbers[mode] = trc_extent_unknown();
    for (size_t i = 0; i < count; i++)
        if (rows[i].mode >= TRC_TRAIN && rows[i].mode <= TRC_GLOBAL)
            trc_extent_include(&numbers[(size_t)rows[i].mode], TRC_STAT_MIN,
                               (trc_extent){rows[i].mode_step, rows[i].mode_step});
    const trc_catalog *catalog = &job->trial->catalog;
    trc_scope scope = {.worker = trc_compared_worker(job),
                       .mode = trc_is_given(job, "mode") ? job->scope.mode : TRC_GLOBAL,
                       .first_step = INT64_MAX,
                       .last_step = INT64_MIN};
    for (size_t i = 0; i < catalog->parts.count; i++) {
        const trc_step step = catalog->parts.items[i].step;
        const double number = (double)trc_step_number(step, step.mode);
        if (number >= numbers[step.mode].low && number <= numbers[step.mode].high &&
            step.global >= job->scope.first_step && step.global <= job->scope.last_step) {
            scope.first_step = scope.last_step == INT64_MIN ? step.global : scope.first_step;
            scope.last_step = step.global;
        }
    }
    return scope;
}

/* Each mode's steps rise in both, so a cursor for each mode keeps pace. */
static const trc_baseline_row *partner_of(const pairing *pair, trc_step step,
                                          size_t cursors[TRC_GLOBAL + 1]) {
    const double number = (double)trc_step_number(step, step.mode);
    size_t *at = &cursors[step.mode];
    while (*at < pair->count &&
           (pair->rows[*at].mode != (double)step.mode || pair->rows[*at].mode_step < number))
        ++*at;
    return *at < pair->count && pair->rows[*at].mode_step == number ? &pair->rows[(*at)++] : NULL;
}

static void compare(trc_job *job, const pairing *pair, trc_comparison *comparison) {
    const double rtol = trc_number(job, "rtol");
    const double atol = trc_number(job, "atol");
    size_t cursors[TRC_GLOBAL + 1] = {0};
    for (size_t row = 0; row < pair->history->series.row_count; row++) {
        const trc_step_part *part = trc_part_at(pair->history, row);
        const trc_baseline_row *partner = partner_of(pair, part->step, cursors);
        if (partner == NULL)
            continue;
        job->outcome.compared++;
        job->outcome.met_damage |= ((unsigned)partner->figures.of[TRC_STAT_FLAGS] & TRC_ROW_UNREADABLE) != 0;
        comparison->last = comparison->last == NULL || part > comparison->last ? part : comparison->last;
        const trc_figures found = trc_figures_at(pair->history, row);
        const trc_statistic statistic = trc_first_difference(&found, &partner->figures, rtol, atol);
        if (statistic != TRC_STATISTICS) {
            comparison->partings[comparison->count++] = (trc_parting){pair->history->samples.tensor,
                                                                      part,
                                                                      trc_order_at(pair->history, row),
                                                                      statistic,
                                                                      found,
                                                                      partner->figures};
            return;
        }
    }
}

/* Or of another mode, which that row's cursor passes over too. */
static bool is_before(trc_step step, const trc_baseline_row *row) {
    return (double)step.mode != row->mode || (double)trc_step_number(step, step.mode) < row->mode_step;
}

static void find_shortfall(const trc_job *job, const pairing *pair, trc_shortfall *shortfall) {
    const size_t own_count = pair->history != NULL ? pair->history->series.row_count : 0;
    size_t cursors[TRC_GLOBAL + 1] = {0};
    for (const trc_baseline_row *row = pair->rows; row < pair->rows + pair->count; row++) {
        if (!trc_baseline_row_is_sound(row))
            continue;
        size_t *at = &cursors[(size_t)row->mode];
        while (*at < own_count && is_before(trc_part_at(pair->history, *at)->step, row))
            ++*at;
        const trc_step_part *part = *at < own_count ? trc_part_at(pair->history, *at) : NULL;
        if (part != NULL && (double)trc_step_number(part->step, part->step.mode) == row->mode_step)
            ++*at;
        else
            trc_shortfall_add(job, shortfall, pair->tensor, row);
    }
}

/* Only the baseline can say which collections list a tensor that the trial lacks. */
static bool is_due(const trc_job *job, uint32_t tensor, const cJSON *series) {
    if (trc_is_selected(job, tensor))
        return true;
    if (tensor < trc_tensor_count(job) || trc_is_found_by(job, "exclude_regex", tensor))
        return false;
    for (const cJSON *wanted = trc_json_first(job->parameters, "collection_names"); wanted != NULL;
         wanted = wanted->next)
        for (const cJSON *name = trc_json_first(series, "collections"); name != NULL; name = name->next)
            if (cJSON_IsString(wanted) && cJSON_IsString(name) &&
                strcmp(wanted->valuestring, name->valuestring) == 0)
                return true;
    return false;
}

static trc_status pair_up(trc_job *job, pairing *pairs) {
    const trc_baseline_row *rows = (const void *)job->check->baseline_rows.bytes;
    size_t left = job->check->baseline_rows.size / sizeof *rows;
    trc_scope scope = shared_steps(job, rows, left);
    for (const cJSON *each = trc_json_first(job->check->baseline, "series"); each != NULL;
         each = each->next, pairs++) {
        const char *name = trc_json_member_text(each, "name");
        int64_t count = 0;
        if (name == NULL || !trc_json_read_integer(trc_json_member(each, "rows"), &count) ||
            (uint64_t)count > left)
            return TRC_FAIL(&job->check->query->error, TRC_BAD_ARGUMENT,
                            "The baseline's rows do not fit its series.");
        scope.tensor = trc_check_find_tensor(job->check, name);
        if (count == 0)
            continue;
        *pairs = (pairing){rows, (size_t)count, scope.tensor, is_due(job, scope.tensor, each), NULL};
        rows += count;
        left -= (size_t)count;
        if (pairs->is_due && scope.tensor < trc_tensor_count(job))
            TRC_GATHER(trc_need_history(job, scope, &pairs->history));
    }
    return trc_job_wait(job);
}

trc_status trc_need_comparison(trc_job *job, trc_comparison *comparison) {
    const cJSON *baseline = job->check->baseline;
    *comparison = (trc_comparison){.is_last_stretch = trc_json_member(baseline, "next") == NULL};
    if (baseline == NULL)
        return trc_abstain(job, "It has no baseline. Give it another run's trial, as with --baseline.");
    const size_t count = (size_t)cJSON_GetArraySize(trc_json_member(baseline, "series"));
    pairing *pairs = trc_job_allocate(job, count, sizeof *pairs);
    comparison->partings = trc_job_allocate(job, count, sizeof *comparison->partings);
    if (pairs == NULL || comparison->partings == NULL)
        return TRC_NO_MEMORY;
    TRC_TRY(pair_up(job, pairs));
    job->outcome.compared = job->check->compared;
    for (size_t i = 0; i < count; i++) {
        if (pairs[i].history != NULL)
            compare(job, &pairs[i], comparison);
        if (pairs[i].is_due)
            find_shortfall(job, &pairs[i], &comparison->shortfall);
    }
    job->outcome.wants_more =
        !comparison->is_last_stretch && comparison->count == 0 && !job->outcome.met_damage;
    if (comparison->count == 0 && trc_json_member_is_true(baseline, "hasLostSteps"))
        return trc_abstain(
            job, "The baseline has lost steps to damage. \"trialscope verify\" on it lists the files.");
    if (job->outcome.compared == 0)
        return trc_abstain(job, "The two runs have no tensor in common at any step. Record both with the "
                                "same names, modes and steps.");
    return TRC_OK;
}
