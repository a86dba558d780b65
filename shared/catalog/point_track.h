/* One tensor in one mode, from files that have no index. All that a series needs is kept in memory, and only
 * the bulky content is read again. */
#ifndef TRC_POINT_TRACK_H
#define TRC_POINT_TRACK_H

#include "base/limits.h"
#include "tensor/statistic.h"

typedef enum {
    TRC_POINT_NUMBER,
    TRC_POINT_TENSOR, /* text too; of some, only a few counts may be known */
    TRC_POINT_HISTOGRAM,
    TRC_POINT_IMAGES,
} trc_point_form;

typedef struct {
    int64_t step;
    double wall_time, number;
} trc_track_point;

/* A message within some bytes of a file, whose checksum tells whether they are still what they were. */
typedef struct {
    uint64_t offset;
    uint32_t file, size, crc; /* the size is 0 if there is no such message */
    uint32_t message_start, message_size;
    bool is_tensor;
} trc_message_place;

/* The rest of a point that is not a number. */
typedef struct {
    trc_figures figures;
    trc_message_place place;
    uint32_t order;  /* of execution, within the step */
    trc_dtype dtype; /* 0 if it is not known */
} trc_point_detail;

/* Neighbouring points of one file and attempt. */
typedef struct {
    size_t first_point;
    uint32_t file, attempt;
} trc_point_block;

/* Start from zeros and a form. A step may have any number of points, which are its repeats, from 0. */
typedef struct {
    trc_point_form form;
    trc_dtype dtype;                     /* of the latest point; or the widest, of numbers */
    TRC_ARRAY(trc_track_point) points;   /* file after file, as they were written */
    TRC_ARRAY(trc_point_detail) details; /* by point, unless they are numbers */
    TRC_ARRAY(trc_point_block) blocks;
    size_t rising_count; /* of the points before the first whose step falls */
    bool has_laps;       /* one file went over its own steps again, as a count within the epoch does */
    /* These two hold once it is settled. */
    bool is_shared;    /* by files that were written at once */
    uint32_t *by_step; /* each point's index, by step and repeat; NULL if no step falls */
} trc_point_track;

/* Hosts hold a step as a double, so this rounds one of over 53 bits. False if it is beyond the limit. */
static inline bool trc_point_step_fits(int64_t *step) {
    if (*step < -TRC_MAX_LOG_STEP || *step > TRC_MAX_LOG_STEP)
        return false;
    *step = (int64_t)(double)*step;
    return true;
}

/* `detail` is NULL for a number. */
trc_status trc_point_track_add(trc_point_track *track, trc_track_point point, const trc_point_detail *detail,
                               uint32_t file, uint32_t attempt);

/* The same for a number that needs no more than a place after the last, in its block. Otherwise false. */
static inline bool trc_point_track_add_next(trc_point_track *track, const trc_track_point *point,
                                            uint32_t file, uint32_t attempt) {
    const size_t count = track->points.count;
    if (track->form != TRC_POINT_NUMBER || count == 0 || count == track->points.capacity ||
        track->rising_count != count)
        return false;
    const trc_point_block *block = &track->blocks.items[track->blocks.count - 1];
    if (block->file != file || block->attempt != attempt ||
        point->step < track->points.items[count - 1].step || point->step > (int64_t)TRC_MAX_INTEGER ||
        point->step < 0)
        return false;
    track->points.items[count] = *point;
    track->points.count = track->rising_count = count + 1;
    return true;
}

/* One of a track's points; all zeros for none. */
typedef struct {
    const trc_point_track *track;
    const trc_track_point *point;
    const trc_point_detail *detail; /* NULL for a number */
} trc_point_ref;

trc_point_ref trc_point_track_at(const trc_point_track *track, size_t index);

/* Both try only the points from `least_step` on. The first gives the count of points if none passes. */
typedef bool trc_point_test(const void *context, const trc_point_block *block, trc_point_ref ref);
size_t trc_point_track_find_first(const trc_point_track *track, int64_t least_step, trc_point_test *passes,
                                  const void *context);
void trc_point_track_remove(trc_point_track *track, int64_t least_step, trc_point_test *passes,
                            const void *context);

/* After a change, and before any of the next four. */
trc_status trc_point_track_settle(trc_point_track *track);

/* A rank is a point's place by step and repeat. */
static inline size_t trc_point_track_index(const trc_point_track *track, size_t rank) {
    return track->by_step != NULL ? track->by_step[rank] : rank;
}

static inline int64_t trc_point_track_step(const trc_point_track *track, size_t rank) {
    return track->points.items[trc_point_track_index(track, rank)].step;
}

/* The rank of the first point whose step is at least this. */
size_t trc_point_track_seek(const trc_point_track *track, int64_t step);

/* `track` may be NULL. */
trc_point_ref trc_point_track_find(const trc_point_track *track, int64_t step, size_t repeat);

/* Whether its points were written in the order of their ranks. */
static inline bool trc_point_track_is_in_order(const trc_point_track *track) {
    return track->by_step == NULL && !track->is_shared;
}

/* Orders two points of one track as they were written. Files that were written at once are merged. */
int trc_point_compare(trc_point_ref a, trc_point_ref b);

trc_figures trc_point_figures(trc_point_ref ref);
unsigned trc_point_flags(trc_point_ref ref);
uint32_t trc_point_attempt(trc_point_ref ref);

/* And not only figures or buckets. */
bool trc_point_has_value(trc_point_ref ref);

void trc_point_track_free(trc_point_track *track); /* accepts NULL */

#endif
