/* Puts a log's points into their tracks, and tells a restart from a run that goes on. A point replaces those
 * of its tag from its step on, as in TensorBoard. What it replaces belongs to an earlier attempt, which a
 * trial that is opened at that attempt still shows. */
#ifndef TRC_ATTEMPTS_H
#define TRC_ATTEMPTS_H

#include "trial/trial.h"

/* Where and when an event comes from. */
typedef struct {
    trc_trial *trial;
    size_t folder; /* among the log's */
    uint32_t file;
    double wall_time;
} trc_log_origin;

/* `detail` is NULL for a number. */
trc_status trc_attempts_add(trc_log_origin origin, uint32_t tag, trc_logged_form form, trc_dtype dtype,
                            trc_log_point point, const trc_log_detail *detail);

/* For a marker that says that the job starts again from this step. */
void trc_attempts_purge(trc_log_origin origin, int64_t step);

/* False once the folder is past the attempt that the trial was opened at. */
bool trc_attempts_are_shown(trc_log_origin origin);

#endif
