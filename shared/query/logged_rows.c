#include "query/logged_rows.h"

#include "fetch/message_task.h"
#include "tensor/buckets.h"

#include <math.h>
#include <stdlib.h>

/* A run of many steps is merged whenever it has gathered this many. */
enum { MOST_UNMERGED = 1 << 14 };

typedef struct {
    trc_message_task message;
    size_t row;
    trc_point_form form;
} row_task;

static trc_intervals *buckets_of(const trc_series *series, size_t row) {
    return &series->buckets[trc_series_histogram_of(series, row)];
}

static trc_status bin_elements(trc_summary_value value, trc_tensor_proto *tensor, trc_intervals *buckets,
                               trc_error *error) {
    TRC_TRY(trc_tensor_proto_decode(value.message, tensor, error));
    trc_histogram histogram = {0};
    trc_status status =
        trc_stats_add(trc_kernel_best(), &(trc_stats_state){0}, &histogram, tensor->event.dtype,
                      tensor->content.bytes, (size_t)tensor->event.element_count);
    if (status == TRC_OK)
        status = trc_histogram_intervals(&histogram, buckets);
    free(histogram.bins.items);
    return status;
}

static trc_status receive(trc_task *task, const trc_reply *reply) {
    const row_task *self = (row_task *)task;
    const trc_series *series = task->context;
    trc_error *error = &task->query->error;
    trc_summary_value value;
    if (!trc_message_task_open(task, reply, &value, error)) {
        trc_series_flag_unreadable(series, self->row);
        return TRC_OK;
    }
    trc_intervals *buckets = buckets_of(series, self->row);
    if (buckets->count > MOST_UNMERGED)
        TRC_TRY(trc_buckets_merge(buckets));
    trc_tensor_proto tensor = {0};
    const trc_status status = self->form == TRC_POINT_HISTOGRAM
                                  ? trc_summary_histogram(value, &tensor, &(trc_figures){0}, buckets, error)
                                  : bin_elements(value, &tensor, buckets, error);
    trc_tensor_proto_release(&tensor);
    return status;
}

trc_status trc_logged_row_add_buckets(trc_series_reader *reader, size_t row, trc_point_ref ref) {
    trc_series *series = &reader->series;
    if (ref.detail == NULL) {
        const double number = ref.point->number;
        return isfinite(number) ? TRC_ARRAY_ADD(buckets_of(series, row), (trc_interval){number, number, 1})
                                : TRC_OK;
    }
    if (ref.detail->dtype == TRC_STRING || ref.detail->place.size == 0)
        return TRC_OK;
    row_task *task = trc_message_task_new(reader->samples.query, sizeof *task, &ref.detail->place, receive);
    if (task == NULL)
        return TRC_NO_MEMORY;
    task->message.record.task.context = series;
    task->row = row;
    task->form = ref.track->form;
    return TRC_OK;
}
