/* Reads again the message behind a point. */
#ifndef TRC_MESSAGE_TASK_H
#define TRC_MESSAGE_TASK_H

#include "fetch/record_task.h"
#include "format/tensorflow/summary_value.h"

/* The first member of a task that does so. */
typedef struct {
    trc_record_task record;
    trc_message_place place;
} trc_message_task;

/* Both give `size` zeroed bytes that the query owns, or NULL when out of memory. */

/* `receive` hands its reply to trc_message_task_open. */
void *trc_message_task_new(trc_query *query, size_t size, const trc_message_place *place,
                           trc_task_receiver *receive);

/* Gives a tensor to a consumer, in one piece, as if it were a trial's record. */
trc_status trc_message_tensor_read(trc_query *query, const trc_message_place *place,
                                   const trc_record_consumer *consumer);

/* False if the file has changed or cannot be read. `failure` then says so, and the query wants a reload. */
bool trc_message_task_open(trc_task *task, const trc_reply *reply, trc_summary_value *value,
                           trc_error *failure);

#endif
