/* Puts a log's points into their tracks. Every point is kept, until the log shows a restart: a marker, or a
 * later file that trains over the same steps again. What that replaces belongs to an earlier attempt, which a
 * trial that is opened at that attempt still shows. */
#ifndef TRC_ATTEMPTS_H
#define TRC_ATTEMPTS_H

#include "load/tensorboard/state.h"

/* Where and when an event comes from. */
typedef struct {
    trc_trial *trial;
    trc_tensorboard_log *log; /* its loader state */
    size_t folder;            /* among the log's */
    uint32_t file;
    double wall_time;
} trc_log_origin;

/* For every event, before its content. */
void trc_attempts_note_event(trc_log_origin origin, bool is_header);

/* `id` is a tag's. `detail` is NULL for a number. */
trc_status trc_attempts_add(trc_log_origin origin, uint32_t id, trc_point_form form, trc_dtype dtype,
                            trc_track_point point, const trc_point_detail *detail);

/* Does what those two would for a float32 number, if it only carries its tag on to a later step in the same
 * file. Otherwise it does nothing. */
bool trc_attempts_go_on(const trc_log_origin *origin, uint32_t id, const trc_track_point *point);

/* For a marker that says that the job starts again from this step. */
trc_status trc_attempts_purge(trc_log_origin origin, int64_t step);

/* For when every file has been read. */
void trc_attempts_finish(trc_trial *trial);

/* False once the folder is past the attempt that the trial was opened at. */
bool trc_attempts_are_shown(trc_log_origin origin);

#endif
