/* Of a large record, a slice reads the chunks that it touches, and holds each to its checksum. */
#include "query/slice.h"

#include <stdlib.h>
#include <string.h>

/* Runs share a read unless they lie further apart than this, or it would be longer than that. */
enum { MOST_GAP = 16 << 10, MOST_READ = 4 << 20 };

typedef struct {
    trc_value_query base;
    trc_range ranges[TRC_MAX_RANK];
    size_t range_count;
    trc_record_place record;
    bool widens, is_laid_out;
    trc_slab slab;
    uint64_t streamed;  /* elements */
    trc_ids chunk_crcs; /* none if the record has no checksum */
    uint64_t content_size, chunk_size;
} slice_query;

typedef struct {
    trc_task task;
    uint64_t start; /* in the content */
} range_task;

static trc_status lay_out(slice_query *self, trc_dtype dtype, const trc_shape *whole) {
    trc_value *value = &self->base.value;
    if (self->range_count > whole->rank)
        return TRC_FAIL(&self->base.query.error, TRC_BAD_ARGUMENT,
                        "The slice has %zu ranges, and the tensor only %zu axes.", self->range_count,
                        whole->rank);
    trc_slab_init(&self->slab, whole, self->ranges, self->range_count);
    self->is_laid_out = true;
    value->dtype = dtype;
    value->shape = self->slab.shape;
    value->elements.count = 0;
    const uint64_t size = self->slab.run_count * self->slab.run_length * trc_dtype_size(dtype);
    return size < SIZE_MAX && TRC_ARRAY_OPEN(&value->elements, 0, (size_t)size) != NULL ? TRC_OK
                                                                                        : TRC_NO_MEMORY;
}

static trc_status begin(trc_record_task *record, const trc_event *event) {
    slice_query *self = (slice_query *)record->task.query;
    TRC_TRY(lay_out(self, event->dtype, &event->shape));
    self->content_size = trc_event_content_size(event);
    for (uint64_t run = 0; event->dtype == TRC_STRING && run < self->slab.run_count; run++)
        TRC_TRY(trc_value_add_strings(&self->base.value,
                                      event->strings + trc_slab_run_start(&self->slab, run),
                                      (size_t)self->slab.run_length));
    return TRC_OK;
}

/* Gives how many elements those were. */
static size_t pick(slice_query *self, uint64_t first, const uint8_t *bytes, size_t size) {
    const size_t element_size = trc_dtype_size(self->base.value.dtype);
    trc_slab_pick(&self->slab, element_size, first, bytes, size / element_size,
                  self->base.value.elements.items);
    return size / element_size;
}

static trc_status take_content(trc_record_task *record, const uint8_t *bytes, size_t size) {
    slice_query *self = (slice_query *)record->task.query;
    self->streamed += pick(self, self->streamed, bytes, size);
    return TRC_OK;
}

static const trc_record_consumer whole_record = {
    .begin = begin, .content = take_content, .end = trc_value_end_record};

static bool is_sound(const slice_query *self, uint64_t start, trc_span bytes) {
    for (size_t at = 0, size = 0; self->chunk_crcs.count > 0 && at < bytes.size; at += size) {
        const uint32_t *crcs = self->chunk_crcs.items + (start + at) / self->chunk_size;
        size = bytes.size - at < self->chunk_size ? bytes.size - at : (size_t)self->chunk_size;
        if (trc_crc32c_extend(&self->base.query.trial->crc, crcs[0], bytes.bytes + at, size) != crcs[1])
            return false;
    }
    return true;
}

static trc_status receive_range(trc_task *task, const trc_reply *reply) {
    if (reply->outcome != TRC_REPLY_OK || reply->size != task->request.size) {
        trc_error cause = {"the file is cut short"};
        const char *remedy =
            reply->outcome == TRC_REPLY_OK ? TRC_REMEDY_COPY_AGAIN : trc_reply_explain(reply, &cause);
        return TRC_FAIL(&task->query->error, TRC_DAMAGED, "%s/%s: %s. %s", task->query->trial->location,
                        task->request.path, cause.message, remedy);
    }
    slice_query *self = (slice_query *)task->query;
    const uint64_t start = ((range_task *)task)->start;
    if (!is_sound(self, start, trc_reply_span(reply)))
        return trc_record_fail_checksum(task->query, &self->record, task->request.path);
    pick(self, start / trc_dtype_size(self->base.value.dtype), reply->bytes, reply->size);
    return TRC_OK;
}

