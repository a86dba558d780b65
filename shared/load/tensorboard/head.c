#include "load/tensorboard/head.h"

#include "base/names.h"
#include "base/text.h"
#include "catalog/guess.h"
#include "format/record.h"
#include "format/wire.h"
#include "load/tensorboard/fields.h"

#include <stdlib.h>
#include <string.h>

enum { CONTENT_SESSION_START = 3, SESSION_ENTRY = 1, ENTRY_KEY = 1 };

typedef struct {
    const trc_crc32c *crc;
    trc_names tags; /* of numbers */
    trc_span latest_tag;
    trc_bytes text;
    trc_head_settings settings;
    bool has_session, has_ended_session, has_repeats, has_loss, has_other;
    bool is_cut; /* by the end of the head, or by damage */
} reading;

static bool are_equal(trc_span a, trc_span b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.bytes, b.bytes, a.size) == 0);
}

trc_status trc_head_settings_add(trc_head_settings *settings, const trc_head_settings *more) {
    for (size_t i = 0; i < more->count; i++)
        TRC_TRY(TRC_ARRAY_ADD(settings, more->items[i]));
    return TRC_OK;
}

static int compare_settings(const void *left, const void *right) {
    const uint64_t *a = left;
    const uint64_t *b = right;
    return (*a > *b) - (*a < *b);
}

bool trc_head_settings_differ(trc_head_settings *settings) {
    uint64_t *all = settings->items;
    if (settings->count > 1)
        qsort(all, settings->count, sizeof *all, compare_settings);
    for (size_t i = 1; i < settings->count; i++)
        if (all[i] != all[i - 1] && all[i] >> 32 == all[i - 1] >> 32)
            return true;
    return false;
}

void trc_head_settings_release(trc_head_settings *settings) {
    free(settings->items);
}

static uint64_t checksum_of(const reading *self, trc_span bytes) {
    return bytes.size > 0 ? trc_crc32c_extend(self->crc, 0, bytes.bytes, bytes.size) : 0;
}

static trc_status take_session(reading *self, trc_span metadata) {
    const trc_span plugin = trc_wire_find(metadata, METADATA_PLUGIN).bytes;
    const trc_span content = trc_wire_find(plugin, PLUGIN_CONTENT).bytes;
    trc_wire wire = {trc_wire_find(content, CONTENT_SESSION_START).bytes, false};
    for (trc_field entry; trc_wire_next_numbered(&wire, SESSION_ENTRY, &entry);) {
        const uint64_t name = checksum_of(self, trc_wire_find(entry.bytes, ENTRY_KEY).bytes);
        TRC_TRY(TRC_ARRAY_ADD(&self->settings, name << 32 | checksum_of(self, entry.bytes)));
    }
    self->has_other |= self->has_session || self->tags.texts.count > 0;
    self->has_session = true;
    return TRC_OK;
}

static trc_status take_number(reading *self, trc_span tag) {
    const size_t count = self->tags.texts.count;
    if (count == 0 || !are_equal(tag, self->latest_tag)) {
        const char *text = trc_wire_text(tag, &self->text);
        TRC_TRY(text != NULL ? trc_names_add(&self->tags, text, NULL) : TRC_NO_MEMORY);
        self->has_loss = self->has_loss || trc_guess_is_about_loss(text);
    }
    self->latest_tag = tag;
    self->has_repeats |= self->tags.texts.count == count;
    self->has_other |= self->has_session && !self->has_ended_session;
    return TRC_OK;
}

static trc_status take_value(reading *self, trc_span value) {
    const trc_span tag = trc_wire_find(value, VALUE_TAG).bytes;
    if (trc_wire_find(value, VALUE_SIMPLE).number != 0)
        return take_number(self, tag);
    if (are_equal(tag, trc_span_of_text("_hparams_/experiment")))
        return TRC_OK;
    if (are_equal(tag, trc_span_of_text("_hparams_/session_start_info")))
        return take_session(self, trc_wire_find(value, VALUE_METADATA).bytes);
    if (are_equal(tag, trc_span_of_text("_hparams_/session_end_info"))) {
        self->has_ended_session = true;
        return TRC_OK;
    }
    self->has_other = true;
    const trc_span plugin = trc_wire_find(trc_wire_find(value, VALUE_METADATA).bytes, METADATA_PLUGIN).bytes;
    const bool is_scalar = are_equal(trc_wire_find(plugin, PLUGIN_NAME).bytes, trc_span_of_text("scalars"));
    return is_scalar ? take_number(self, tag) : TRC_OK;
}

