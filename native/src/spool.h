/* Writes files on a background thread, in order, behind a queue that is bounded in bytes.
 * All functions are for one producing thread. */
#ifndef TRC_SPOOL_H
#define TRC_SPOOL_H

#include "lock.h"

typedef struct trc_spool trc_spool;

/* It writes only while `claim`, which may be NULL, holds. That and `folder` must outlive the spool. The
 * caller passes *spool to trc_spool_free. */
trc_status trc_spool_new(const trc_folder *folder, const trc_lock *claim, size_t queue_size_bytes,
                         trc_spool **spool, trc_error *error);

/* One file at a time: begin, append, publish. These wait while the queue is full. Once a write has failed,
 * nothing more is written, and they report that failure. */
void trc_spool_begin(trc_spool *spool, const char *path);
trc_status trc_spool_append(trc_spool *spool, const void *bytes, size_t size, trc_error *error);
trc_status trc_spool_publish(trc_spool *spool, trc_error *error);

/* All three at once. */
trc_status trc_spool_write_text(trc_spool *spool, const char *path, const char *text, trc_error *error);

/* Between files: has the background thread call `job` in its turn, with a copy of `bytes`. Its failure counts
 * as a write's. The second function also waits for it. */
typedef trc_status trc_spool_job(void *context, trc_span bytes, trc_error *error);
trc_status trc_spool_send(trc_spool *spool, trc_spool_job *job, void *context, trc_span bytes,
                          trc_error *error);
trc_status trc_spool_run(trc_spool *spool, trc_spool_job *job, void *context, trc_span bytes,
                         trc_error *error);

/* Waits until every published file is in place. */
trc_status trc_spool_drain(trc_spool *spool, trc_error *error);

/* Finishes the published files and discards any other. Accepts NULL. */
void trc_spool_free(trc_spool *spool);

#endif
