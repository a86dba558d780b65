/* Reads a segment's records. Damage is noted in the segment, and the query then wants a reload. */
#ifndef TRC_SEGMENT_TASK_H
#define TRC_SEGMENT_TASK_H

#include "digest/summary.h"
#include "fetch/query.h"

/* As trc_task_new, for the record at a place. */
void *trc_segment_task_new(trc_query *query, size_t size, const trc_loaded_segment *segment, trc_place place,
                           trc_task_receiver *receive);

/* Notes why a reply was of no use. */
trc_status trc_segment_note_failure(trc_task *task, trc_loaded_segment *segment, const trc_reply *reply);

/* Passes on the status of decoding a reply, after noting any TRC_DAMAGED. */
trc_status trc_segment_task_check(trc_task *task, trc_loaded_segment *segment, const trc_reply *reply,
                                  trc_status status);

/* Decodes a reply that should be a summary, as trc_summary_decode does, and checks it. */
trc_status trc_segment_take_summary(trc_task *task, trc_loaded_segment *segment, trc_grain grain,
                                    const trc_reply *reply, trc_extents *summary);

typedef struct trc_track_task trc_track_task;

/* `rows` is NULL if they cannot be read; `bins` likewise, or if they were not wanted. */
typedef trc_status trc_track_receiver(trc_track_task *task, const trc_rows *rows, const trc_bin_rows *bins);

/* Its creator sets `task.context` and `tag` as it likes. */
struct trc_track_task {
    trc_task task;
    trc_loaded_segment *segment;
    const trc_track *track;
    trc_track_ref tag;
    /* Private */
    trc_track_receiver *receive;
    bool with_bins;
    trc_bytes rows_record;
};

/* For a track of a sealed segment. The query owns the task. NULL when out of memory. */
trc_track_task *trc_track_task_new(trc_query *query, trc_loaded_segment *segment, const trc_track *track,
                                   bool with_bins, trc_track_receiver *receive);

#endif
