#include "trial/log_track.h"

#include <math.h>
#include <stdlib.h>

/* By less than other arrays, since these are nearly all of a log's memory. */
static trc_status grow(trc_log_track *track) {
    const size_t capacity = track->points.capacity + track->points.capacity / 4 + 4;
    trc_log_point *moved = capacity < SIZE_MAX / 2 / sizeof *moved
                               ? realloc(track->points.items, capacity * sizeof *moved)
                               : NULL;
    if (moved == NULL)
        return TRC_NO_MEMORY;
    track->points.items = moved;
    track->points.capacity = capacity;
    return TRC_OK;
}

trc_status trc_log_track_add(trc_log_track *track, trc_log_point point, const trc_log_detail *detail,
                             uint32_t attempt) {
    const size_t starts = track->attempts.count;
    if (track->points.count == track->points.capacity)
        TRC_TRY(grow(track));
    if (attempt != (starts > 0 ? track->attempts.items[starts - 1].attempt : 0))
        TRC_TRY(TRC_ARRAY_ADD(&track->attempts, (trc_attempt_start){track->points.count, attempt}));
    if (detail != NULL)
        TRC_TRY(TRC_ARRAY_ADD(&track->details, *detail));
    track->points.items[track->points.count++] = point;
    return TRC_OK;
}

void trc_log_track_cut(trc_log_track *track, int64_t step) {
    const size_t count = track->points.count = trc_log_track_seek(track, step);
    track->details.count = track->form != TRC_LOGGED_NUMBER ? count : 0;
    while (track->attempts.count > 0 && track->attempts.items[track->attempts.count - 1].first_point >= count)
        track->attempts.count--;
}

size_t trc_log_track_seek(const trc_log_track *track, int64_t step) {
    const trc_log_point *points = track->points.items;
    const size_t count = track->points.count;
    if (count == 0 || step <= points[0].step)
        return 0;
    if (step > points[count - 1].step)
        return count;
    /* Most tags are logged at even intervals. */
    const double share = (double)(step - points[0].step) / (double)(points[count - 1].step - points[0].step);
    size_t at = (size_t)(share * (double)(count - 1) + 0.5);
    if (points[at].step != step)
        TRC_SEEK(at, count, points[at].step < step);
    return at;
}

trc_logged trc_log_track_at(const trc_log_track *track, size_t index) {
    return (trc_logged){track, &track->points.items[index],
                        track->form != TRC_LOGGED_NUMBER ? &track->details.items[index] : NULL};
}

trc_logged trc_log_track_find(const trc_log_track *track, int64_t step) {
    const size_t at = track != NULL ? trc_log_track_seek(track, step) : 0;
    if (track == NULL || at == track->points.count || track->points.items[at].step != step)
        return (trc_logged){0};
    return trc_log_track_at(track, at);
}

trc_figures trc_logged_figures(trc_logged logged) {
    if (logged.detail != NULL)
        return logged.detail->figures;
    const trc_stats stats = trc_stats_of_one(logged.point->number);
    return trc_figures_of(logged.track->dtype, &stats);
}

unsigned trc_logged_flags(trc_logged logged) {
    if (logged.detail == NULL && isfinite(logged.point->number))
        return 0;
    return (unsigned)trc_logged_figures(logged).of[TRC_STAT_FLAGS];
}

uint32_t trc_logged_attempt(trc_logged logged) {
    const trc_attempt_start *starts = logged.track->attempts.items;
    const size_t index = (size_t)(logged.point - logged.track->points.items);
    size_t later = 0;
    TRC_SEEK(later, logged.track->attempts.count, starts[later].first_point <= index);
    return later > 0 ? starts[later - 1].attempt : 0;
}

bool trc_logged_has_value(trc_logged logged) {
    return logged.detail == NULL ||
           (logged.track->form != TRC_LOGGED_HISTOGRAM && logged.detail->place.size > 0);
}

void trc_log_track_free(trc_log_track *track) {
    if (track == NULL)
        return;
    free(track->points.items);
    free(track->details.items);
    free(track->attempts.items);
    free(track);
}
