/* What shows that a job was restarted, and which earlier points it then abandoned. */
#ifndef TRC_RESTARTS_H
#define TRC_RESTARTS_H

#include "load/tensorboard/state.h"

/* Whether one file's last point came before another file was opened. If not, both were written at once. */
bool trc_log_file_precedes(const trc_tensorboard_log *log, uint32_t earlier, uint32_t later);

/* Whether a marker, of this step and time, applies to a point in another file. What was written after it is
 * another rank's or an evaluator's; unless the file is that of the job which it replaces, and which was slow
 * to die. */
bool trc_marker_reaches(const trc_event_file *file, const trc_track_point *point, int64_t step,
                        double wall_time);

/* For a tag's first point in a new file, before the track takes it. */
trc_log_start trc_log_start_after(const trc_point_track *track);

/* Whether such a start has had no step yet; and whether it ceased to be sought before it had one. */
bool trc_log_start_is_awaited(const trc_log_start *start);
bool trc_log_start_was_given_up(const trc_log_start *start);

/* Takes the tag's steps in that file until they advance steadily, and then gives true. A point that stands
 * alone, as a final metric at step 0 does, is no start. */
bool trc_log_start_take(trc_log_start *start, int64_t step);

/* Whether the file of the point at `first` logged many points a step, as under the epoch, and ended at this
 * step. A file that starts there only carries the step on. */
bool trc_log_ends_within_step(const trc_point_track *track, size_t first, int64_t step);

/* Fills in where the job went back to, from a training tag and the first of its points that are replaced. */
void trc_restart_go_back(trc_restart *restart, const trc_tensorboard_log *log, const trc_point_track *track,
                         size_t first_replaced, int64_t step);

/* How far a track, of whatever tag, had come before the restart. */
int64_t trc_restart_highest_step(const trc_restart *restart, const trc_point_track *track);

/* Given that: whether it counts something coarser than training does; the least of its steps that the restart
 * can have abandoned; and whether a point of it was logged in the part of training that the job does again.
 */
bool trc_restart_counts_epochs(const trc_restart *restart, int64_t highest_step);
int64_t trc_restart_least_step(const trc_restart *restart, int64_t highest_step);
bool trc_restart_abandons(const trc_restart *restart, const trc_track_point *point, int64_t highest_step);

/* For an event in another folder of the run. */
bool trc_restart_precedes(const trc_restart *restart, const trc_event_file *file, double wall_time);

#endif
