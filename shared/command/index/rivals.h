/* Keeps `trialscope index` and a job from writing one digest, on whichever machines they run. */
#ifndef TRC_RIVALS_H
#define TRC_RIVALS_H

#include "command/framework/disk_store.h"

/* A store that passes each change on to the disk, until a job has come. All zeros may be released. */
typedef struct {
    trc_store store;
    trc_disk_store *disk;
    trc_bytes holders; /* the first lines of the jobs' leases, as they were at the start */
    bool has_lock;
} trc_guarded_store;

/* Fails if another `index` is at work; or a job, as far as that matters. The caller releases `guarded`. */
trc_status trc_guarded_store_open(trc_disk_store *disk, bool job_has_stopped, trc_guarded_store *guarded);
void trc_guarded_store_release(trc_guarded_store *guarded);

#endif
