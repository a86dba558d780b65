/* What it takes to bring one worker's digest up to date. The trial's digest should have been verified first.
 */
#ifndef TRC_PLAN_H
#define TRC_PLAN_H

#include "catalog/steps.h"
#include "digest/digest_writer.h"

typedef enum {
    TRC_PLAN_NOTHING,
    TRC_PLAN_WORK,
    TRC_PLAN_WORK_IF_STOPPED, /* a job keeps this digest, and may be running still */
    TRC_PLAN_BLOCKED,         /* its journal cannot be read, or is of a later version */
} trc_plan_kind;

typedef struct {
    trc_plan_kind kind;
    trc_step_numbers steps; /* global, ascending */
    trc_manifest manifest;  /* to go on from */
    trc_texts set_aside;    /* the paths of damaged segments that it leaves out; they belong to the trial */
} trc_plan;

/* `now` is in seconds since 1970. The caller releases `plan`, after a failure too. */
trc_status trc_plan_make(const trc_trial *trial, uint32_t worker, double now, trc_plan *plan);

/* The step below which a digest is whole, once a plan has been carried out in full. */
int64_t trc_plan_end_step(const trc_trial *trial);

/* Gives the digest writer to add the steps to. The caller frees it, after a failure too. */
trc_status trc_plan_begin(const trc_trial *trial, uint32_t worker, const trc_plan *plan, trc_store *store,
                          trc_digest_writer **digest_writer, trc_error *error);

void trc_plan_release(trc_plan *plan);

#endif
