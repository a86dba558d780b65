#include "query/non_finite_search.h"

#include "tensor/statistic.h"

#include <math.h>

typedef struct {
    trc_value_query base;
    unsigned kinds;
    bool has_record, is_found;
    uint64_t passed; /* elements */
} search_query;

static unsigned kind_of(double number) {
    if (isfinite(number))
        return 0;
    if (isnan(number))
        return TRC_ROW_HAS_NAN;
    return number > 0 ? TRC_ROW_HAS_POSITIVE_INF : TRC_ROW_HAS_NEGATIVE_INF;
}

static void search(search_query *self, const uint8_t *bytes, size_t size) {
    const trc_dtype dtype = self->base.value.dtype;
    const size_t element_size = trc_dtype_size(dtype);
    for (size_t at = 0; at < size && !self->is_found; at += element_size) {
        self->is_found = (kind_of(trc_dtype_read(dtype, bytes + at)) & self->kinds) != 0;
        self->passed += !self->is_found;
    }
}

static trc_status begin(trc_record_task *record, const trc_event *event) {
    search_query *self = (search_query *)record->task.query;
    self->has_record = true;
    self->base.value.dtype = event->dtype;
    self->base.value.shape = event->shape;
    return TRC_OK;
}

static trc_status take_content(trc_record_task *record, const uint8_t *bytes, size_t size) {
    search_query *self = (search_query *)record->task.query;
    search(self, bytes, size);
    record->has_had_enough = self->is_found;
    return TRC_OK;
}

static trc_status read_record(trc_value_query *base, const trc_record_place *record) {
    static const trc_record_consumer consumer = {
        .begin = begin, .content = take_content, .end = trc_value_end_record};
    return trc_value_read_record(base, record, &consumer);
}

static trc_status finish(trc_query *query) {
    search_query *self = (search_query *)query;
    if (!self->has_record) /* its one element came from the digest */
        search(self, self->base.value.elements.items, self->base.value.elements.count);
    return TRC_OK;
}

trc_query *trc_non_finite_search_new(trc_trial *trial, uint32_t tensor, trc_filter filter, unsigned kinds) {
    search_query *self = trc_value_query_derive(trial, sizeof *self, tensor, filter, read_record, finish);
    if (self == NULL)
        return NULL;
    self->kinds = kinds;
    return &self->base.query;
}

bool trc_non_finite_search_answer(const trc_query *query, trc_shape *index) {
    const search_query *self = (const search_query *)query;
    const trc_shape *shape = &self->base.value.shape;
    index->rank = shape->rank;
    uint64_t rest = self->passed;
    for (size_t axis = shape->rank; self->is_found && axis-- > 0; rest /= (uint64_t)shape->sizes[axis])
        index->sizes[axis] = (int64_t)(rest % (uint64_t)shape->sizes[axis]);
    return self->is_found;
}
