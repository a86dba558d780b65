#include "fetch/reductions_task.h"

#include <math.h>

typedef struct {
    trc_record_task record;
    trc_saved_reductions *saved;
    trc_reduction reduction;
    trc_dtype dtype;
    bool required, is_one_number;
} reduction_task;

static trc_status begin(trc_record_task *record, const trc_event *event) {
    reduction_task *task = (reduction_task *)record;
    task->dtype = event->dtype;
    task->is_one_number = event->element_count == 1 && event->dtype != TRC_STRING;
    return TRC_OK;
}

static trc_status content(trc_record_task *record, const uint8_t *bytes, size_t size) {
    (void)size;
    reduction_task *task = (reduction_task *)record;
    if (task->is_one_number)
        task->saved->values[task->reduction] = trc_dtype_read(task->dtype, bytes);
    return TRC_OK;
}

static trc_status end(trc_record_task *record, const trc_error *failure) {
    reduction_task *task = (reduction_task *)record;
    if (failure != NULL && task->required)
        return TRC_FAIL(&record->task.query->error, TRC_DAMAGED, "%s", failure->message);
    task->saved->present[task->reduction] = failure == NULL && task->is_one_number;
    task->saved->damaged |= failure != NULL;
    return TRC_OK;
}

trc_status trc_reductions_take(trc_query *query, const trc_fetched_sample *fetched, bool required,
                               trc_saved_reductions *saved) {
    static const trc_record_consumer consumer = {.begin = begin, .content = content, .end = end};
    const trc_reduction reduction = (trc_reduction)(fetched->record.kind - TRC_ENTRY_REDUCTION);
    if (fetched->lost_in != NULL) {
        saved->damaged = true;
        return required ? trc_fetched_sample_fail_as_lost(query, fetched) : TRC_OK;
    }
    if (fetched->row != NULL) {
        saved->present[reduction] = trc_row_has_element(fetched->rows, fetched->row);
        if (saved->present[reduction])
            saved->values[reduction] = trc_dtype_read((trc_dtype)fetched->row->dtype, fetched->row->element);
        return TRC_OK;
    }
    reduction_task *task = trc_record_task_for(query, sizeof *task, &fetched->record, &consumer);
    if (task == NULL)
        return TRC_NO_MEMORY;
    task->saved = saved;
    task->reduction = reduction;
    task->required = required;
    return TRC_OK;
}

/* Statistics */

static unsigned flags_of(double number) {
    if (isnan(number))
        return TRC_ROW_HAS_NAN;
    if (isinf(number))
        return number > 0 ? TRC_ROW_HAS_POSITIVE_INF : TRC_ROW_HAS_NEGATIVE_INF;
    return 0;
}

static double saved_or(const trc_saved_reductions *saved, trc_reduction reduction, double otherwise) {
    return saved->present[reduction] ? saved->values[reduction] : otherwise;
}

/* The extremes are conclusive. Without both, any non-finite reduction is the best sign that there is. */
static unsigned flags_of_reductions(const trc_saved_reductions *saved, double count) {
    unsigned flags =
        flags_of(saved_or(saved, TRC_REDUCE_MIN, 0)) | flags_of(saved_or(saved, TRC_REDUCE_MAX, 0));
    if (saved->present[TRC_REDUCE_MIN] && saved->present[TRC_REDUCE_MAX])
        return flags;
    for (trc_reduction reduction = 0; flags == 0 && reduction < TRC_REDUCTION_COUNT; reduction++)
        if (trc_reduction_shows_health(reduction, count > 1))
            flags = flags_of(saved_or(saved, reduction, 0));
    return flags;
}

trc_figures trc_reductions_figures(const trc_saved_reductions *saved, double count) {
    const double unknown = (double)NAN;
    const double absolute_sum =
        saved_or(saved, TRC_REDUCE_ABS_SUM, saved_or(saved, TRC_REDUCE_ABS_MEAN, unknown) * count);
    trc_figures figures = trc_figures_unknown();
    figures.of[TRC_STAT_COUNT] = count;
    figures.of[TRC_STAT_MIN] = saved_or(saved, TRC_REDUCE_MIN, unknown);
    figures.of[TRC_STAT_MAX] = saved_or(saved, TRC_REDUCE_MAX, unknown);
    figures.of[TRC_STAT_MEAN] =
        saved_or(saved, TRC_REDUCE_MEAN, saved_or(saved, TRC_REDUCE_SUM, unknown) / count);
    figures.of[TRC_STAT_STD] =
        saved_or(saved, TRC_REDUCE_STD, sqrt(saved_or(saved, TRC_REDUCE_VARIANCE, unknown)));
    figures.of[TRC_STAT_L1] =
        saved_or(saved, TRC_REDUCE_L1, saved_or(saved, TRC_REDUCE_ABS_L1, absolute_sum));
    figures.of[TRC_STAT_L2] = saved_or(saved, TRC_REDUCE_L2, saved_or(saved, TRC_REDUCE_ABS_L2, unknown));
    figures.of[TRC_STAT_FLAGS] = TRC_ROW_FROM_REDUCTIONS | flags_of_reductions(saved, count) |
                                 (saved->damaged ? TRC_ROW_UNREADABLE : 0);
    return figures;
}
