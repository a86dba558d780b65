#include "fetch/message_task.h"

void *trc_message_task_new(trc_query *query, size_t size, const trc_message_place *place,
                           trc_task_receiver *receive) {
    const trc_request request = {TRC_REQUEST_READ, query->trial->catalog.file_paths.texts.items[place->file],
                                 place->offset, place->size};
    trc_message_task *task = trc_task_new(query, size, request, receive);
    if (task != NULL)
        task->place = *place;
    return task;
}

bool trc_message_task_open(trc_task *task, const trc_reply *reply, trc_summary_value *value,
                           trc_error *failure) {
    const trc_message_place *place = &((trc_message_task *)task)->place;
    trc_trial *trial = task->query->trial;
    if (reply->outcome == TRC_REPLY_OK && reply->size == place->size &&
        trc_crc32c_extend(&trial->crc, 0, reply->bytes, reply->size) == place->crc) {
        *value =
            (trc_summary_value){{reply->bytes + place->message_start, place->message_size}, place->is_tensor};
        return true;
    }
    trc_error cause = {"the file has changed since it was read"};
    const char *remedy =
        reply->outcome == TRC_REPLY_OK ? "Refresh the run." : trc_reply_explain(reply, &cause);
    trc_error_set(failure, "%s/%s: %s. %s", trial->location, task->request.path, cause.message, remedy);
    if (reply->outcome != TRC_REPLY_REFUSED)
        trial->is_stale = task->query->wants_reload = true;
    return false;
}

static trc_status hand_over(trc_record_task *record, const trc_tensor_proto *tensor) {
    TRC_TRY(record->consumer->begin(record, &tensor->event));
    if (record->consumer->content != NULL && tensor->content.size > 0)
        TRC_TRY(record->consumer->content(record, tensor->content.bytes, tensor->content.size));
    return record->consumer->end(record, NULL);
}

static trc_status receive_tensor(trc_task *task, const trc_reply *reply) {
    trc_record_task *record = (trc_record_task *)task;
    trc_summary_value value;
    trc_error failure;
    if (!trc_message_task_open(task, reply, &value, &failure))
        return record->consumer->end(record, &failure);
    trc_tensor_proto tensor = {0};
    trc_status status = trc_tensor_proto_decode(value.message, &tensor, &task->query->error);
    if (status == TRC_OK)
        status = hand_over(record, &tensor);
    trc_tensor_proto_release(&tensor);
    return status;
}

trc_status trc_message_tensor_read(trc_query *query, const trc_message_place *place,
                                   const trc_record_consumer *consumer) {
    trc_message_task *task = trc_message_task_new(query, sizeof *task, place, receive_tensor);
    if (task == NULL)
        return TRC_NO_MEMORY;
    task->record.consumer = consumer;
    return TRC_OK;
}
