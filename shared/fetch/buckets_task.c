#include "fetch/buckets_task.h"

#include "fetch/message_task.h"

#include <math.h>
#include <stdlib.h>

/* A run of many steps is merged whenever it has gathered this many. */
enum { MOST_UNMERGED = 1 << 14 };

typedef struct {
    trc_message_task message;
    trc_intervals *buckets;
    double *flags;
    trc_point_form form;
} buckets_task;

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
    const buckets_task *self = (buckets_task *)task;
    trc_error *error = &task->query->error;
    trc_summary_value value;
    if (!trc_message_task_open(task, reply, &value, error)) {
        *self->flags = (unsigned)*self->flags | TRC_ROW_UNREADABLE;
        return TRC_OK;
    }
    trc_intervals *buckets = self->buckets;
    if (buckets->count > MOST_UNMERGED)
        TRC_TRY(trc_buckets_merge(buckets));
    trc_tensor_proto tensor = {0};
    const trc_status status = self->form == TRC_POINT_HISTOGRAM
                                  ? trc_summary_histogram(value, &tensor, &(trc_figures){0}, buckets, error)
                                  : bin_elements(value, &tensor, buckets, error);
    trc_tensor_proto_release(&tensor);
    return status;
}

trc_status trc_point_read_buckets(trc_query *query, trc_point_ref ref, trc_intervals *buckets,
                                  double *flags) {
    if (ref.detail == NULL) {
        const double number = ref.point->number;
        return isfinite(number) ? TRC_ARRAY_ADD(buckets, (trc_interval){number, number, 1}) : TRC_OK;
    }
    if (ref.detail->dtype == TRC_STRING || ref.detail->place.size == 0)
        return TRC_OK;
    buckets_task *task = trc_message_task_new(query, sizeof *task, &ref.detail->place, receive);
    if (task == NULL)
        return TRC_NO_MEMORY;
    task->buckets = buckets;
    task->flags = flags;
    task->form = ref.track->form;
    return TRC_OK;
}