/* From and to a place in the content. */
static trc_status request_range(const trc_record_task *record, uint64_t start, uint64_t end) {
    slice_query *self = (slice_query *)record->task.query;
    const uint64_t most = self->chunk_size > MOST_READ ? self->chunk_size : MOST_READ;
    for (; start < end; start += most) {
        const trc_request request = {TRC_REQUEST_READ, record->task.request.path,
                                     trc_record_task_content_offset(record) + start,
                                     end - start < most ? end - start : most};
        range_task *task = trc_task_new(&self->base.query, sizeof *task, request, receive_range);
        if (task == NULL)
            return TRC_NO_MEMORY;
        task->start = start;
    }
    return TRC_OK;
}

static trc_status request_ranges(trc_record_task *record, const trc_error *failure) {
    slice_query *self = (slice_query *)record->task.query;
    const trc_slab *slab = &self->slab;
    TRC_TRY(trc_value_end_record(record, failure));
    if (failure != NULL || self->base.value.dtype == TRC_STRING)
        return TRC_OK;
    if (trc_record_task_content_offset(record) == 0 || self->content_size <= TRC_MOST_UNCHUNKED)
        return trc_value_read_record(&self->base, &self->record, &whole_record);
    const size_t element_size = trc_dtype_size(self->base.value.dtype);
    if (record->has_checksum)
        TRC_TRY(trc_ids_append(&self->chunk_crcs, record->chunk_crcs.items, record->chunk_crcs.count));
    const uint64_t unit = self->chunk_size =
        record->has_checksum ? trc_chunk_size(self->content_size) : element_size;
    uint64_t start = 0;
    uint64_t end = 0;
    for (uint64_t run = 0; run < slab->run_count; run++) {
        const uint64_t run_start = trc_slab_run_start(slab, run) * element_size;
        const uint64_t chunk_start = run_start - run_start % unit;
        if (run == 0 || chunk_start > end + MOST_GAP) {
            TRC_TRY(request_range(record, start, end));
            start = chunk_start;
        }
        end = (run_start + slab->run_length * element_size + unit - 1) / unit * unit;
        end = end < self->content_size ? end : self->content_size;
    }
    return request_range(record, start, end);
}

static trc_status read_record(trc_value_query *base, const trc_record_place *record) {
    static const trc_record_consumer head_only = {.begin = begin, .end = request_ranges};
    slice_query *self = (slice_query *)base;
    self->record = *record;
    self->record.chunk_crcs = NULL;
    self->record.chunk_crc_count = 0;
    return trc_value_read_record(base, record,
                                 record->place.size <= TRC_MOST_UNCHUNKED ? &whole_record : &head_only);
}

static void release(trc_query *query) {
    slice_query *self = (slice_query *)query;
    free(self->base.value.elements.items);
    free(self->chunk_crcs.items);
}

static trc_status finish(trc_query *query) {
    slice_query *self = (slice_query *)query;
    trc_value *value = &self->base.value;
    if (!self->is_laid_out) { /* its one element came from the digest, and stays where it is */
        const trc_shape whole = value->shape;
        TRC_TRY(lay_out(self, value->dtype, &whole));
    }
    if (!self->widens || !trc_dtype_is_narrow_float(value->dtype))
        return TRC_OK;
    const trc_bytes narrow = value->elements;
    value->elements = (trc_bytes){0};
    const trc_status status = trc_value_add_widened(value, narrow.items, narrow.count);
    free(narrow.items);
    return status;
}

trc_query *trc_slice_query_new(trc_trial *trial, uint32_t tensor, trc_filter filter, trc_value_want want,
                               const trc_range *ranges, size_t range_count) {
    slice_query *self = trc_value_query_derive(trial, sizeof *self, tensor, filter, read_record, finish);
    if (self == NULL)
        return NULL;
    self->base.query.release = release;
    memcpy(self->ranges, ranges, range_count * sizeof *ranges);
    self->range_count = range_count;
    self->widens = want == TRC_WANT_WIDE_ELEMENTS;
    return &self->base.query;
}
