#include "trial/reductions_task.h"

#include "trial/record_task.h"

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

trc_status trc_reductions_read(trc_query *query, uint32_t tensor, const trc_sample *sample, bool required,
                               trc_saved_reductions *saved) {
    static const trc_record_consumer consumer = {.begin = begin, .content = content, .end = end};
    for (trc_reduction reduction = 0; reduction < TRC_REDUCTION_COUNT; reduction++) {
        if (sample->reductions[reduction] == NULL)
            continue;
        reduction_task *task =
            trc_record_task_for_entry(query, sizeof *task, tensor, sample->reductions[reduction], &consumer);
        if (task == NULL)
            return TRC_NO_MEMORY;
        task->saved = saved;
        task->reduction = reduction;
        task->required = required;
    }
    return TRC_OK;
}
