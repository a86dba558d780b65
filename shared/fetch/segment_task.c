#include "fetch/segment_task.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>

void *trc_segment_task_new(trc_query *query, size_t size, const trc_loaded_segment *segment, trc_place place,
                           trc_task_receiver *receive) {
    return trc_task_new(
        query, size, (trc_request){TRC_REQUEST_READ, segment->path.text, place.offset, place.size}, receive);
}

trc_status trc_segment_note_failure(trc_task *task, trc_loaded_segment *segment, const trc_reply *reply) {
    trc_error cause;
    if (reply->outcome != TRC_REPLY_OK)
        trc_reply_explain(reply, &cause);
    else
        trc_error_set(&cause,
                      reply->size < task->request.size
                          ? "the file is cut short, before the end of the record at byte %" PRIu64
                          : "the record at byte %" PRIu64 " is damaged",
                      task->request.offset);
    free(segment->failure);
    segment->failure = trc_text_copy(cause.message);
    /* A file that has gone may have been merged into another. A bucket that lists nothing refuses it. */
    segment->is_refused = reply->outcome == TRC_REPLY_REFUSED;
    task->query->wants_reload |=
        !segment->is_backed || reply->outcome == TRC_REPLY_MISSING || segment->is_refused;
    return segment->failure != NULL ? TRC_OK : TRC_NO_MEMORY;
}

trc_status trc_segment_task_check(trc_task *task, trc_loaded_segment *segment, const trc_reply *reply,
                                  trc_status status) {
    if (status == TRC_DAMAGED)
        TRC_TRY(trc_segment_note_failure(task, segment, reply));
    return status;
}

trc_status trc_segment_take_summary(trc_task *task, trc_loaded_segment *segment, trc_grain grain,
                                    const trc_reply *reply, trc_extents *summary) {
    return trc_segment_task_check(task, segment, reply,
                                  trc_summary_decode(&task->query->trial->crc, &segment->content, grain,
                                                     trc_reply_span(reply), summary));
}

static trc_status decode_bins(trc_track_task *self, const trc_reply *reply, trc_track_data *data) {
    trc_status status =
        trc_track_decode_bins(&self->task.query->trial->crc, self->track, trc_reply_span(reply), &data->bins);
    if (status == TRC_OK && !trc_bin_rows_fit(&data->bins, &data->rows))
        status = TRC_DAMAGED;
    return trc_segment_task_check(&self->task, self->segment, reply, status);
}

/* The rows have waited deflated, since a query may have thousands of tracks under way. */
static trc_status receive_bins(trc_task *task, const trc_reply *reply) {
    trc_track_task *self = (trc_track_task *)task;
    trc_track_data data = {0};
    trc_status status = trc_track_decode_rows(&task->query->trial->crc, self->track,
                                              trc_span_of(&self->rows_record), &data.rows);
    if (status == TRC_OK)
        status = decode_bins(self, reply, &data);
    if (status != TRC_NO_MEMORY)
        status = self->receive(self, &data.rows, status == TRC_OK ? &data.bins : NULL);
    trc_track_data_release(&data);
    return status;
}

static trc_status receive_rows(trc_task *task, const trc_reply *reply) {
    trc_track_task *self = (trc_track_task *)task;
    trc_rows rows = {0};
    trc_status status = trc_segment_task_check(
        task, self->segment, reply,
        trc_track_decode_rows(&task->query->trial->crc, self->track, trc_reply_span(reply), &rows));
    if (status == TRC_OK && self->with_bins) {
        task->receive = receive_bins;
        trc_task_read_more(task, self->track->bins_place.offset, self->track->bins_place.size);
        status = trc_bytes_append(&self->rows_record, reply->bytes, reply->size);
    } else if (status != TRC_NO_MEMORY) {
        status = self->receive(self, status == TRC_OK ? &rows : NULL, NULL);
    }
    trc_rows_release(&rows);
    return status;
}

static void release(trc_task *task) {
    free(((trc_track_task *)task)->rows_record.items);
}

trc_track_task *trc_track_task_new(trc_query *query, trc_loaded_segment *segment, const trc_track *track,
                                   bool with_bins, trc_track_receiver *receive) {
    trc_track_task *self =
        trc_segment_task_new(query, sizeof *self, segment, track->rows_place, receive_rows);
    if (self != NULL) {
        self->task.release = release;
        self->segment = segment;
        self->track = track;
        self->with_bins = with_bins;
        self->receive = receive;
    }
    return self;
}
