#include "query/value.h"

#include "base/endian.h"
#include "fetch/message_task.h"

#include <inttypes.h>
#include <stdlib.h>

static trc_value_query *query_of(const trc_record_task *record) {
    return (trc_value_query *)record->task.query;
}

static bool widens(const trc_value_query *self) {
    return self->want == TRC_WANT_WIDE_ELEMENTS && trc_dtype_is_narrow_float(self->value.dtype);
}

trc_status trc_value_add_strings(trc_value *value, const trc_string *strings, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint8_t size[sizeof(uint32_t)];
        trc_store_u32(size, (uint32_t)strings[i].len);
        TRC_TRY(trc_bytes_append(&value->elements, size, sizeof size));
        TRC_TRY(trc_bytes_append(&value->elements, strings[i].data, strings[i].len));
    }
    return TRC_OK;
}

static trc_status begin(trc_record_task *record, const trc_event *event) {
    trc_value_query *self = query_of(record);
    trc_value *value = &self->value;
    value->dtype = event->dtype;
    value->shape = event->shape;
    value->elements.count = 0;
    if (self->want == TRC_WANT_TYPE)
        return TRC_OK;
    if (event->dtype == TRC_STRING)
        return trc_value_add_strings(value, event->strings, (size_t)event->element_count);

    /* Exactly once: growing by steps would need room for the tensor twice over. */
    const uint64_t size = widens(self) ? event->element_count * sizeof(float) : trc_event_content_size(event);
    if (size >= SIZE_MAX || TRC_ARRAY_OPEN(&value->elements, 0, (size_t)size) == NULL)
        return TRC_NO_MEMORY;
    value->elements.count = 0;
    return TRC_OK;
}

trc_status trc_value_add_widened(trc_value *value, const uint8_t *bytes, size_t size) {
    const size_t count = size / trc_dtype_size(value->dtype);
    void *room = TRC_ARRAY_OPEN(&value->elements, value->elements.count, count * sizeof(float));
    if (room == NULL)
        return TRC_NO_MEMORY;
    trc_dtype_to_floats(value->dtype, bytes, count, room);
    return TRC_OK;
}

static trc_status append_elements(trc_value_query *self, const uint8_t *bytes, size_t size) {
    return widens(self) ? trc_value_add_widened(&self->value, bytes, size)
                        : trc_bytes_append(&self->value.elements, bytes, size);
}

static trc_status content(trc_record_task *record, const uint8_t *bytes, size_t size) {
    return append_elements(query_of(record), bytes, size);
}

trc_status trc_value_end_record(trc_record_task *record, const trc_error *failure) {
    trc_value_query *self = query_of(record);
    if (record->file_is_missing && self->value.has_dtype)
        return TRC_OK; /* the digest had it */
    if (failure != NULL && self->want != TRC_WANT_TYPE)
        return TRC_FAIL(&self->query.error, TRC_DAMAGED, "%s", failure->message);
    self->value.has_dtype = self->value.has_shape = failure == NULL;
    return TRC_OK;
}

static const char *counted_in(trc_mode mode) {
    return mode == TRC_GLOBAL ? "global" : trc_mode_name(mode);
}

static trc_status explain_no_value(trc_value_query *self, const char *what_was_saved, const char *remedy) {
    const trc_trial *trial = self->query.trial;
    const trc_mode mode = self->filter.mode;
    if (trc_trial_lacks_values(trial))
        remedy = "Values were left out when the run was packed. \"trialscope pack --with-data\" keeps them.";
    return TRC_FAIL(
        &self->query.error, TRC_NOT_FOUND, "%s: only %s of \"%s\" at %s step %" PRId64 ", not its value. %s",
        trial->location, what_was_saved, trial->catalog.tensor_names.texts.items[self->samples.tensor],
        counted_in(mode), trc_step_number(trial->catalog.parts.items[self->part].step, mode), remedy);
}

static trc_status explain_only_statistics(trc_value_query *self) {
    const trc_catalog *catalog = &self->query.trial->catalog;
    const trc_step_part *part = &catalog->parts.items[self->part];
    const trc_filter filter = {self->filter.mode, TRC_ANY_STEP, part->worker, 0};
    const trc_step_part *nearest = NULL;
    trc_sample sample;
    for (size_t cursor = 0; trc_lookup_next_sample(catalog, self->samples.tensor, filter, &cursor, &sample);)
        if (sample.has_stored_value &&
            (nearest == NULL || llabs(sample.part->step.global - part->step.global) <
                                    llabs(nearest->step.global - part->step.global)))
            nearest = sample.part;
    trc_error remedy = {"Its series and histograms can be read."};
    if (self->query.trial->traits->how_to_keep_values != NULL)
        trc_error_set(&remedy, "%s", self->query.trial->traits->how_to_keep_values);
    if (nearest != NULL)
        trc_error_set(&remedy, "The nearest %s step that has its value is %" PRId64 ".",
                      counted_in(filter.mode), trc_step_number(nearest->step, filter.mode));
    return explain_no_value(self, "statistics were saved", remedy.message);
}

/* The digest has the type of any tensor, and the value of one with a single element. */
static trc_status take_row(trc_value_query *self, const trc_fetched_sample *fetched) {
    trc_value *value = &self->value;
    value->has_dtype = value->has_shape = true;
    value->dtype = (trc_dtype)fetched->row->dtype;
    trc_row_shape(fetched->rows, fetched->row, &value->shape);
    if (self->want == TRC_WANT_TYPE)
        return TRC_OK;
    if (!trc_row_has_element(fetched->rows, fetched->row))
        return explain_only_statistics(self);
    return append_elements(self, fetched->row->element, trc_dtype_size(value->dtype));
}

