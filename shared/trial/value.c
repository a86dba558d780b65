#include "trial/value.h"

#include "base/endian.h"
#include "trial/record_task.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    trc_query query;
    uint32_t tensor;
    trc_filter filter;
    trc_value_wish wish;
    trc_value value;
} value_query;

static value_query *query_of(const trc_record_task *record) {
    return (value_query *)record->task.query;
}

static bool widens(const value_query *self) {
    return self->wish == TRC_WANT_WIDE_ELEMENTS && trc_dtype_is_narrow_float(self->value.dtype);
}

static trc_status copy_strings(const trc_event *event, trc_bytes *elements) {
    for (size_t i = 0; i < event->element_count; i++) {
        uint8_t size[sizeof(uint32_t)];
        trc_store_u32(size, (uint32_t)event->strings[i].len);
        TRC_TRY(trc_bytes_append(elements, size, sizeof size));
        TRC_TRY(trc_bytes_append(elements, event->strings[i].data, event->strings[i].len));
    }
    return TRC_OK;
}

static trc_status begin(trc_record_task *record, const trc_event *event) {
    value_query *self = query_of(record);
    trc_value *value = &self->value;
    value->dtype = event->dtype;
    value->shape = event->shape;
    if (self->wish == TRC_WANT_TYPE)
        return TRC_OK;
    if (event->dtype == TRC_STRING)
        return copy_strings(event, &value->elements);

    /* Exactly once: growing by steps would need room for the tensor twice over. */
    const uint64_t size = widens(self) ? event->element_count * sizeof(float) : trc_event_content_size(event);
    if (size >= SIZE_MAX || TRC_ARRAY_OPEN(&value->elements, 0, (size_t)size) == NULL)
        return TRC_NO_MEMORY;
    value->elements.count = 0;
    return TRC_OK;
}

static trc_status append_widened(trc_dtype dtype, const uint8_t *bytes, size_t size, trc_bytes *elements) {
    const size_t count = size / trc_dtype_size(dtype);
    void *room = TRC_ARRAY_OPEN(elements, elements->count, count * sizeof(float));
    if (room == NULL)
        return TRC_NO_MEMORY;
    trc_dtype_to_floats(dtype, bytes, count, room);
    return TRC_OK;
}

static trc_status content(trc_record_task *record, const uint8_t *bytes, size_t size) {
    value_query *self = query_of(record);
    return widens(self) ? append_widened(self->value.dtype, bytes, size, &self->value.elements)
                        : trc_bytes_append(&self->value.elements, bytes, size);
}

static trc_status end(trc_record_task *record, const trc_error *failure) {
    value_query *self = query_of(record);
    if (failure != NULL && self->wish != TRC_WANT_TYPE)
        return TRC_FAIL(&self->query.error, TRC_DAMAGED, "%s", failure->message);
    self->value.has_dtype = self->value.has_shape = failure == NULL;
    return TRC_OK;
}

static trc_status explain_no_value(value_query *self, const trc_sample *sample) {
    const trc_trial *trial = self->query.trial;
    return TRC_FAIL(&self->query.error, TRC_NOT_FOUND,
                    "%s: only %s of \"%s\" at global step %" PRId64
                    ", not its value. To keep values, record with save_raw_tensor=True.",
                    trial->location, sample->has_reductions ? "reductions were saved" : "the shape was saved",
                    trial->catalog.tensor_names.texts.items[self->tensor], sample->part->step.global);
}

static trc_status start(trc_query *query) {
    static const trc_record_consumer for_type = {.begin = begin, .end = end};
    static const trc_record_consumer for_elements = {.begin = begin, .content = content, .end = end};
    value_query *self = (value_query *)query;
    trc_sample sample = {0};
    TRC_TRY(trc_lookup_sample(query->trial, self->tensor, self->filter, &sample, &query->error));

    if (sample.value != NULL && self->wish != TRC_WANT_REDUCTIONS) {
        const trc_record_consumer *consumer = self->wish == TRC_WANT_TYPE ? &for_type : &for_elements;
        const void *task =
            trc_record_task_for_entry(query, sizeof(trc_record_task), self->tensor, sample.value, consumer);
        return task != NULL ? TRC_OK : TRC_NO_MEMORY;
    }
    self->value.has_shape = sample.shape != NULL;
    if (sample.shape != NULL)
        trc_catalog_read_shape(&query->trial->catalog, sample.shape, &self->value.shape);
    if (self->wish == TRC_WANT_REDUCTIONS)
        return trc_reductions_read(query, self->tensor, &sample, true, &self->value.reductions);
    return self->wish == TRC_WANT_TYPE ? TRC_OK : explain_no_value(self, &sample);
}

static void release(trc_query *query) {
    free(((value_query *)query)->value.elements.items);
}

trc_query *trc_value_query_new(trc_trial *trial, uint32_t tensor, trc_filter filter, trc_value_wish wish) {
    value_query *self = trc_query_new(trial, sizeof *self, start);
    if (self == NULL)
        return NULL;
    self->query.release = release;
    self->tensor = tensor;
    self->filter = filter;
    self->wish = wish;
    return &self->query;
}

const trc_value *trc_value_query_answer(const trc_query *query) {
    return &((const value_query *)query)->value;
}
