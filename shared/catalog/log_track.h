/* What a TensorBoard log or a tfdbg dump holds of one tensor in one mode. Such files have no index, so all
 * that a series needs is kept in memory, and only the bulky content is read again. */
#ifndef TRC_LOG_TRACK_H
#define TRC_LOG_TRACK_H

#include "base/limits.h"
#include "tensor/statistic.h"

typedef enum {
    TRC_LOGGED_NUMBER,
    TRC_LOGGED_TENSOR, /* text too; and an op's output, of which a dump may have only some counts */
    TRC_LOGGED_HISTOGRAM,
    TRC_LOGGED_IMAGES,
} trc_logged_form;

typedef struct {
    int64_t step;
    double wall_time, number;
} trc_log_point;

/* A message within some bytes of a file, whose checksum tells whether they are still what they were. */
typedef struct {
    uint64_t offset;
    uint32_t file, size, crc; /* the size is 0 if there is no such message */
    uint32_t message_start, message_size;
    bool is_tensor;
} trc_log_place;

/* The rest of a point that is not a number. */
typedef struct {
    trc_figures figures;
    trc_log_place place;
    uint32_t order;  /* of execution, within the step */
    trc_dtype dtype; /* 0 if it is not known */
} trc_log_detail;

/* Neighbouring points of one file and attempt. */
typedef struct {
    size_t first_point;
    uint32_t file, attempt;
} trc_log_stretch;

/* Start from zeros and a form. A step may have any number of points, which are its repeats, from 0. */
typedef struct {
    trc_logged_form form;
    trc_dtype dtype;                   /* of the latest point; or the widest, of numbers */
    TRC_ARRAY(trc_log_point) points;   /* file after file, as they were written */
    TRC_ARRAY(trc_log_detail) details; /* by point, unless they are numbers */
    TRC_ARRAY(trc_log_stretch) stretches;
    size_t rising_count; /* of the points before the first whose step falls */
    bool has_laps;       /* one file went over its own steps again, as a count within the epoch does */
    /* These two hold once it is settled. */
    bool is_shared;    /* by files that were written at once */
    uint32_t *by_step; /* each point's index, by step and repeat; NULL if no step falls */
} trc_log_track;

/* Hosts hold a step as a double, so this rounds one of over 53 bits. False if it is beyond the limit. */
static inline bool trc_log_step_fits(int64_t *step) {
    if (*step < -TRC_MAX_LOG_STEP || *step > TRC_MAX_LOG_STEP)
        return false;
    *step = (int64_t)(double)*step;
    return true;
}

/* `detail` is NULL for a number. */
trc_status trc_log_track_add(trc_log_track *track, trc_log_point point, const trc_log_detail *detail,
                             uint32_t file, uint32_t attempt);

/* One of a track's points; all zeros for none. */
typedef struct {
    const trc_log_track *track;
    const trc_log_point *point;
    const trc_log_detail *detail; /* NULL for a number */
} trc_logged;

trc_logged trc_log_track_at(const trc_log_track *track, size_t index);

/* Both try only the points from `least_step` on. The first gives the count of points if none passes. */
typedef bool trc_logged_test(const void *context, const trc_log_stretch *stretch, trc_logged logged);
size_t trc_log_track_find_first(const trc_log_track *track, int64_t least_step, trc_logged_test *passes,
                                const void *context);
void trc_log_track_remove(trc_log_track *track, int64_t least_step, trc_logged_test *passes,
                          const void *context);

/* After a change, and before any of the next four. */
trc_status trc_log_track_settle(trc_log_track *track);

/* A rank is a point's place by step and repeat. */
static inline size_t trc_log_track_index(const trc_log_track *track, size_t rank) {
    return track->by_step != NULL ? track->by_step[rank] : rank;
}

static inline int64_t trc_log_track_step(const trc_log_track *track, size_t rank) {
    return track->points.items[trc_log_track_index(track, rank)].step;
}

/* The rank of the first point whose step is at least this. */
size_t trc_log_track_seek(const trc_log_track *track, int64_t step);

/* `track` may be NULL. */
trc_logged trc_log_track_find(const trc_log_track *track, int64_t step, size_t repeat);

/* Whether its points were written in the order of their ranks. */
static inline bool trc_log_track_is_in_order(const trc_log_track *track) {
    return track->by_step == NULL && !track->is_shared;
}

/* Orders two points of one track as they were written. Files that were written at once are merged. */
int trc_logged_compare(trc_logged a, trc_logged b);

trc_figures trc_logged_figures(trc_logged logged);
unsigned trc_logged_flags(trc_logged logged);
uint32_t trc_logged_attempt(trc_logged logged);

/* And not only figures or buckets. */
bool trc_logged_has_value(trc_logged logged);

void trc_log_track_free(trc_log_track *track); /* accepts NULL */

#endif
