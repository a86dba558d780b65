#include "load/log/record_stream.h"

#include "base/endian.h"
#include "format/record.h"

#include <inttypes.h>

/* Most files are small. Pieces then grow, to the size that a processor's cache holds. */
enum { FIRST_PIECE = 64 << 10, LARGEST_PIECE = 1 << 20 };
enum { TAIL_MARK_SIZE = 64, MOST_TOLD = 20 };
enum { SHORT_PAYLOAD = 128 };

#define NO_DAMAGE UINT64_MAX
#define FURTHER_DAMAGE (TRC_WHOLE_FILE - 1)
#define REMEDY "The rest has been read. If there is a better copy of the file, use that."

typedef struct {
    trc_task task;
    uint32_t file;
    trc_log_file *state;
    trc_record_taker taker;
    /* While it looks for the next record */
    uint64_t damage_start;
    const char *damage;
    trc_log_mark damage_mark;
    bool is_seeking;
    /* By a short payload's size: the checksum of a sound header that had it, or 0 */
    uint32_t header_crcs[SHORT_PAYLOAD];
} stream;

typedef struct {
    const uint8_t *bytes;
    size_t size, at;
    uint64_t offset;
    bool is_last;
    size_t sound_end; /* of the short records that have been checked ahead */
    size_t wanted;    /* the size of a record that it has only the start of */
} piece;

static const trc_crc32c *crc_of(const stream *self) {
    return &self->task.query->trial->crc;
}

static trc_log_mark mark_of(const stream *self, const piece *in, size_t start, size_t size) {
    return (trc_log_mark){in->offset + start, (uint32_t)size,
                          trc_crc32c_extend(crc_of(self), 0, in->bytes + start, size)};
}

/* Damage */

static trc_status note(stream *self, uint64_t offset, const trc_error *cause) {
    trc_problems *problems = &self->task.query->trial->problems;
    if (self->state->records.damaged < MOST_TOLD)
        return trc_problems_note(problems, self->task.request.path, offset, cause->message, REMEDY);
    trc_error further;
    trc_error_set(&further, "it is damaged in %" PRId64 " more places, the last at byte %" PRIu64,
                  self->state->records.damaged + 1 - MOST_TOLD, offset);
    return trc_problems_note(problems, self->task.request.path, FURTHER_DAMAGE, further.message, REMEDY);
}

static void begin_damage(stream *self, piece *in, const char *phrase, size_t size) {
    if (self->damage_start == NO_DAMAGE) {
        self->damage_start = in->offset + in->at;
        self->damage = phrase;
        self->damage_mark = mark_of(self, in, in->at, size < LARGEST_PIECE ? size : LARGEST_PIECE);
    }
    self->is_seeking = true;
    in->at++;
}

static trc_status tell_of_damage(stream *self, uint64_t end) {
    trc_error cause;
    trc_error_set(&cause, "the record at byte %" PRIu64 " %s, so %" PRIu64 " bytes were skipped",
                  self->damage_start, self->damage, end - self->damage_start);
    return note(self, self->damage_start, &cause);
}

static trc_status end_damage(stream *self, uint64_t end) {
    TRC_TRY(tell_of_damage(self, end));
    self->damage_start = NO_DAMAGE;
    return self->state->records.damaged++ < MOST_TOLD ? TRC_ARRAY_ADD(&self->state->damage, self->damage_mark)
                                                      : TRC_OK;
}

/* Moves to the next header; or else to where one might begin that the piece has only part of. */
static bool seek_header(const stream *self, piece *in, uint64_t *record_size) {
    for (; in->size - in->at >= TRC_RECORD_HEADER_SIZE; in->at++)
        if (trc_load_u64(in->bytes + in->at) - 1 < TRC_MAX_LOG_RECORD_SIZE &&
            trc_record_decode_header(crc_of(self), in->bytes + in->at, record_size))
            return true;
    return false;
}

/* A record that runs past the file's end has lost bytes, and is not merely unfinished, if a whole one
 * follows.
 */
static bool precedes_a_record(const stream *self, piece rest) {
    uint64_t size = 0;
    for (rest.at++; seek_header(self, &rest, &size); rest.at++)
        if (size <= rest.size - rest.at)
            return true;
    return false;
}

