/* A record up to PIECE_SIZE takes one read. A larger one takes its start, then its end, which together
 * give the event, and then its content piece by piece. Content that nobody wants is still read if nothing
 * else can hold the rest to its checksum. */
#include "fetch/record_task.h"

#include "base/endian.h"
#include "fetch/digest_audit.h"
#include "fetch/file_sizes.h"
#include "format/record.h"
#include "format/step_words.h"
#include "tensor/stats.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { PIECE_SIZE = 8 << 20, START_SIZE = 64 << 10 };

_Static_assert(PIECE_SIZE % (TRC_STATS_CHUNK * 16) == 0, "a piece is whole chunks of every dtype");

#define CHECKSUM_PHRASE "does not match its checksum"

static bool footer_matches(uint32_t footer, uint32_t payload_crc) {
    return footer == TRC_RECORD_UNCHECKED_FOOTER || footer == trc_record_checked_footer(payload_crc);
}

static trc_status decode_payload(const uint8_t *record, size_t size, trc_event *event,
                                 const uint8_t **content, trc_error *error) {
    const uint8_t *payload = record + TRC_RECORD_HEADER_SIZE;
    const size_t payload_size = size - TRC_RECORD_FRAMING_SIZE;
    const trc_event_layout layout = trc_event_locate(payload, payload_size, payload_size);
    const size_t tail_start = (size_t)(layout.head_size + layout.content_size);
    *content = payload + layout.head_size;
    return trc_event_decode(&layout, payload, payload + tail_start, payload_size - tail_start, event, error);
}

trc_status trc_record_decode(const trc_crc32c *crc, const uint8_t *record, size_t size, trc_event *event,
                             trc_error *error) {
    const uint32_t footer = trc_load_u32(record + size - TRC_RECORD_FOOTER_SIZE);
    if (footer != TRC_RECORD_UNCHECKED_FOOTER &&
        !footer_matches(footer, trc_crc32c_extend(crc, 0, record + TRC_RECORD_HEADER_SIZE,
                                                  size - TRC_RECORD_FRAMING_SIZE)))
        return TRC_FAIL(error, TRC_DAMAGED, CHECKSUM_PHRASE);
    const uint8_t *content = NULL;
    return decode_payload(record, size, event, &content, error);
}

static void take_footer(trc_record_task *reader, const uint8_t *footer) {
    reader->footer = trc_load_u32(footer);
    reader->has_checksum = reader->footer != TRC_RECORD_UNCHECKED_FOOTER || reader->promised.is_in_digest;
}

static bool takes_crc(const trc_record_task *reader) {
    return reader->has_checksum || reader->consumer->wants_crc;
}

static trc_status extend_crc(trc_record_task *reader, const uint8_t *bytes, size_t size) {
    return takes_crc(reader) ? trc_chunker_extend(&reader->chunker, &reader->task.query->trial->crc,
                                                  &reader->crc, (trc_span){bytes, size})
                             : TRC_OK;
}

static trc_status begin_crc(trc_record_task *reader, const uint8_t *head, const trc_event_layout *layout) {
    if (!takes_crc(reader))
        return TRC_OK;
    reader->crc = trc_crc32c_extend(&reader->task.query->trial->crc, 0, head, (size_t)layout->head_size);
    return trc_chunker_begin(&reader->chunker, layout->content_size, reader->crc);
}

static trc_record_key key_of(const trc_record_task *reader) {
    return (trc_record_key){reader->offset, reader->size,
                            reader->promised.is_in_digest ? trc_record_checked_footer(reader->promised.crc)
                                                          : reader->footer};
}

static bool checksums_match(const trc_record_task *reader, uint32_t crc) {
    return footer_matches(reader->footer, crc) &&
           (!reader->promised.is_in_digest || reader->promised.crc == crc);
}

static const trc_step_part *promised_part(const trc_record_task *reader) {
    return &reader->task.query->trial->catalog.parts.items[reader->promised.part];
}

static void word_damage(uint64_t offset, const char *phrase, trc_error *cause) {
    trc_error_set(cause, "the record at byte %" PRIu64 " %s", offset, phrase);
}

trc_status trc_record_note_damage(trc_trial *trial, const char *path, uint64_t offset, const char *phrase) {
    trc_error cause;
    word_damage(offset, phrase, &cause);
    return trc_problems_note(&trial->problems, path, offset, cause.message, TRC_REMEDY_COPY_AGAIN);
}

static trc_status word_failure(trc_query *query, const trc_record_place *record, const char *path,
                               const trc_error *cause, const char *remedy, trc_error *failure) {
    trc_error_set(failure, "%s/%s: %s. %s", query->trial->location, path, cause->message, remedy);
    return record->is_in_digest && record->tensor != TRC_NO_ID
               ? trc_audit_doubt(query, &query->trial->catalog.parts.items[record->part])
               : TRC_OK;
}

