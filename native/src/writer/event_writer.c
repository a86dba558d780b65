#include "writer/event_writer.h"

#include "base/endian.h"
#include "format/record.h"
#include "system/crc32c_hardware.h"

#include <stdlib.h>

void trc_event_writer_begin_step(trc_event_writer *writer, trc_step step) {
    writer->step = step;
    writer->size = writer->index.records.count = writer->index.shapes.count = writer->tail.count = 0;
}

static trc_status prepare_tail(trc_event_writer *writer, trc_step step) {
    if (writer->tail.count > 0 && step.mode == writer->in_tail.mode &&
        step.in_mode == writer->in_tail.in_mode)
        return TRC_OK;
    writer->in_tail = step;
    writer->tail.count = 0;
    return trc_event_encode_tail(step, &writer->tail);
}

trc_status trc_event_writer_check_name(const trc_names *known, const char *name, trc_error *error) {
    if (strlen(name) > TRC_MAX_NAME_SIZE)
        return TRC_FAIL(error, TRC_BAD_ARGUMENT, "A tensor's name has %zu bytes. Shorten it to %d.",
                        strlen(name), TRC_MAX_NAME_SIZE);
    if (known->texts.count >= TRC_MAX_TENSORS && trc_names_find(known, name) == TRC_NO_ID)
        return TRC_FAIL(error, TRC_BAD_ARGUMENT,
                        "\"%s\": a trial has at most %d tensors. Give each the same name at every step.",
                        name, TRC_MAX_TENSORS);
    return TRC_OK;
}

static trc_path events_path(const trc_event_writer *writer) {
    return trc_path_of_events(writer->step.global, writer->worker);
}

static void count(trc_event_writer *writer, trc_span bytes) {
    if (writer->size < TRC_MARKED_SIZE && bytes.size > 0) {
        const size_t room = TRC_MARKED_SIZE - (size_t)writer->size;
        memcpy(writer->start + writer->size, bytes.bytes, bytes.size < room ? bytes.size : room);
    }
    writer->size += bytes.size;
}

static trc_status append(trc_event_writer *writer, trc_span bytes, trc_error *error) {
    count(writer, bytes);
    return writer->kept_size > 0 ? TRC_OK
                                 : trc_write_queue_append(writer->queue, bytes.bytes, bytes.size, error);
}

static trc_status append_and_checksum(trc_event_writer *writer, trc_span bytes, trc_error *error) {
    count(writer, bytes);
    for (size_t at = 0, size = 0; at < bytes.size; at += size) {
        uint8_t *room = NULL;
        size = trc_chunker_stretch(&writer->chunker, bytes.size - at);
        TRC_TRY(trc_write_queue_reserve(writer->queue, &room, &size));
        writer->payload_crc =
            trc_crc32c_extend_and_copy(writer->crc, writer->payload_crc, room, bytes.bytes + at, size);
        TRC_TRY(trc_chunker_pass(&writer->chunker, size, writer->payload_crc));
        TRC_TRY(trc_write_queue_commit(writer->queue, size, error));
    }
    return TRC_OK;
}

trc_status trc_event_writer_add(trc_event_writer *writer, trc_span piece, trc_error *error) {
    if (writer->takes_checksums && writer->kept_size == 0)
        return append_and_checksum(writer, piece, error);
    if (writer->takes_checksums)
        TRC_TRY(trc_chunker_extend(&writer->chunker, writer->crc, &writer->payload_crc, piece));
    return append(writer, piece, error);
}

trc_status trc_event_writer_begin_record(trc_event_writer *writer, const trc_event *event, trc_error *error) {
    if (writer->size == 0 && writer->kept_size == 0)
        trc_write_queue_begin(writer->queue, events_path(writer).text);
    TRC_TRY(prepare_tail(writer, event->step));
    writer->head.count = 0;
    TRC_TRY(trc_event_encode_head(event, writer->tail.count, &writer->head));
    const uint64_t payload_size = writer->head.count + trc_event_content_size(event) + writer->tail.count;
    const trc_index_record record = {event->name, writer->size, payload_size + TRC_RECORD_FRAMING_SIZE};
    TRC_TRY(TRC_ARRAY_ADD(&writer->index.records, record));
    uint8_t header[TRC_RECORD_HEADER_SIZE];
    trc_record_encode_header(writer->crc, payload_size, header);
    TRC_TRY(append(writer, (trc_span){header, sizeof header}, error));
    writer->payload_crc = trc_crc32c_extend(writer->crc, 0, writer->head.items, writer->head.count);
    TRC_TRY(trc_chunker_begin(&writer->chunker, trc_event_content_size(event), writer->payload_crc));
    return append(writer, trc_span_of(&writer->head), error);
}

trc_status trc_event_writer_end_record(trc_event_writer *writer, trc_row *place, trc_error *error) {
    TRC_TRY(trc_event_writer_add(writer, trc_span_of(&writer->tail), error));
    const trc_index_record *record = &writer->index.records.items[writer->index.records.count - 1];
    *place = (trc_row){.offset = record->offset, .size = record->size, .crc = writer->payload_crc};
    uint8_t footer[TRC_RECORD_FOOTER_SIZE];
    trc_store_u32(footer, writer->writes_checksums ? trc_record_checked_footer(writer->payload_crc)
                                                   : TRC_RECORD_UNCHECKED_FOOTER);
    return append(writer, (trc_span){footer, sizeof footer}, error);
}

trc_status trc_event_writer_add_shape(trc_event_writer *writer, const char *name, const trc_shape *shape) {
    return TRC_ARRAY_ADD(&writer->index.shapes, (trc_index_shape){name, *shape});
}

trc_status trc_event_writer_publish_events(trc_event_writer *writer, trc_error *error) {
    return writer->size > 0 && writer->kept_size == 0 ? trc_write_queue_publish(writer->queue, error)
                                                      : TRC_OK;
}

trc_status trc_event_writer_publish_index(trc_event_writer *writer, trc_error *error) {
    if (writer->index.records.count + writer->index.shapes.count == 0 || writer->kept_size > 0)
        return TRC_OK;
    const trc_path path = events_path(writer);
    trc_index index = writer->index;
    index.mode = writer->step.mode;
    index.mode_step = writer->step.in_mode;
    index.events_path = path.text;
    char *text = NULL;
    TRC_TRY(trc_index_encode(&index, &text));
    const trc_status status = trc_write_queue_write_text(
        writer->queue, trc_path_of_index(writer->step.global, writer->worker).text, text, error);
    cJSON_free(text);
    return status;
}

uint32_t trc_event_writer_mark(const trc_event_writer *writer) {
    return writer->size > 0 ? trc_crc32c_extend(writer->crc, 0, writer->start, TRC_MARKED_SIZE) : 0;
}

void trc_event_writer_release(trc_event_writer *writer) {
    trc_index_release(&writer->index);
    free(writer->head.items);
    free(writer->tail.items);
    free(writer->chunker.crcs.items);
}
