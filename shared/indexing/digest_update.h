/* What it takes to bring one worker's digest up to date. The trial's digest should have been verified first.
 */
#ifndef TRC_DIGEST_UPDATE_H
#define TRC_DIGEST_UPDATE_H

#include "catalog/steps.h"
#include "digest/digest_writer.h"

typedef enum {
    TRC_UPDATE_NOT_NEEDED,
    TRC_UPDATE_NEEDED,
    TRC_UPDATE_NEEDED_IF_STOPPED, /* a job keeps this digest, and may be running still */
    TRC_UPDATE_BLOCKED,           /* its journal cannot be read, or is of a later version */
} trc_digest_update_kind;

typedef struct {
    trc_digest_update_kind kind;
    const char *worker;     /* its name, which belongs to the trial */
    trc_step_numbers steps; /* global, ascending */
    trc_manifest manifest;  /* to go on from */
    trc_texts set_aside;    /* the paths of damaged segments that it leaves out; they belong to the trial */
} trc_digest_update;

/* `now` is in seconds since 1970. The caller releases `update`, after a failure too. */
trc_status trc_digest_update_prepare(const trc_trial *trial, uint32_t worker, double now,
                                     trc_digest_update *update);

/* The step below which a digest is whole, once an update has been carried out in full. */
int64_t trc_digest_update_end_step(const trc_trial *trial);

/* Gives the digest writer to add the steps to. The caller frees it, after a failure too. */
trc_status trc_digest_update_begin(const trc_trial *trial, const trc_digest_update *update, trc_store *store,
                                   trc_digest_writer **digest_writer, trc_error *error);

void trc_digest_update_release(trc_digest_update *update);

#endif
