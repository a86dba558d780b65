/* What a worker that resumes had recorded before. */
#ifndef TRC_RESUME_STATE_H
#define TRC_RESUME_STATE_H

#include "digest/manifest.h"
#include "format/collections.h"
#include "system/folder.h"

/* All zeros is nothing to resume. */
typedef struct {
    bool exists;
    TRC_ARRAY(trc_step) steps; /* ascending */
    size_t finished_count;     /* the job may have been killed within the last */
    int64_t next_step;         /* after the last that was finished */
    uint64_t stored_size;      /* as max_bytes counts it, retired steps included */
    bool has_manifest;
    bool has_gaps; /* its digest lacks some of the steps */
    trc_manifest manifest;
    trc_collections collections; /* of all workers */
} trc_resume_state;

/* Also finishes setting files aside, if the last attempt was killed at that. The caller releases `resumed`,
 * after a failure too. */
trc_status trc_resume_state_read(const trc_folder *folder, const char *worker, trc_resume_state *resumed,
                                 trc_error *error);

/* For an attempt that begins at global step `step`: the first that it retires, and each mode's next number.
 */
int64_t trc_resume_state_first_retired(const trc_resume_state *resumed, int64_t step);
void trc_resume_state_next_mode_steps(const trc_resume_state *resumed, int64_t step,
                                      int64_t next[TRC_GLOBAL + 1]);

/* Moves the files of the steps from this one on to attempts/. */
trc_status trc_resume_state_set_aside(const trc_resume_state *resumed, const trc_folder *folder,
                                      const char *worker, int64_t step, trc_error *error);

void trc_resume_state_release(trc_resume_state *resumed);

#endif