trc_status trc_value_read_record(trc_value_query *self, const trc_record_place *record,
                                 const trc_record_consumer *consumer) {
    if (record->message != NULL)
        return trc_message_tensor_read(&self->query, record->message, consumer);
    return trc_record_task_for(&self->query, sizeof(trc_record_task), record, consumer) != NULL
               ? TRC_OK
               : TRC_NO_MEMORY;
}

static trc_status read_plainly(trc_value_query *self, const trc_record_place *record) {
    static const trc_record_consumer for_type = {.begin = begin, .end = trc_value_end_record};
    static const trc_record_consumer for_elements = {
        .begin = begin, .content = content, .end = trc_value_end_record};
    return trc_value_read_record(self, record, self->want == TRC_WANT_TYPE ? &for_type : &for_elements);
}

static trc_status take_point(trc_value_query *self, const trc_fetched_sample *fetched) {
    const trc_point_ref ref = fetched->ref;
    trc_value *value = &self->value;
    value->dtype = ref.detail != NULL ? ref.detail->dtype : ref.track->dtype;
    if (ref.detail == NULL) {
        const float narrow = value->dtype == TRC_FLOAT32 ? (float)ref.point->number : 0;
        const void *element = value->dtype == TRC_FLOAT32 ? (const void *)&narrow : &ref.point->number;
        value->has_dtype = value->has_shape = true;
        return self->want == TRC_WANT_TYPE ? TRC_OK
                                           : append_elements(self, element, trc_dtype_size(value->dtype));
    }
    if (ref.track->form == TRC_POINT_TENSOR && trc_point_has_value(ref)) {
        trc_record_place record = fetched->record;
        record.message = &ref.detail->place;
        return self->read_record(self, &record);
    }
    value->has_dtype = ref.track->form == TRC_POINT_TENSOR && value->dtype != 0;
    if (self->want == TRC_WANT_TYPE)
        return TRC_OK;
    if (ref.track->form == TRC_POINT_IMAGES)
        return explain_no_value(self, "encoded images were saved", "Ask for its images.");
    return explain_only_statistics(self);
}

static trc_status visit(trc_sample_reader *reader, const trc_fetched_sample *fetched) {
    trc_value_query *self = (trc_value_query *)reader->query;
    const bool wants_type = self->want == TRC_WANT_TYPE;
    if (fetched->ref.point != NULL)
        return take_point(self, fetched);
    if (fetched->record.kind >= TRC_ENTRY_REDUCTION)
        return trc_reductions_take(reader->query, fetched, true, &self->value.reductions);
    if (fetched->lost_in != NULL)
        return wants_type || fetched->record.kind == TRC_ENTRY_SHAPE
                   ? TRC_OK
                   : trc_fetched_sample_fail_as_lost(reader->query, fetched);
    if (fetched->record.kind == TRC_ENTRY_SHAPE) {
        self->value.has_shape = true;
        trc_fetched_sample_shape(&reader->query->trial->catalog, fetched, &self->value.shape);
        return TRC_OK;
    }
    if (fetched->row != NULL && (wants_type || fetched->record.place.size == 0))
        return take_row(self, fetched);
    if (fetched->row != NULL && trc_row_has_element(fetched->rows, fetched->row))
        TRC_TRY(take_row(self, fetched)); /* in case the event files have been deleted */
    return self->read_record(self, &fetched->record);
}

static trc_status start(trc_query *query) {
    trc_value_query *self = (trc_value_query *)query;
    trc_sample sample = {0};
    TRC_TRY(trc_lookup_sample(query->trial, self->samples.tensor, self->filter, &sample, &query->error));
    self->part = (uint32_t)(sample.part - query->trial->catalog.parts.items);
    self->samples.parts = (trc_ids){.items = &self->part, .count = 1};
    query->next_phase = self->finish;

    if (self->want == TRC_WANT_REDUCTIONS)
        self->samples.kinds = TRC_HAS_SHAPE | TRC_HAS_REDUCTIONS;
    else if (sample.kinds & TRC_HAS_VALUE)
        self->samples.kinds = TRC_HAS_VALUE;
    else if (self->want == TRC_WANT_TYPE)
        self->samples.kinds = TRC_HAS_SHAPE;
    else
        return explain_no_value(
            self, sample.kinds & TRC_HAS_REDUCTIONS ? "reductions were saved" : "the shape was saved",
            "To keep values, record with save_raw_tensor=True.");
    return trc_samples_read(&self->samples);
}

static void release(trc_query *query) {
    free(((trc_value_query *)query)->value.elements.items);
}

void *trc_value_query_derive(trc_trial *trial, size_t size, uint32_t tensor, trc_filter filter,
                             trc_value_record_reader *read_record, trc_query_phase *finish) {
    trc_value_query *self = trc_query_new(trial, size, start);
    if (self == NULL)
        return NULL;
    self->query.release = release;
    self->samples = (trc_sample_reader){.query = &self->query, .tensor = tensor, .visit = visit};
    self->filter = filter;
    self->want = TRC_WANT_ELEMENTS;
    self->read_record = read_record;
    self->finish = finish;
    return self;
}

trc_query *trc_value_query_new(trc_trial *trial, uint32_t tensor, trc_filter filter, trc_value_want want) {
    trc_value_query *self = trc_value_query_derive(trial, sizeof *self, tensor, filter, read_plainly, NULL);
    if (self == NULL)
        return NULL;
    self->want = want;
    return &self->query;
}

const trc_value *trc_value_query_answer(const trc_query *query) {
    return &((const trc_value_query *)query)->value;
}
