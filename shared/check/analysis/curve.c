#include "check/analysis/curve.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { LEAST_STREAK_OF_AN_OPEN_RUN = 10, LEAST_POINTS_FOR_A_SPREAD = 16 };
enum { MOST_SAMPLED_STEPS = 32, LEAST_SAMPLED_STEPS = 4, MOST_SAMPLED_ELEMENTS = 1 << 26 };

trc_status trc_curve_new(trc_job *job, size_t most, trc_curve *curve) {
    *curve = (trc_curve){trc_job_allocate(job, most, sizeof(const trc_step_part *)),
                         trc_job_allocate(job, most, sizeof(double)), 0};
    return curve->parts != NULL && curve->values != NULL ? TRC_OK : TRC_NO_MEMORY;
}

void trc_curve_add(trc_curve *curve, const trc_step_part *part, double value) {
    curve->parts[curve->count] = part;
    curve->values[curve->count] = value;
    curve->count += isnan(value) ? 0U : 1U;
}

trc_curve trc_curve_slice(trc_curve curve, size_t first, size_t count) {
    first = first < curve.count ? first : curve.count;
    return (trc_curve){curve.parts + first, curve.values + first,
                       count < curve.count - first ? count : curve.count - first};
}

/* A trend is over time, whatever a log's steps count. Gives the history's rows in the order of writing. */
static trc_status order_rows(const trc_history *history, trc_ids *rows) {
    const trc_ids *parts = &history->samples.parts;
    for (size_t row = 0; row < parts->count; row++)
        TRC_TRY(TRC_ARRAY_ADD(rows, parts->items[row]));
    TRC_TRY(
        trc_catalog_sort_as_written(&history->samples.query->trial->catalog, history->samples.tensor, rows));
    for (size_t at = 0; at < rows->count; at++) {
        size_t row = at;
        if (parts->items[row] != rows->items[at])
            TRC_SEEK(row, parts->count, parts->items[row] < rows->items[at]);
        rows->items[at] = (uint32_t)row;
    }
    return TRC_OK;
}

/* A few points at an old step, from which the log does not count on, are no part of a trend: a test loss that
 * was logged at step 0, say. */
static void drop_strays(trc_curve *curve) {
    size_t kept = 0;
    for (size_t first = 0, end = 0; first < curve->count; first = end) {
        const int64_t step = curve->parts[first]->step.global;
        while (end < curve->count && curve->parts[end]->step.global == step)
            end++;
        const int64_t reached = kept > 0 ? curve->parts[kept - 1]->step.global : step;
        const bool is_stray = step < reached && end - first < curve->count / 2 &&
                              (end == curve->count || curve->parts[end]->step.global > reached);
        for (size_t at = first; !is_stray && at < end; at++, kept++) {
            curve->parts[kept] = curve->parts[at];
            curve->values[kept] = curve->values[at];
        }
    }
    curve->count = kept;
}

trc_status trc_need_curve(trc_job *job, trc_scope scope, trc_measure_of_figures *measure, trc_curve *curve) {
    const trc_history *history = NULL;
    TRC_TRY(trc_need_history(job, scope, &history));
    TRC_TRY(trc_curve_new(job, history->series.row_count, curve));
    trc_ids rows = {0};
    const trc_status status = order_rows(history, &rows);
    for (size_t at = 0; status == TRC_OK && at < rows.count; at++) {
        const size_t row = rows.items[at];
        const trc_figures figures = trc_figures_at(history, row);
        if ((trc_flags_at(history, row) & TRC_NON_FINITE) == 0)
            trc_curve_add(curve, trc_part_at(history, row), measure(&figures));
    }
    free(rows.items);
    drop_strays(curve);
    return status;
}

double trc_root_mean_square(const trc_figures *figures) {
    return figures->of[TRC_STAT_L2] / sqrt(figures->of[TRC_STAT_COUNT]);
}

double trc_mean(const trc_figures *figures) {
    return figures->of[TRC_STAT_MEAN];
}

