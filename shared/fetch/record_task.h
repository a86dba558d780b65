/* Reads one record, of any size, in bounded pieces. Damage becomes a problem of the trial. */
#ifndef TRC_RECORD_TASK_H
#define TRC_RECORD_TASK_H

#include "fetch/query.h"
#include "format/chunks.h"
#include "format/event.h"

/* A record that the catalog promises. */
typedef struct {
    uint32_t part, tensor, kind;
    trc_place place;
    bool is_in_digest;
    uint32_t crc;               /* of its payload, if so */
    const uint32_t *chunk_crcs; /* borrowed, until a task has been made; NULL if the digest has none */
    size_t chunk_crc_count;
    const trc_message_place *message; /* in place of all those, for a point: see message_task.h */
} trc_record_place;

typedef struct trc_record_task trc_record_task;

typedef struct {
    /* Optional. `event` dies when the call returns. */
    trc_status (*begin)(trc_record_task *task, const trc_event *event);
    /* Optional: without it, a large record's content is fetched only if its checksum needs that. Pieces come
     * in order, and all but the last are whole chunks of the statistics kernel. */
    trc_status (*content)(trc_record_task *task, const uint8_t *bytes, size_t size);
    /* Called last, once. If `failure` is not NULL, what came before cannot be trusted. */
    trc_status (*end)(trc_record_task *task, const trc_error *failure);
    /* Optional; frees what the task owns, whether or not it has ended. */
    void (*release)(trc_record_task *task);
    bool wants_crc; /* even if there is none to compare it with */
} trc_record_consumer;

/* The first member of a consumer's own task. Its fields are private, but for the last five. */
struct trc_record_task {
    trc_task task;
    const trc_record_consumer *consumer;
    uint64_t offset, size;
    trc_record_place promised; /* its tensor is TRC_NO_ID if there is no promise */
    bool misplaced;
    trc_event_layout layout;
    trc_bytes frame; /* the record less its content */
    uint64_t content_read;
    trc_chunker chunker;
    uint32_t footer;
    bool file_is_missing;
    bool has_had_enough; /* a consumer sets it to get no more content */
    /* Once it has ended well */
    trc_ids chunk_crcs; /* if it has a checksum or its consumer wants one, and its content is large */
    uint32_t crc;       /* if all the content came */
    bool has_checksum;
};

/* Both give `task_size` zeroed bytes that the query owns, or NULL when out of memory. */

/* Also checks that the record is the one promised. */
void *trc_record_task_for(trc_query *query, size_t task_size, const trc_record_place *record,
                          const trc_record_consumer *consumer);

void *trc_record_task_at(trc_query *query, size_t task_size, const char *path, uint64_t offset, uint64_t size,
                         const trc_record_consumer *consumer);

/* Where the content lies in the file, once a large record has begun; 0 if the record was read in one piece.
 */
uint64_t trc_record_task_content_offset(const trc_record_task *task);

/* For a task from trc_record_task_at, whose payload's checksum the digest has. */
void trc_record_task_expect_crc(trc_record_task *task, uint32_t crc);

/* Decodes a record that is all in memory, and whose header is sound.
 * A message completes the phrase "the record ...". On success the caller releases `event`. */
trc_status trc_record_decode(const trc_crc32c *crc, const uint8_t *record, size_t size, trc_event *event,
                             trc_error *error);

/* For a query that has read a chunk by itself and found it unsound. Notes that, and gives the query's
 * failure. */
trc_status trc_record_fail_checksum(trc_query *query, const trc_record_place *record, const char *path);

trc_status trc_record_note_damage(trc_trial *trial, const char *path, uint64_t offset, const char *phrase);

#endif
