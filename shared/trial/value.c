#include "trial/value.h"

#include "base/endian.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    trc_query query;
    trc_fact_reader facts;
    uint32_t part;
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
    value->elements.count = 0;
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

static trc_status append_elements(value_query *self, const uint8_t *bytes, size_t size) {
    return widens(self) ? append_widened(self->value.dtype, bytes, size, &self->value.elements)
                        : trc_bytes_append(&self->value.elements, bytes, size);
}

static trc_status content(trc_record_task *record, const uint8_t *bytes, size_t size) {
    return append_elements(query_of(record), bytes, size);
}

static trc_status end(trc_record_task *record, const trc_error *failure) {
    value_query *self = query_of(record);
    if (record->file_is_missing && self->value.has_dtype)
        return TRC_OK; /* the digest had it */
    if (failure != NULL && self->wish != TRC_WANT_TYPE)
        return TRC_FAIL(&self->query.error, TRC_DAMAGED, "%s", failure->message);
    self->value.has_dtype = self->value.has_shape = failure == NULL;
    return TRC_OK;
}

static trc_status explain_no_value(value_query *self, const char *what_was_saved, const char *remedy) {
    const trc_trial *trial = self->query.trial;
    return TRC_FAIL(&self->query.error, TRC_NOT_FOUND,
                    "%s: only %s of \"%s\" at global step %" PRId64 ", not its value. %s", trial->location,
                    what_was_saved, trial->catalog.tensor_names.texts.items[self->facts.tensor],
                    trial->catalog.parts.items[self->part].step.global, remedy);
}

static trc_status explain_only_statistics(value_query *self) {
    const trc_catalog *catalog = &self->query.trial->catalog;
    const trc_part *part = &catalog->parts.items[self->part];
    const trc_filter filter = {self->filter.mode, TRC_ANY_STEP, part->worker};
    const trc_part *nearest = NULL;
    trc_sample sample;
    for (size_t cursor = 0; trc_lookup_next_sample(catalog, self->facts.tensor, filter, &cursor, &sample);)
        if (sample.has_stored_value &&
            (nearest == NULL || llabs(sample.part->step.global - part->step.global) <
                                    llabs(nearest->step.global - part->step.global)))
            nearest = sample.part;
    trc_error remedy = {"Its series and histograms can be read."};
    if (nearest != NULL)
        trc_error_set(&remedy, "The nearest %s step that has its value is %" PRId64 ".",
                      filter.mode == TRC_GLOBAL ? "global" : trc_mode_name(filter.mode),
                      trc_step_number(nearest->step, filter.mode));
    return explain_no_value(self, "statistics were saved", remedy.message);
}

/* The digest has the type of any tensor, and the value of one with a single element. */
static trc_status take_row(value_query *self, const trc_fact *fact) {
    trc_value *value = &self->value;
    value->has_dtype = value->has_shape = true;
    value->dtype = (trc_dtype)fact->row->dtype;
    trc_row_shape(fact->rows, fact->row, &value->shape);
    if (self->wish == TRC_WANT_TYPE)
        return TRC_OK;
    if (!trc_row_has_element(fact->rows, fact->row))
        return explain_only_statistics(self);
    return append_elements(self, fact->row->element, trc_dtype_size(value->dtype));
}

static trc_status visit(trc_fact_reader *reader, const trc_fact *fact) {
    static const trc_record_consumer for_type = {.begin = begin, .end = end};
    static const trc_record_consumer for_elements = {.begin = begin, .content = content, .end = end};
    value_query *self = (value_query *)reader->query;
    const bool wants_type = self->wish == TRC_WANT_TYPE;
    if (fact->record.kind >= TRC_ENTRY_REDUCTION)
        return trc_reductions_take(reader->query, fact, true, &self->value.reductions);
    if (fact->lost_in != NULL)
        return wants_type || fact->record.kind == TRC_ENTRY_SHAPE
                   ? TRC_OK
                   : trc_fact_fail_as_lost(reader->query, fact);
    if (fact->record.kind == TRC_ENTRY_SHAPE) {
        self->value.has_shape = true;
        trc_fact_shape(&reader->query->trial->catalog, fact, &self->value.shape);
        return TRC_OK;
    }
    if (fact->row != NULL && (wants_type || fact->record.place.size == 0))
        return take_row(self, fact);
    if (fact->row != NULL && trc_row_has_element(fact->rows, fact->row))
        TRC_TRY(take_row(self, fact)); /* in case the event files have been deleted */
    const void *task = trc_record_task_for(reader->query, sizeof(trc_record_task), &fact->record,
                                           wants_type ? &for_type : &for_elements);
    return task != NULL ? TRC_OK : TRC_NO_MEMORY;
}

static trc_status start(trc_query *query) {
    value_query *self = (value_query *)query;
    trc_sample sample = {0};
    TRC_TRY(trc_lookup_sample(query->trial, self->facts.tensor, self->filter, &sample, &query->error));
    self->part = (uint32_t)(sample.part - query->trial->catalog.parts.items);
    self->facts.parts = (trc_ids){.items = &self->part, .count = 1};

    if (self->wish == TRC_WANT_REDUCTIONS)
        self->facts.kinds = TRC_HAS_SHAPE | TRC_HAS_REDUCTIONS;
    else if (sample.kinds & TRC_HAS_VALUE)
        self->facts.kinds = TRC_HAS_VALUE;
    else if (self->wish == TRC_WANT_TYPE)
        self->facts.kinds = TRC_HAS_SHAPE;
    else
        return explain_no_value(
            self, sample.kinds & TRC_HAS_REDUCTIONS ? "reductions were saved" : "the shape was saved",
            "To keep values, record with save_raw_tensor=True.");
    return trc_facts_read(&self->facts);
}

static void release(trc_query *query) {
    free(((value_query *)query)->value.elements.items);
}

trc_query *trc_value_query_new(trc_trial *trial, uint32_t tensor, trc_filter filter, trc_value_wish wish) {
    value_query *self = trc_query_new(trial, sizeof *self, start);
    if (self == NULL)
        return NULL;
    self->query.release = release;
    self->facts = (trc_fact_reader){.query = &self->query, .tensor = tensor, .visit = visit};
    self->filter = filter;
    self->wish = wish;
    return &self->query;
}

const trc_value *trc_value_query_answer(const trc_query *query) {
    return &((const value_query *)query)->value;
}