trc_status trc_need_histogram_curve(trc_job *job, trc_scope scope, trc_measure_of_bins *measure,
                                    const void *context, trc_curve *curve) {
    scope.with_histograms = true;
    scope.most_steps = scope.most_steps > 0 ? scope.most_steps : MOST_SAMPLED_STEPS;
    const trc_history *history = NULL;
    TRC_TRY(trc_need_history(job, scope, &history));
    TRC_TRY(trc_curve_new(job, history->series.row_count, curve));
    trc_intervals bins = {0};
    trc_status status = TRC_OK;
    for (size_t row = 0; status == TRC_OK && row < history->series.histogram_count; row++) {
        bins.count = 0;
        status = trc_series_intervals(&history->series, row, &bins);
        if (bins.count > 0)
            trc_curve_add(curve, trc_part_at(history, row),
                          measure(&bins, trc_part_at(history, row), context));
    }
    free(bins.items);
    return status;
}

double trc_count_between(const trc_intervals *bins, double low, double high) {
    double count = 0;
    for (size_t i = 0; i < bins->count; i++) {
        const trc_interval bin = bins->items[i];
        const double overlap = fmin(bin.upper, high) - fmax(bin.lower, low);
        if (overlap >= 0)
            count += (double)bin.count * (bin.upper > bin.lower ? overlap / (bin.upper - bin.lower) : 1);
    }
    return count;
}

/* From values */

static trc_status measure_pair(trc_job *job, uint32_t tensor, trc_value_recipe recipe,
                               const trc_step_part *earlier, const trc_step_part *part) {
    trc_operands operands = {0};
    TRC_GATHER(trc_need_value(job, tensor, part, &operands.now));
    if (recipe.lag > 0)
        TRC_GATHER(trc_need_value(job, tensor, earlier, &operands.before));
    if (recipe.companion != TRC_NO_ID)
        TRC_GATHER(trc_need_value(job, recipe.companion, earlier, &operands.companion));
    TRC_TRY(trc_job_wait(job));
    const size_t count = operands.now != NULL ? trc_value_count(operands.now) : 0;
    if (operands.companion != NULL && trc_value_count(operands.companion) != count)
        operands.companion = NULL;
    const bool fits =
        recipe.lag == 0 || (operands.before != NULL && trc_value_count(operands.before) == count);
    const double measured = count > 0 && fits ? recipe.measure(job, operands) : TRC_UNSET;
    trc_fetches_forget_values(&job->fetches);
    return TRC_ARRAY_ADD(&job->measured, measured);
}

static size_t affordable_steps(const trc_value *type) {
    uint64_t count = 0;
    if (!trc_shape_count(&type->shape, &count) || count * MOST_SAMPLED_STEPS <= MOST_SAMPLED_ELEMENTS)
        return MOST_SAMPLED_STEPS;
    return (size_t)fmax((double)MOST_SAMPLED_ELEMENTS / (double)count, LEAST_SAMPLED_STEPS);
}

trc_status trc_need_value_curve(trc_job *job, trc_scope scope, trc_value_recipe recipe, trc_curve *curve) {
    scope.only_stored = true;
    trc_parts stored;
    TRC_TRY(trc_parts_in(job, scope, &stored));
    size_t *ends = trc_job_allocate(job, stored.count, sizeof *ends);
    if (ends == NULL)
        return TRC_NO_MEMORY;
    size_t count = 0;
    for (size_t at = recipe.lag; at < stored.count; at++)
        if (!recipe.only_neighbours ||
            stored.items[at]->step.in_mode == stored.items[at - recipe.lag]->step.in_mode + 1)
            ends[count++] = at;
    TRC_TRY(trc_curve_new(job, MOST_SAMPLED_STEPS, curve));
    if (count == 0)
        return TRC_OK;

    const trc_value *type = NULL;
    TRC_TRY(trc_need_type(job, scope, &type));
    const size_t taken = count < affordable_steps(type) ? count : affordable_steps(type);
    for (size_t i = 0; i < taken; i++) {
        const size_t at = ends[taken > 1 ? (size_t)((uint64_t)i * (count - 1) / (taken - 1)) : 0];
        if (i == job->measured.count)
            TRC_TRY(measure_pair(job, scope.tensor, recipe, stored.items[at - recipe.lag], stored.items[at]));
        trc_curve_add(curve, stored.items[at], job->measured.items[i]);
    }
    return TRC_OK;
}

