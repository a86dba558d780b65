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

/* These three do what those two would, for float32 numbers that only carry their tags on to later steps in
 * the same file. The first is asked beforehand, and the last is told afterwards of their latest time. */
bool trc_attempts_may_go_on(const trc_log_origin *origin);

/* False, with nothing done, for any other number. */
static inline bool trc_log_tag_go_on(trc_log_tag *tag, const trc_track_point *point, uint32_t file,
                                     uint32_t attempt) {
    const bool is_weighed = tag->start.is_sought || (tag->start.seen == 0 && tag->start.stride > 0);
    if (tag->track == NULL || tag->file != file || is_weighed || point->step <= tag->highest_step ||
        !trc_point_track_add_next(tag->track, point, file, attempt))
        return false;
    tag->highest_step = point->step;
    return true;
}

void trc_attempts_note_going_on(const trc_log_origin *origin, double latest_time);

/* For a marker that says that the job starts again from this step. */
trc_status trc_attempts_purge(trc_log_origin origin, int64_t step);

/* For when every file has been read. */
void trc_attempts_finish(trc_trial *trial);

/* False once the folder is past the attempt that the trial was opened at. */
bool trc_attempts_are_shown(trc_log_origin origin);

#endif
