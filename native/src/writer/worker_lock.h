/* A worker's lock on a trial's folder, from opening to closing. */
#ifndef TRC_WORKER_LOCK_H
#define TRC_WORKER_LOCK_H

#include "system/lease.h"

/* Start from zeros and the first five members, whose pointers must outlive it. */
typedef struct {
    const trc_folder *folder;
    const char *worker;
    size_t worker_count;
    bool keeps_digest, resumes;

    trc_lock against_index; /* `trialscope index` takes the whole folder alone */
    trc_lease own;          /* keeps out any process that would resume this worker */
} trc_worker_lock;

/* Gives the worker a collections file if it has none. Fails with TRC_EXISTS if the folder is another job's.
 * The caller releases `worker_lock`, after a failure too. */
trc_status trc_worker_lock_take(trc_worker_lock *worker_lock, trc_error *error);

/* Marks the worker as finished, and the run as ended if it is the last; and undoes that. */
trc_status trc_worker_lock_close(trc_worker_lock *worker_lock, trc_error *error);
trc_status trc_worker_lock_reopen(const trc_worker_lock *worker_lock, trc_error *error);

void trc_worker_lock_release(trc_worker_lock *worker_lock);

#endif