/* Questions */

/* Puts the number of this rank where sorting would, with none greater before it and none less after it. */
static void put_in_place(double *numbers, size_t count, size_t rank) {
    uint64_t random = count;
    for (ptrdiff_t first = 0, last = (ptrdiff_t)count - 1; first < last;) {
        /* A fixed choice would be slow on some curve, such as a V. */
        random = random * 6364136223846793005U + 1442695040888963407U;
        const double pivot =
            numbers[first + (ptrdiff_t)((size_t)(random >> 33) % (size_t)(last - first + 1))];
        ptrdiff_t left = first;
        ptrdiff_t right = last;
        while (left <= right) {
            while (left < last && numbers[left] < pivot)
                left++;
            while (right > first && pivot < numbers[right])
                right--;
            if (left > right)
                break;
            const double moved = numbers[left];
            numbers[left++] = numbers[right];
            numbers[right--] = moved;
        }
        first = right < (ptrdiff_t)rank ? left : first;
        last = (ptrdiff_t)rank < left ? right : last;
    }
}

/* Of the values; or if there is a centre, of their distances from it. */
static double median_about(trc_job *job, trc_curve curve, double centre) {
    double *numbers = curve.count > 0 ? malloc(curve.count * sizeof *numbers) : NULL;
    job->outcome.lacks_memory |= numbers == NULL && curve.count > 0;
    if (numbers == NULL)
        return TRC_UNSET;
    for (size_t i = 0; i < curve.count; i++)
        numbers[i] = isfinite(centre) ? fabs(curve.values[i] - centre) : curve.values[i];
    const size_t upper = curve.count / 2;
    put_in_place(numbers, curve.count, upper);
    double lower = numbers[curve.count % 2 == 1 ? upper : 0];
    for (size_t i = 0; i < upper; i++)
        lower = trc_greater(lower, numbers[i]);
    const double median = lower / 2 + numbers[upper] / 2;
    free(numbers);
    return median;
}

double trc_median(trc_job *job, trc_curve curve) {
    return median_about(job, curve, TRC_UNSET);
}

double trc_spread(trc_job *job, trc_curve curve) {
    return 1.4826 * median_about(job, curve, trc_median(job, curve));
}

/* The noise is taken from neighbours' differences, so that a trend does not count as noise. */
double trc_median_error(trc_job *job, trc_curve curve) {
    if (curve.count < 3)
        return 0;
    trc_curve differences = {.values = malloc(curve.count * sizeof(double)), .count = curve.count - 1};
    job->outcome.lacks_memory |= differences.values == NULL;
    if (differences.values == NULL)
        return 0;
    for (size_t i = 0; i < differences.count; i++)
        differences.values[i] = curve.values[i + 1] - curve.values[i];
    const double noise = trc_spread(job, differences) / sqrt(2);
    free(differences.values);
    return 1.2533 * noise / sqrt((double)curve.count);
}

double trc_noise(trc_job *job, trc_curve curve) {
    if (curve.count >= LEAST_POINTS_FOR_A_SPREAD) {
        const double noise = trc_median_error(job, curve) * sqrt((double)curve.count) / 1.2533;
        if (curve.count >= 2 * (size_t)LEAST_POINTS_FOR_A_SPREAD || noise == 0)
            return noise;
    }
    /* A point that lies between its neighbours adds nothing. Under normal noise the mean is 0.564 deviations.
     */
    double sum = 0;
    for (size_t at = 1; at + 1 < curve.count; at++) {
        const double *around = &curve.values[at - 1];
        sum += fmax(0, fmax(around[1] - fmax(around[0], around[2]), fmin(around[0], around[2]) - around[1]));
    }
    return curve.count > 2 ? sum / (double)(curve.count - 2) / 0.564 : 0;
}

