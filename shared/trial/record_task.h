/* Reads one record, of any size, in bounded pieces. Damage becomes a problem of the trial. */
#ifndef TRC_RECORD_TASK_H
#define TRC_RECORD_TASK_H

#include "format/event.h"
#include "trial/query.h"

typedef struct trc_record_task trc_record_task;

typedef struct {
    /* Optional. `event` dies when the call returns. */
    trc_status (*begin)(trc_record_task *task, const trc_event *event);
    /* Optional: without it, a large record's content is not fetched. Pieces come in order, and all but the
     * last are whole blocks of the statistics kernel. */
    trc_status (*content)(trc_record_task *task, const uint8_t *bytes, size_t size);
    /* Called last, once. If `failure` is not NULL, what came before cannot be trusted. */
    trc_status (*end)(trc_record_task *task, const trc_error *failure);
    /* Optional; frees what the task owns, whether or not it has ended. */
    void (*release)(trc_record_task *task);
} trc_record_consumer;

/* The first member of a consumer's own task. Its fields are private. */
struct trc_record_task {
    trc_task task;
    const trc_record_consumer *consumer;
    uint64_t offset, size;
    uint32_t tensor, kind; /* what the catalog expects here; `tensor` may be TRC_NO_ID */
    int64_t step;
    bool misplaced;
    trc_event_layout layout;
    trc_bytes frame; /* the record less its content */
    uint64_t content_read;
    uint32_t footer, crc;
};

/* Both give `task_size` zeroed bytes that the query owns, or NULL when out of memory. */

/* Reads the record that a catalog entry points to, and checks that it is the one promised. */
void *trc_record_task_for_entry(trc_query *query, size_t task_size, uint32_t tensor, const trc_entry *entry,
                                const trc_record_consumer *consumer);

void *trc_record_task_at(trc_query *query, size_t task_size, const char *path, uint64_t offset, uint64_t size,
                         const trc_record_consumer *consumer);

/* Decodes a record that is all in memory, and whose header is sound. `content` may be NULL.
 * A message completes the phrase "the record ...". On success the caller releases `event`. */
trc_status trc_record_decode(const trc_crc32c *crc, const uint8_t *record, size_t size, trc_event *event,
                             const uint8_t **content, trc_error *error);

trc_status trc_record_note_damage(trc_trial *trial, const char *path, uint64_t offset, const char *phrase);

#endif
