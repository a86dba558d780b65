#include "load/log/copy.h"

#include "base/text.h"
#include "format/record.h"
#include "load/log/record_stream.h"

#include <stdlib.h>

enum { WRITE_SIZE = 1 << 20 };

typedef struct {
    trc_query query;
    uint32_t file;
    trc_log_file state;
    bool has_events;
    trc_log_filter *pass;
    trc_store *store;
    trc_event_filter filter;
    trc_bytes event, unwritten;
} copy_query;

static trc_status flush(copy_query *self) {
    trc_trial *trial = self->query.trial;
    const trc_span bytes = trc_span_of(&self->unwritten);
    self->unwritten.count = 0;
    return self->store->append(self->store, trial->catalog.file_paths.texts.items[self->file], bytes,
                               &self->query.error);
}

static trc_status take_record(void *context, const trc_log_record *record, trc_error *phrase) {
    (void)phrase;
    copy_query *self = context;
    const trc_trial *trial = self->query.trial;
    self->event.count = 0;
    TRC_TRY(self->pass(&self->filter, record->payload, &self->event));
    if (!self->has_events)
        TRC_TRY(trc_event_mark_as_filtered(&self->event));
    self->has_events = true;
    if (self->event.count > 0)
        TRC_TRY(trc_record_append_payload(&trial->crc, trc_span_of(&self->event), &self->unwritten));
    return self->unwritten.count >= WRITE_SIZE ? flush(self) : TRC_OK;
}

static trc_query_phase end_file;

static trc_status begin_file(trc_query *query) {
    copy_query *self = (copy_query *)query;
    if (self->file == trc_log_of(query->trial)->files.count)
        return TRC_OK;
    query->next_phase = end_file;
    free(self->state.damage.items);
    self->state = (trc_log_file){0};
    self->has_events = false;
    return trc_record_stream_start(query, self->file, &self->state,
                                   (trc_record_taker){.context = self, .take = take_record});
}

/* The damaged bytes may be data. A record that fails its checksum stands for them, or the copy would pass a
 * check that the log fails. It comes last, since other readers stop at it. */
static trc_status add_damage(copy_query *self) {
    TRC_TRY(trc_record_append_payload(&self->query.trial->crc, trc_span_of_text("damage"), &self->unwritten));
    self->unwritten.items[self->unwritten.count - TRC_RECORD_FOOTER_SIZE - 1] ^= 1;
    return TRC_OK;
}

static trc_status end_file(trc_query *query) {
    copy_query *self = (copy_query *)query;
    TRC_TRY(self->state.records.damaged > 0 || self->state.ends_in_damage ? add_damage(self) : TRC_OK);
    TRC_TRY(flush(self));
    self->file++;
    return begin_file(query);
}

static void release(trc_query *query) {
    copy_query *self = (copy_query *)query;
    trc_event_filter_release(&self->filter);
    free(self->state.damage.items);
    free(self->event.items);
    free(self->unwritten.items);
}

trc_query *trc_log_copy_query_new(trc_trial *trial, trc_log_filter *pass, trc_store *store) {
    copy_query *self = trc_query_new(trial, sizeof *self, begin_file);
    if (self == NULL)
        return NULL;
    self->query.release = release;
    self->pass = pass;
    self->store = store;
    return &self->query;
}