trc_status trc_record_fail_checksum(trc_query *query, const trc_record_place *record, const char *path) {
    TRC_TRY(trc_record_note_damage(query->trial, path, record->place.offset, CHECKSUM_PHRASE));
    trc_error cause;
    word_damage(record->place.offset, CHECKSUM_PHRASE, &cause);
    TRC_TRY(word_failure(query, record, path, &cause, TRC_REMEDY_COPY_AGAIN, &query->error));
    return TRC_DAMAGED;
}

static trc_status end_in_failure(trc_record_task *reader, const trc_error *cause, const char *remedy) {
    trc_error failure;
    TRC_TRY(word_failure(reader->task.query, &reader->promised, reader->task.request.path, cause, remedy,
                         &failure));
    return reader->consumer->end(reader, &failure);
}

static trc_status end_in_damage(trc_record_task *reader, const char *phrase) {
    TRC_TRY(
        trc_record_note_damage(reader->task.query->trial, reader->task.request.path, reader->offset, phrase));
    trc_error cause;
    word_damage(reader->offset, phrase, &cause);
    return end_in_failure(reader, &cause, TRC_REMEDY_COPY_AGAIN);
}

/* After all of it has been read. */
static trc_status end_in_success(trc_record_task *reader) {
    trc_trial *trial = reader->task.query->trial;
    if (!reader->misplaced)
        trc_problems_clear(&trial->problems, reader->task.request.path, reader->offset);
    const trc_ids *found = &reader->chunker.crcs;
    if (reader->has_checksum && found->count > 0 && reader->chunk_crcs.count == 0)
        TRC_TRY(trc_verified_add(&trial->verified, key_of(reader), found));
    reader->chunk_crcs.count = 0;
    TRC_TRY(trc_ids_append(&reader->chunk_crcs, found->items, found->count));
    return reader->consumer->end(reader, NULL);
}

static bool is_complete(const trc_task *task, const trc_reply *reply) {
    return reply->outcome == TRC_REPLY_OK && reply->size == task->request.size;
}

/* A file that is missing or cut short is one problem, however many records it takes with it. */
static trc_status end_in_bad_file(trc_record_task *reader, const trc_reply *reply) {
    trc_error cause;
    const char *remedy = reader->promised.is_in_digest ? TRC_REMEDY_COPY_AGAIN : TRC_REMEDY_CUT_SHORT;
    if (reply->outcome == TRC_REPLY_OK)
        trc_error_set(&cause,
                      "the file is cut short: it ends before the record at bytes %" PRIu64 " to %" PRIu64
                      " does",
                      reader->offset, reader->offset + reader->size);
    else
        remedy = trc_reply_explain(reply, &cause);
    reader->file_is_missing = reply->outcome == TRC_REPLY_MISSING;
    if (reply->outcome == TRC_REPLY_REFUSED)
        TRC_TRY(trc_file_note_refusal(reader->task.query->trial, reader->task.request.path));
    TRC_TRY(
        trc_file_note_problem(reader->task.query->trial, reader->task.request.path, cause.message, remedy));
    return end_in_failure(reader, &cause, remedy);
}

static trc_status check_identity(const trc_record_task *reader, const trc_event *event, trc_error *phrase) {
    if (reader->promised.tensor == TRC_NO_ID)
        return TRC_OK;
    const char *expected =
        reader->task.query->trial->catalog.tensor_names.texts.items[reader->promised.tensor];
    uint32_t kind = 0;
    if (strcmp(trc_entry_classify(event->name, &kind), expected) != 0 || kind != reader->promised.kind)
        return TRC_FAIL(phrase, TRC_DAMAGED, "holds \"%s\", where the index promises \"%s\"", event->name,
                        expected);
    return TRC_OK;
}

/* smdebug goes by the file's name and gives such a record's value, so we do too, but not silently. */
static trc_status check_step(trc_record_task *reader, const trc_event *event) {
    reader->misplaced =
        reader->promised.tensor != TRC_NO_ID && event->step.global != promised_part(reader)->step.global;
    if (!reader->misplaced)
        return TRC_OK;
    trc_error phrase;
    trc_error_set(&phrase, "was written at %s, and is shown for %s", trc_step_in_words(event->step).text,
                  trc_step_in_words(promised_part(reader)->step).text);
    return trc_record_note_damage(reader->task.query->trial, reader->task.request.path, reader->offset,
                                  phrase.message);
}

/* Takes ownership of `event`. */
static trc_status announce(trc_record_task *reader, trc_event *event, trc_error *phrase) {
    trc_status status = check_identity(reader, event, phrase);
    if (status == TRC_OK)
        status = check_step(reader, event);
    if (status == TRC_OK && reader->consumer->begin != NULL)
        status = reader->consumer->begin(reader, event);
    trc_event_release(event);
    return status;
}

