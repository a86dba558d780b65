/* Writes files on a background thread, in order, behind a queue that is bounded in bytes.
 * All functions are for one producing thread. */
#ifndef TRC_WRITE_QUEUE_H
#define TRC_WRITE_QUEUE_H

#include "system/lease.h"

typedef struct trc_write_queue trc_write_queue;

/* It writes only while `lease`, which may be NULL, holds. That and `folder` must outlive the queue. The
 * caller passes *queue to trc_write_queue_free. */
trc_status trc_write_queue_new(const trc_folder *folder, trc_lease *lease, size_t queue_size_bytes,
                               trc_write_queue **queue, trc_error *error);

/* One file at a time: begin, append, publish. These wait while the queue is full. Once a write has failed,
 * nothing more is written, and they report that failure. */
void trc_write_queue_begin(trc_write_queue *queue, const char *path);
trc_status trc_write_queue_append(trc_write_queue *queue, const void *bytes, size_t size, trc_error *error);
trc_status trc_write_queue_publish(trc_write_queue *queue, trc_error *error);

/* In place of appending: gives room for at least one byte, and lowers *size to what fits. The caller fills
 * it, and commits. */
trc_status trc_write_queue_reserve(trc_write_queue *queue, uint8_t **room, size_t *size);
trc_status trc_write_queue_commit(trc_write_queue *queue, size_t size, trc_error *error);

/* Begins, appends and publishes. */
trc_status trc_write_queue_write_text(trc_write_queue *queue, const char *path, const char *text,
                                      trc_error *error);

/* Between files: has the background thread call `job` in its turn, with a copy of `bytes`. Its failure counts
 * as a write's. The second function also waits for it. */
typedef trc_status trc_write_queue_job(void *context, trc_span bytes, trc_error *error);
trc_status trc_write_queue_send(trc_write_queue *queue, trc_write_queue_job *job, void *context,
                                trc_span bytes, trc_error *error);
trc_status trc_write_queue_run(trc_write_queue *queue, trc_write_queue_job *job, void *context,
                               trc_span bytes, trc_error *error);

/* A job may put off work on up to half the queue's size, if the same job is waiting next. It then says how
 * many bytes it holds, which take the queue's room, so that a kill loses no more than otherwise. */
bool trc_write_queue_may_hold(trc_write_queue *queue, size_t size);
void trc_write_queue_note_held(trc_write_queue *queue, size_t size);

/* True if what is waiting takes over half of the room. */
bool trc_write_queue_is_crowded(trc_write_queue *queue);

/* Waits until every published file is in place. */
trc_status trc_write_queue_drain(trc_write_queue *queue, trc_error *error);

/* Finishes the published files and discards any other. Accepts NULL. */
void trc_write_queue_free(trc_write_queue *queue);

#endif
