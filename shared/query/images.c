#include "query/images.h"

#include "fetch/message_task.h"

#include <stdlib.h>

typedef struct {
    trc_query query;
    uint32_t tensor;
    trc_filter filter;
    trc_tensor_proto scratch;
    trc_image_set found;
} images_query;

static trc_status receive(trc_task *task, const trc_reply *reply) {
    images_query *self = (images_query *)task->query;
    trc_image_set *found = &self->found;
    trc_summary_value value;
    if (!trc_message_task_open(task, reply, &value, &self->query.error))
        return TRC_DAMAGED;
    TRC_TRY(trc_summary_images(value, &self->scratch, &found->images, &self->query.error));
    for (size_t i = 0; i < found->images.count; i++) {
        trc_span *encoded = &found->images.items[i].encoded;
        TRC_TRY(trc_bytes_append(&found->encoded, encoded->bytes, encoded->size));
        encoded->bytes = NULL;
    }
    return TRC_OK;
}

static trc_status start(trc_query *query) {
    const images_query *self = (images_query *)query;
    trc_sample sample = {0};
    TRC_TRY(trc_lookup_sample(query->trial, self->tensor, self->filter, &sample, &query->error));
    if (sample.ref.track == NULL || sample.ref.track->form != TRC_POINT_IMAGES)
        return TRC_FAIL(&query->error, TRC_NOT_FOUND,
                        "%s: \"%s\" is not an image of a TensorBoard log. Ask for its value or its series.",
                        query->trial->location, query->trial->catalog.tensor_names.texts.items[self->tensor]);
    return trc_message_task_new(query, sizeof(trc_message_task), &sample.ref.detail->place, receive) != NULL
               ? TRC_OK
               : TRC_NO_MEMORY;
}

static void release(trc_query *query) {
    images_query *self = (images_query *)query;
    trc_tensor_proto_release(&self->scratch);
    free(self->found.images.items);
    free(self->found.encoded.items);
}

trc_query *trc_images_query_new(trc_trial *trial, uint32_t tensor, trc_filter filter) {
    images_query *self = trc_query_new(trial, sizeof *self, start);
    if (self == NULL)
        return NULL;
    self->query.release = release;
    self->tensor = tensor;
    self->filter = filter;
    return &self->query;
}

const trc_image_set *trc_images_query_answer(const trc_query *query) {
    return &((const images_query *)query)->found;
}
