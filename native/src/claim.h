/* A worker's hold on a trial's folder, from opening to closing. */
#ifndef TRC_CLAIM_H
#define TRC_CLAIM_H

#include "folder.h"
#include "format/collections.h"

/* Keeps `trialscope index` out until the folder is closed. Fails with TRC_EXISTS if it is at work. */
trc_status trc_claim_folder(const trc_folder *folder, trc_error *error);

/* For a new recording. Fails with TRC_EXISTS if the folder has one already. */
trc_status trc_claim_new(const trc_folder *folder, const char *worker, const trc_collections *collections,
                         trc_error *error);

/* Keeps out any other process that would resume this worker, until trc_folder_unlock or its death. */
trc_status trc_claim_lock(const trc_folder *folder, const char *worker, int *descriptor, trc_error *error);

/* Marks the worker as finished, and the run as ended if it is the last; and undoes that. */
trc_status trc_claim_close(const trc_folder *folder, const char *worker, size_t worker_count,
                           trc_error *error);
void trc_claim_reopen(const trc_folder *folder, const char *worker);

#endif