/* Records */

static trc_status take_record(stream *self, piece *in, size_t size) {
    const uint8_t *bytes = in->bytes + in->at;
    const uint64_t offset = in->offset + in->at;
    const trc_span payload = {bytes + TRC_RECORD_HEADER_SIZE, size - TRC_RECORD_FRAMING_SIZE};
    const trc_log_record record = {self->file, offset + TRC_RECORD_HEADER_SIZE, payload,
                                   trc_crc32c_extend(crc_of(self), 0, payload.bytes, payload.size)};
    const uint32_t footer = trc_load_u32(payload.bytes + payload.size);
    const bool is_checked = footer == trc_record_checked_footer(record.crc);
    if (!is_checked && footer != TRC_RECORD_UNCHECKED_FOOTER) {
        begin_damage(self, in, "does not match its checksum", size);
        return TRC_OK;
    }
    if (self->damage_start != NO_DAMAGE)
        TRC_TRY(end_damage(self, offset));
    trc_error phrase;
    const trc_status status =
        self->taker.take != NULL ? self->taker.take(self->taker.context, &record, &phrase) : TRC_OK;
    if (status != TRC_OK && status != TRC_DAMAGED)
        return status;
    in->at += size;
    self->state->read_to = offset + size;
    if (status == TRC_OK) {
        ++*(is_checked ? &self->state->records.sound : &self->state->records.unchecked);
        return TRC_OK;
    }
    trc_error cause;
    trc_error_set(&cause, "the record at byte %" PRIu64 " %s", offset, phrase.message);
    TRC_TRY(note(self, offset, &cause));
    self->state->records.damaged++;
    return TRC_OK;
}

/* Of the records from `start` on that are short, whole and sound. */
static size_t end_of_sound(const stream *self, const piece *in, size_t start) {
    const trc_crc32c *crc = crc_of(self);
    const uint8_t *const end = in->bytes + in->size;
    const uint8_t *at = in->bytes + start;
    while (end - at >= TRC_RECORD_FRAMING_SIZE) {
        const uint64_t size = trc_load_u64(at);
        const uint32_t header_crc = trc_load_u32(at + sizeof size);
        const uint8_t *payload = at + TRC_RECORD_HEADER_SIZE;
        if (size >= SHORT_PAYLOAD || header_crc == 0 || header_crc != self->header_crcs[size] ||
            (size_t)(end - at) - TRC_RECORD_FRAMING_SIZE < size ||
            trc_load_u32(payload + size) !=
                trc_record_checked_footer(trc_crc32c_extend(crc, 0, payload, (size_t)size)))
            break;
        at += TRC_RECORD_FRAMING_SIZE + size;
    }
    return (size_t)(at - in->bytes);
}

static void skim_records(stream *self, piece *in) {
    if (in->sound_end <= in->at)
        in->sound_end = end_of_sound(self, in, in->at);
    trc_sound_records records = {.file = self->file, .rest = {in->bytes + in->at, in->sound_end - in->at}};
    self->taker.skim(self->taker.context, &records);
    if (records.count == 0)
        return;
    in->at = in->sound_end - records.rest.size;
    self->state->read_to = in->offset + in->at;
    self->state->last_crc =
        trc_crc32c_extend(crc_of(self), 0, records.last_payload.bytes, records.last_payload.size);
    self->state->records.sound += records.count;
}

/* For a record whose header is sound. */
static trc_status take_and_skim(stream *self, piece *in, size_t size) {
    const size_t payload_size = size - TRC_RECORD_FRAMING_SIZE;
    const bool may_skim = self->taker.skim != NULL && payload_size < SHORT_PAYLOAD;
    if (may_skim)
        self->header_crcs[payload_size] = trc_load_u32(in->bytes + in->at + sizeof(uint64_t));
    TRC_TRY(take_record(self, in, size));
    if (may_skim && self->damage_start == NO_DAMAGE)
        skim_records(self, in);
    return TRC_OK;
}

