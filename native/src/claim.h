/* A worker's hold on a trial's folder, from opening to closing. */
#ifndef TRC_CLAIM_H
#define TRC_CLAIM_H

#include "lock.h"

/* Start from zeros and the first five members, whose pointers must outlive it. */
typedef struct {
    const trc_folder *folder;
    const char *worker;
    size_t worker_count;
    bool keeps_digest, resumes;

    trc_lock against_index; /* `trialscope index` takes the whole folder alone */
    trc_lock own;           /* keeps out any process that would resume this worker */
} trc_claim;

/* Gives the worker a collections file if it has none. Fails with TRC_EXISTS if the folder is another job's.
 * The caller releases `claim`, after a failure too. */
trc_status trc_claim_take(trc_claim *claim, trc_error *error);

/* Marks the worker as finished, and the run as ended if it is the last; and undoes that. */
trc_status trc_claim_close(const trc_claim *claim, trc_error *error);
trc_status trc_claim_reopen(const trc_claim *claim, trc_error *error);

void trc_claim_release(trc_claim *claim);

#endif