static trc_status receive_whole(trc_task *task, const trc_reply *reply) {
    trc_record_task *reader = (trc_record_task *)task;
    if (!is_complete(task, reply))
        return end_in_bad_file(reader, reply);
    trc_event event;
    trc_error phrase;
    const uint8_t *content = NULL;
    size_t content_size = 0;
    take_footer(reader, reply->bytes + reply->size - TRC_RECORD_FOOTER_SIZE);
    const uint8_t *payload = reply->bytes + TRC_RECORD_HEADER_SIZE;
    const size_t payload_size = reply->size - TRC_RECORD_FRAMING_SIZE;
    const trc_event_layout layout = trc_event_locate(payload, payload_size, payload_size);
    TRC_TRY(begin_crc(reader, payload, &layout));
    TRC_TRY(extend_crc(reader, payload + layout.head_size, payload_size - (size_t)layout.head_size));
    if (!checksums_match(reader, reader->crc))
        return end_in_damage(reader, CHECKSUM_PHRASE);
    trc_status status = decode_payload(reply->bytes, reply->size, &event, &content, &phrase);
    if (status == TRC_OK) {
        content_size = (size_t)trc_event_content_size(&event);
        status = announce(reader, &event, &phrase);
    }
    if (status != TRC_OK)
        return status == TRC_DAMAGED ? end_in_damage(reader, phrase.message) : status;
    if (reader->consumer->content != NULL && content_size > 0)
        TRC_TRY(reader->consumer->content(reader, content, content_size));
    return end_in_success(reader);
}

uint64_t trc_record_task_content_offset(const trc_record_task *task) {
    return task->layout.length_count > 0 ? task->offset + TRC_RECORD_HEADER_SIZE + task->layout.head_size : 0;
}

static trc_status receive_content(trc_task *task, const trc_reply *reply);

static bool wants_content(const trc_record_task *reader) {
    return reader->consumer->content != NULL && !reader->has_had_enough;
}

/* True if what has been read can be held to the checksum without the rest of the content, and is sound. */
static bool is_sound_so_far(const trc_record_task *reader) {
    const trc_ids *known = &reader->chunk_crcs;
    const trc_chunker *chunker = &reader->chunker;
    if (known->count == 0 || known->count != trc_chunk_boundary_count(reader->layout.content_size) ||
        reader->content_read % chunker->chunk_size != 0 ||
        reader->crc != known->items[reader->content_read / chunker->chunk_size])
        return false;
    const size_t head_size = (size_t)reader->layout.head_size;
    const uint32_t crc = trc_crc32c_extend(&reader->task.query->trial->crc, known->items[known->count - 1],
                                           reader->frame.items + head_size, reader->frame.count - head_size);
    return checksums_match(reader, crc);
}

static trc_status continue_content(trc_record_task *reader) {
    const uint64_t left = reader->layout.content_size - reader->content_read;
    if (left > 0 && !wants_content(reader) && (!reader->has_checksum || is_sound_so_far(reader)))
        return reader->consumer->end(reader, NULL); /* any known problem stands */
    if (left > 0) {
        reader->task.receive = receive_content;
        trc_task_read_more(&reader->task, trc_record_task_content_offset(reader) + reader->content_read,
                           left < PIECE_SIZE ? left : PIECE_SIZE);
        return TRC_OK;
    }
    const size_t head_size = (size_t)reader->layout.head_size;
    TRC_TRY(extend_crc(reader, reader->frame.items + head_size, reader->frame.count - head_size));
    return checksums_match(reader, reader->crc) ? end_in_success(reader)
                                                : end_in_damage(reader, CHECKSUM_PHRASE);
}

static trc_status receive_content(trc_task *task, const trc_reply *reply) {
    trc_record_task *reader = (trc_record_task *)task;
    if (!is_complete(task, reply))
        return end_in_bad_file(reader, reply);
    TRC_TRY(extend_crc(reader, reply->bytes, reply->size));
    reader->content_read += reply->size;
    if (wants_content(reader))
        TRC_TRY(reader->consumer->content(reader, reply->bytes, reply->size));
    return continue_content(reader);
}

