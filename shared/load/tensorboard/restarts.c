#include "load/tensorboard/restarts.h"

#include <math.h>

/* How many times the usual gap between a tag's steps is still steady. */
enum { MOST_STRIDES = 2 };

bool trc_log_file_precedes(const trc_tensorboard_log *log, uint32_t earlier, uint32_t later) {
    return earlier != later && log->files.items[earlier].last_point_time <= log->files.items[later].opened_by;
}

bool trc_marker_reaches(const trc_event_file *file, const trc_track_point *point, int64_t step,
                        double wall_time) {
    if (file->has_loss)
        return file->first_step < step || file->last_point_time <= wall_time;
    return point->wall_time <= wall_time;
}

trc_log_start trc_log_start_after(const trc_point_track *track) {
    const size_t count = track->points.count;
    if (count == 0)
        return (trc_log_start){0};
    const double span = (double)(track->points.items[count - 1].step - track->points.items[0].step);
    return (trc_log_start){.is_sought = true, .stride = count > 1 ? fmax(span / (double)(count - 1), 1) : 1};
}

bool trc_log_start_is_awaited(const trc_log_start *start) {
    return start->is_sought && start->seen == 0;
}

bool trc_log_start_was_given_up(const trc_log_start *start) {
    return !start->is_sought && start->seen == 0 && start->stride > 0;
}

bool trc_log_start_take(trc_log_start *start, int64_t step) {
    if (start->seen == 0 || step < start->latest) {
        start->step = start->latest = step;
        start->seen = 1;
    }
    if (step == start->latest)
        return false;
    const double gap = (double)(step - start->latest);
    if (start->seen == 2 && (double)(start->latest - start->step) <= MOST_STRIDES * gap)
        return true;
    start->step = start->latest;
    start->latest = step;
    start->seen = 2;
    return gap <= MOST_STRIDES * start->stride;
}

bool trc_log_ends_within_step(const trc_point_track *track, size_t first, int64_t step) {
    const trc_track_point *points = track->points.items;
    const trc_point_block *blocks = track->blocks.items;
    /* The last block is the new file's, if that has a point yet. */
    const size_t last = track->blocks.count - 1;
    const size_t end = first < blocks[last].first_point ? blocks[last].first_point : track->points.count;
    size_t place = last;
    while (blocks[place].first_point > first)
        place--;
    if (points[first].step != step || points[end - 1].step != step)
        return false;
    const size_t file_end = place < last ? blocks[place + 1].first_point : end;
    for (size_t at = blocks[place].first_point + 1; at < file_end; at++)
        if (points[at].step == points[at - 1].step)
            return true;
    return false;
}

void trc_restart_go_back(trc_restart *restart, const trc_tensorboard_log *log, const trc_point_track *track,
                         size_t first_replaced, int64_t step) {
    const trc_track_point *points = track->points.items;
    restart->goes_back = true;
    restart->is_from_start = first_replaced == 0;
    restart->step = restart->highest_step = step;
    for (size_t at = first_replaced; at < track->points.count; at++)
        restart->highest_step =
            points[at].step > restart->highest_step ? points[at].step : restart->highest_step;
    restart->replaced_from = points[first_replaced].wall_time;
    restart->kept_until = first_replaced > 0 ? points[first_replaced - 1].wall_time
                                             : log->files.items[track->blocks.items[0].file].opened_from;
}

int64_t trc_restart_highest_step(const trc_restart *restart, const trc_point_track *track) {
    int64_t highest = INT64_MIN;
    for (size_t at = track->points.count; at-- > 0;) {
        const trc_track_point *point = &track->points.items[at];
        if (point->wall_time > restart->began_by)
            continue;
        highest = point->step > highest ? point->step : highest;
        if (at < track->rising_count)
            break;
    }
    return highest;
}

bool trc_restart_counts_epochs(const trc_restart *restart, int64_t highest_step) {
    return highest_step < restart->highest_step / 2;
}

int64_t trc_restart_least_step(const trc_restart *restart, int64_t highest_step) {
    return restart->is_from_start || trc_restart_counts_epochs(restart, highest_step) ? INT64_MIN
                                                                                      : restart->step;
}

/* By the clock, since tags count different things. Steps settle what the clock cannot: an evaluator may lag
 * behind training, and an evaluation between two training points may belong to either. */
bool trc_restart_abandons(const trc_restart *restart, const trc_track_point *point, int64_t highest_step) {
    if (restart->is_from_start)
        return point->wall_time >= restart->kept_until;
    if (point->wall_time >= restart->replaced_from)
        return point->step >= trc_restart_least_step(restart, highest_step);
    return point->wall_time > restart->kept_until && point->step > restart->step;
}

/* Keras logs an epoch's validation before its training loss, so the file's own start counts too. */
bool trc_restart_precedes(const trc_restart *restart, const trc_event_file *file, double wall_time) {
    return wall_time >= restart->began_by || file->opened_by > restart->began_from ||
           (file->is_sequel && restart->idle_from > 0 && file->opened_by > restart->idle_from);
}