static trc_status take_event(reading *self, trc_span event) {
    trc_wire wire = {event, false};
    for (trc_field field; trc_wire_next(&wire, &field);) {
        trc_wire values = {field.bytes, false};
        self->has_other |= field.number == EVENT_GRAPH || field.number == EVENT_META_GRAPH;
        for (trc_field value;
             field.number == EVENT_SUMMARY && trc_wire_next_numbered(&values, SUMMARY_VALUE, &value);)
            TRC_TRY(take_value(self, value.bytes));
    }
    return TRC_OK;
}

static bool is_sound(const trc_crc32c *crc, trc_span payload) {
    const uint32_t footer = trc_load_u32(payload.bytes + payload.size);
    return footer == TRC_RECORD_UNCHECKED_FOOTER ||
           footer == trc_record_checked_footer(trc_crc32c_extend(crc, 0, payload.bytes, payload.size));
}

static trc_head_kind kind_of(const reading *self) {
    if (self->has_other)
        return TRC_OTHER_HEAD;
    if (self->has_session)
        return self->has_ended_session && !self->has_repeats ? TRC_RESULTS_HEAD : TRC_OTHER_HEAD;
    if (self->tags.texts.count == 0)
        return TRC_BLANK_HEAD;
    return self->tags.texts.count == 1 ? TRC_LINE_HEAD : TRC_OTHER_HEAD;
}

/* It stops at damage, which the loader will tell of. */
static trc_status take_records(reading *self, trc_span bytes) {
    for (uint64_t size = 0; bytes.size >= TRC_RECORD_HEADER_SIZE;
         bytes = trc_span_skip(bytes, (size_t)size)) {
        const bool has_header = trc_record_decode_header(self->crc, bytes.bytes, &size);
        if (has_header && size > bytes.size)
            break;
        const trc_span payload = {bytes.bytes + TRC_RECORD_HEADER_SIZE,
                                  (size_t)size - TRC_RECORD_FRAMING_SIZE};
        if (!has_header || !is_sound(self->crc, payload)) {
            self->is_cut = true;
            break;
        }
        TRC_TRY(take_event(self, payload));
        if (self->has_loss && kind_of(self) == TRC_OTHER_HEAD) /* which nothing more can change */
            break;
    }
    self->has_other |= self->is_cut && self->tags.texts.count == 0;
    return TRC_OK;
}

static trc_status merge(trc_log_head *head, const reading *file) {
    const trc_head_kind kind = kind_of(file);
    head->kinds |= kind;
    if (kind == TRC_RESULTS_HEAD)
        TRC_TRY(trc_head_settings_add(&head->settings, &file->settings));
    /* What follows a large graph is not seen. */
    head->has_numbers |= file->tags.texts.count > 0 || file->is_cut;
    head->has_loss |= file->has_loss;
    if (kind != TRC_LINE_HEAD)
        return TRC_OK;
    if (head->tag == NULL)
        head->tag = trc_text_copy(file->tags.texts.items[0]);
    if (head->tag == NULL)
        return TRC_NO_MEMORY;
    head->kinds |= strcmp(head->tag, file->tags.texts.items[0]) != 0 ? TRC_OTHER_HEAD : 0;
    return TRC_OK;
}

trc_status trc_log_head_take(trc_log_head *head, const trc_crc32c *crc, trc_span bytes) {
    reading file = {.crc = crc, .is_cut = bytes.size >= TRC_HEAD_SIZE};
    trc_status status = take_records(&file, bytes);
    if (status == TRC_OK)
        status = merge(head, &file);
    trc_names_release(&file.tags);
    trc_head_settings_release(&file.settings);
    free(file.text.items);
    return status;
}