static trc_status receive_end(trc_task *task, const trc_reply *reply) {
    trc_record_task *reader = (trc_record_task *)task;
    if (!is_complete(task, reply))
        return end_in_bad_file(reader, reply);
    const size_t tail_size = reply->size - TRC_RECORD_FOOTER_SIZE;
    take_footer(reader, reply->bytes + tail_size);
    TRC_TRY(trc_bytes_append(&reader->frame, reply->bytes, tail_size));

    trc_event event;
    trc_error phrase;
    trc_status status =
        trc_event_decode(&reader->layout, reader->frame.items, reply->bytes, tail_size, &event, &phrase);
    if (status == TRC_OK)
        status = announce(reader, &event, &phrase);
    if (status != TRC_OK)
        return status == TRC_DAMAGED ? end_in_damage(reader, phrase.message) : status;
    const trc_ids *earlier = reader->has_checksum && reader->chunk_crcs.count == 0
                                 ? trc_verified_find(&task->query->trial->verified, key_of(reader))
                                 : NULL;
    if (earlier != NULL)
        TRC_TRY(trc_ids_append(&reader->chunk_crcs, earlier->items, earlier->count));
    TRC_TRY(begin_crc(reader, reader->frame.items, &reader->layout));
    return continue_content(reader);
}

static trc_status receive_start(trc_task *task, const trc_reply *reply) {
    trc_record_task *reader = (trc_record_task *)task;
    if (reply->outcome != TRC_REPLY_OK || reply->size < TRC_RECORD_HEADER_SIZE)
        return end_in_bad_file(reader, reply);
    uint64_t size = 0;
    if (!trc_record_decode_header(&task->query->trial->crc, reply->bytes, &size))
        return end_in_damage(reader, "has a damaged header, or the index points to the wrong place");
    if (size != reader->size)
        return end_in_damage(reader, "is not of the length that the index gives");
    if (!is_complete(task, reply))
        return end_in_bad_file(reader, reply);
    if (reply->size == size)
        return receive_whole(task, reply);

    const uint8_t *payload = reply->bytes + TRC_RECORD_HEADER_SIZE;
    reader->layout =
        trc_event_locate(payload, reply->size - TRC_RECORD_HEADER_SIZE, size - TRC_RECORD_FRAMING_SIZE);
    if (size - reader->layout.content_size > TRC_MAX_FRAME_SIZE)
        return end_in_damage(reader, "is over the limit of 512 MiB of strings and unknown fields");
    if (reader->layout.content_size > TRC_MAX_CONTENT_SIZE)
        return end_in_damage(reader, "is over the limit of 16 GiB of numbers");
    if (reader->layout.length_count == 0) {
        task->receive = receive_whole;
        trc_task_read_more(task, reader->offset, size);
        return TRC_OK;
    }
    TRC_TRY(trc_bytes_append(&reader->frame, payload, (size_t)reader->layout.head_size));
    const uint64_t tail_offset = trc_record_task_content_offset(reader) + reader->layout.content_size;
    task->receive = receive_end;
    trc_task_read_more(task, tail_offset, reader->offset + size - tail_offset);
    return TRC_OK;
}

static void release(trc_task *task) {
    trc_record_task *reader = (trc_record_task *)task;
    if (reader->consumer->release != NULL)
        reader->consumer->release(reader);
    free(reader->frame.items);
    free(reader->chunker.crcs.items);
    free(reader->chunk_crcs.items);
}

void *trc_record_task_at(trc_query *query, size_t task_size, const char *path, uint64_t offset, uint64_t size,
                         const trc_record_consumer *consumer) {
    const bool at_once = size <= (consumer->content != NULL ? PIECE_SIZE : START_SIZE);
    const trc_request request = {TRC_REQUEST_READ, path, offset, at_once ? size : START_SIZE};
    trc_record_task *reader = trc_task_new(query, task_size, request, receive_start);
    if (reader != NULL) {
        reader->task.release = release;
        reader->consumer = consumer;
        reader->offset = offset;
        reader->size = size;
        reader->promised.tensor = TRC_NO_ID;
    }
    return reader;
}

void trc_record_task_expect_crc(trc_record_task *task, uint32_t crc) {
    task->promised.is_in_digest = true;
    task->promised.crc = crc;
}

void *trc_record_task_for(trc_query *query, size_t task_size, const trc_record_place *record,
                          const trc_record_consumer *consumer) {
    const trc_catalog *catalog = &query->trial->catalog;
    const trc_step_part *part = &catalog->parts.items[record->part];
    trc_path usual;
    if (record->is_in_digest)
        usual = trc_trial_events_path(query->trial, part);
    trc_record_task *reader = trc_record_task_at(
        query, task_size, record->is_in_digest ? usual.text : catalog->file_paths.texts.items[part->file],
        record->place.offset, record->place.size, consumer);
    if (reader == NULL)
        return NULL;
    reader->promised = *record;
    reader->promised.chunk_crcs = NULL;
    reader->promised.chunk_crc_count = 0;
    return trc_ids_append(&reader->chunk_crcs, record->chunk_crcs, record->chunk_crc_count) == TRC_OK ? reader
                                                                                                      : NULL;
}