double trc_least_median(trc_job *job, trc_curve curve) {
    const size_t width = curve.count < 6      ? 1
                         : curve.count < 30   ? 3
                         : curve.count < 1280 ? curve.count / 10
                                              : 128;
    double least = TRC_UNSET;
    for (size_t at = 0; at + width <= curve.count; at += width < 128 ? width / 4 + 1 : width)
        least = fmin(least, trc_median(job, trc_curve_slice(curve, at, width)));
    return least;
}

static bool counts_up(trc_curve curve) {
    size_t at = 1;
    while (at < curve.count && curve.parts[at]->step.global > curve.parts[at - 1]->step.global)
        at++;
    return at >= curve.count;
}

trc_pairing trc_pair_curves(const trc_job *job, uint32_t tensor, trc_curve curve, uint32_t other_tensor,
                            trc_curve other) {
    trc_pairing pairing = {&job->trial->catalog, false};
    if (!job->trial->traits->has_common_steps && tensor != TRC_NO_ID && other_tensor != TRC_NO_ID &&
        curve.count > 0 && other.count > 0) {
        const int64_t ends[] = {curve.parts[curve.count - 1]->step.global,
                                other.parts[other.count - 1]->step.global};
        pairing.goes_by_time =
            !counts_up(curve) || !counts_up(other) || ends[0] / 2 > ends[1] + 1 || ends[1] / 2 > ends[0] + 1;
    }
    return pairing;
}

double trc_place_of(trc_pairing pairing, uint32_t tensor, const trc_step_part *part) {
    if (!pairing.goes_by_time)
        return (double)part->step.global;
    const trc_sample sample = trc_catalog_sample(pairing.catalog, tensor, part);
    return trc_sample_wall_time(pairing.catalog, &sample);
}

int64_t trc_steps_spanned(trc_curve curve) {
    const trc_step first = curve.parts[0]->step;
    const trc_step last = curve.parts[curve.count - 1]->step;
    const int64_t span =
        1 + (first.mode == last.mode ? last.in_mode - first.in_mode : last.global - first.global);
    return span > (int64_t)curve.count ? span : (int64_t)curve.count; /* a log's steps may repeat */
}

trc_curve trc_find_streak(const trc_job *job, trc_curve curve, double low, double high) {
    const double patience = trc_number(job, "patience");
    for (size_t first = 0, end = 0; first < curve.count; first = end + 1) {
        for (end = first; end < curve.count && (curve.values[end] < low || curve.values[end] > high);)
            end++;
        const trc_curve streak = trc_curve_slice(curve, first, end - first);
        const bool ends_the_run = !trc_is_running(job) && end == curve.count && streak.count > first &&
                                  streak.count >= (trc_has_ended(job) ? 2 : LEAST_STREAK_OF_AN_OPEN_RUN);
        if (streak.count > 0 && ((double)trc_steps_spanned(streak) >= patience || ends_the_run))
            return streak;
    }
    return trc_curve_slice(curve, 0, 0);
}

trc_phrase trc_during(const trc_job *job, trc_curve stretch) {
    const trc_step_part *first = stretch.parts[0];
    const trc_step_part *last = stretch.parts[stretch.count - 1];
    trc_phrase phrase;
    if (first == last)
        snprintf(phrase.text, sizeof phrase.text, "at %.150s", trc_when(job, first).text);
    else
        snprintf(
            phrase.text, sizeof phrase.text, "from %.140s to step %" PRId64, trc_when(job, first).text,
            trc_step_number(last->step, first->step.mode == last->step.mode ? last->step.mode : TRC_GLOBAL));
    return phrase;
}
