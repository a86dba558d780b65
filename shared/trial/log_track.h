/* What a TensorBoard log or a tfdbg dump holds of one tensor in one mode. Such files have no index, so all
 * that a series needs is kept in memory, and only the bulky content is read again. */
#ifndef TRC_LOG_TRACK_H
#define TRC_LOG_TRACK_H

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

typedef struct {
    size_t first_point;
    uint32_t attempt;
} trc_attempt_start;

/* Start from zeros and a form. */
typedef struct {
    trc_logged_form form;
    trc_dtype dtype;                       /* of the latest point; or the widest, of numbers */
    TRC_ARRAY(trc_log_point) points;       /* by step, with no repeats */
    TRC_ARRAY(trc_log_detail) details;     /* by point, unless they are numbers */
    TRC_ARRAY(trc_attempt_start) attempts; /* after the first */
} trc_log_track;

/* The point must be of a later step than any so far. `detail` is NULL for a number. */
trc_status trc_log_track_add(trc_log_track *track, trc_log_point point, const trc_log_detail *detail,
                             uint32_t attempt);

/* Removes the points from this step on. */
void trc_log_track_cut(trc_log_track *track, int64_t step);

/* The first point whose step is at least this. */
size_t trc_log_track_seek(const trc_log_track *track, int64_t step);

/* One of a track's points; all zeros for none. */
typedef struct {
    const trc_log_track *track;
    const trc_log_point *point;
    const trc_log_detail *detail; /* NULL for a number */
} trc_logged;

trc_logged trc_log_track_at(const trc_log_track *track, size_t index);

/* `track` may be NULL. */
trc_logged trc_log_track_find(const trc_log_track *track, int64_t step);

trc_figures trc_logged_figures(trc_logged logged);
unsigned trc_logged_flags(trc_logged logged);
uint32_t trc_logged_attempt(trc_logged logged);

/* And not only figures or buckets. */
bool trc_logged_has_value(trc_logged logged);

void trc_log_track_free(trc_log_track *track); /* accepts NULL */

#endif