static trc_status take_piece(stream *self, piece *in) {
    for (uint64_t size = 0; in->size - in->at >= TRC_RECORD_HEADER_SIZE;) {
        if (self->is_seeking && !seek_header(self, in, &size))
            break;
        self->is_seeking = false;
        if (!trc_record_decode_header(crc_of(self), in->bytes + in->at, &size)) {
            begin_damage(self, in, "has a damaged header", TRC_RECORD_HEADER_SIZE);
        } else if (size > TRC_MAX_LOG_RECORD_SIZE) {
            begin_damage(self, in, "is over the limit of 128 MiB", TRC_RECORD_HEADER_SIZE);
        } else if (size <= in->size - in->at) {
            TRC_TRY(take_and_skim(self, in, (size_t)size));
        } else if (in->is_last && precedes_a_record(self, *in)) {
            begin_damage(self, in, "is cut short", in->size - in->at);
        } else {
            in->wanted = (size_t)size;
            break;
        }
    }
    return TRC_OK;
}

static void mark_tail(stream *self, const piece *in) {
    if (self->state->read_to <= in->offset)
        return;
    const size_t end = (size_t)(self->state->read_to - in->offset);
    const size_t size = end < TAIL_MARK_SIZE ? end : TAIL_MARK_SIZE;
    self->state->tail = mark_of(self, in, end - size, size);
}

static trc_status end(stream *self) {
    return self->taker.end != NULL ? self->taker.end(self->taker.context) : TRC_OK;
}

static trc_status receive(trc_task *task, const trc_reply *reply) {
    stream *self = (stream *)task;
    if (reply->outcome != TRC_REPLY_OK) {
        TRC_TRY(trc_task_note_failure(task, reply));
        return end(self);
    }
    trc_problems *problems = &task->query->trial->problems;
    trc_problems_clear(problems, task->request.path, TRC_WHOLE_FILE);
    if (self->state->ends_in_damage)
        trc_problems_clear(problems, task->request.path, self->state->read_to);
    self->state->ends_in_damage = false;

    piece in = {.bytes = reply->bytes,
                .size = reply->size,
                .offset = task->request.offset,
                .is_last = reply->size < task->request.size};
    const trc_status status = take_piece(self, &in);
    mark_tail(self, &in);
    TRC_TRY(status);
    if (!in.is_last) {
        const uint64_t size = task->request.size < LARGEST_PIECE / 4 ? 4 * task->request.size : LARGEST_PIECE;
        trc_task_read_more(task, in.offset + in.at, in.wanted > size / 2 ? in.wanted + size / 2 : size);
        return TRC_OK;
    }
    /* It may yet be filled in, by a copy that made room first, so the next read starts from it again. */
    self->state->ends_in_damage = self->damage_start != NO_DAMAGE;
    if (self->state->ends_in_damage)
        TRC_TRY(tell_of_damage(self, in.offset + (self->is_seeking ? in.size : in.at)));
    return end(self);
}

trc_status trc_record_stream_start(trc_query *query, uint32_t file, trc_log_file *state,
                                   trc_record_taker taker) {
    const trc_request request = {TRC_REQUEST_READ, query->trial->catalog.file_paths.texts.items[file],
                                 state->read_to, FIRST_PIECE};
    stream *self = trc_task_new(query, sizeof *self, request, receive);
    if (self == NULL)
        return TRC_NO_MEMORY;
    self->file = file;
    self->state = state;
    self->taker = taker;
    self->damage_start = NO_DAMAGE;
    return TRC_OK;
}

trc_message_place trc_message_place_of(const trc_crc32c *crc, const trc_log_record *record, trc_span message,
                                       bool is_tensor) {
    const uint32_t start = message.size > 0 ? (uint32_t)(message.bytes - record->payload.bytes) : 0;
    const uint32_t size = (uint32_t)message.size;
    /* The record's checksum will do, unless the message is one of many in it. */
    if (size == 0 || size >= record->payload.size / 2)
        return (trc_message_place){record->offset, record->file, (uint32_t)record->payload.size,
                                   record->crc,    start,        size,
                                   is_tensor};
    return (trc_message_place){record->offset + start,
                               record->file,
                               size,
                               trc_crc32c_extend(crc, 0, message.bytes, size),
                               0,
                               size,
                               is_tensor};
}
