/* A segment is every track's rows, then every track's bins, then the summaries and the totals, and last the
 * head. */
#include "digest/sealer.h"

#include "digest/summary.h"

#include <stdlib.h>

enum { READ_SIZE = 32 << 10, WRITE_SIZE = 256 << 10 };
/* With fewer, totals would spare a reader little. */
enum { LEAST_STEPS_FOR_TOTALS = 8 * TRC_GROUP_STEPS };

typedef struct {
    const trc_segment *segment;
    trc_segment sealed; /* what `segment` points to, unless that is the journal */
    trc_path path;
    trc_bytes window;
    uint64_t window_offset;
    uint32_t *tracks; /* by the new segment's track: this one's index plus 1, or 0 */
} source;

typedef struct {
    const trc_seal_order *order;
    trc_error *error;
    source *sources;
    size_t source_count;
    trc_deflater *deflater;

    trc_segment made;
    trc_names schedules;
    trc_extents summaries[TRC_STATISTICS], totals;
    uint64_t written;
    trc_bytes unwritten;

    /* Reused from track to track */
    trc_track_data piece, joined;
} sealer;

/* Reads ahead, since tracks mostly come in the same order in every segment, and a short one's records are
 * tiny. */
static trc_status read_record(sealer *self, source *from, trc_place place, trc_span *record) {
    trc_bytes *window = &from->window;
    if (place.offset < from->window_offset ||
        place.offset + place.size > from->window_offset + window->count) {
        trc_store *store = self->order->store;
        from->window_offset = place.offset;
        TRC_TRY(store->read(store, from->path.text, place.offset,
                            place.size > READ_SIZE ? (size_t)place.size : READ_SIZE, window, self->error));
        if (window->count < place.size)
            return TRC_DAMAGED;
    }
    *record = (trc_span){window->items + (place.offset - from->window_offset), (size_t)place.size};
    return TRC_OK;
}

static trc_status open_sources(sealer *self) {
    const trc_seal_order *order = self->order;
    self->sources = calloc(order->earlier_count + 1, sizeof *self->sources);
    if (self->sources == NULL)
        return TRC_NO_MEMORY;
    self->source_count = order->earlier_count + 1;
    self->sources[order->earlier_count].segment = order->journal;
    for (size_t i = 0; i < order->earlier_count; i++) {
        source *from = &self->sources[i];
        from->segment = &from->sealed;
        from->path = trc_path_of_segment(order->worker, &order->earlier[i]);
        trc_span record;
        TRC_TRY(read_record(self, from, order->earlier[i].head, &record));
        TRC_TRY(trc_segment_decode_head(order->crc, record, &from->sealed));
    }
    return TRC_OK;
}

static trc_status take_steps(sealer *self, const trc_segment *from) {
    uint32_t track = 0;
    for (size_t i = 0; i < from->tracks.count; i++)
        TRC_TRY(trc_segment_track(&self->made, &from->tracks.items[i].label, &track));
    for (size_t i = 0; i < from->steps.count; i++) {
        trc_step_row step = from->steps.items[i];
        if (step.first_non_finite > 0) {
            TRC_TRY(
                trc_segment_track(&self->made, &from->tracks.items[step.first_non_finite - 1].label, &track));
            step.first_non_finite = (uint64_t)track + 1;
        }
        TRC_TRY(TRC_ARRAY_ADD(&self->made.steps, step));
    }
    return TRC_OK;
}

/* Costs are running totals, which do not deflate. Readers need only an attempt's last, and its start's last.
 */
static void thin_costs(trc_segment *segment) {
    const trc_step_row *kept = NULL;
    for (size_t i = segment->steps.count; i-- > 0;) {
        trc_step_row *step = &segment->steps.items[i];
        if (kept != NULL && kept->attempt == step->attempt &&
            trc_cost_is_of_start(kept->cost) == trc_cost_is_of_start(step->cost))
            step->cost = (trc_cost){0};
        else if (step->cost.steps > 0)
            kept = step;
    }
}

static trc_status match_tracks(sealer *self, source *from) {
    from->tracks = calloc(self->made.tracks.count + 1, sizeof *from->tracks);
    if (from->tracks == NULL)
        return TRC_NO_MEMORY;
    for (uint32_t i = 0; i < from->segment->tracks.count; i++) {
        uint32_t track = 0;
        TRC_TRY(trc_segment_track(&self->made, &from->segment->tracks.items[i].label, &track));
        from->tracks[track] = i + 1;
    }
    return TRC_OK;
}

/* NULL if that source lacks the track. */
static const trc_track *track_in(const source *from, size_t track) {
    return from->tracks[track] > 0 ? &from->segment->tracks.items[from->tracks[track] - 1] : NULL;
}

static trc_status join_schedules(sealer *self, size_t track) {
    trc_bytes *joined = &self->joined.schedule;
    joined->count = 0;
    uint8_t *letters = TRC_ARRAY_OPEN(joined, 0, self->made.steps.count + 1);
    if (letters == NULL)
        return TRC_NO_MEMORY;
    for (const source *from = self->sources; from < self->sources + self->source_count; from++) {
        const trc_track *piece = track_in(from, track);
        for (size_t step = 0; step < from->segment->steps.count; step++)
            *letters++ = (uint8_t)(piece != NULL ? trc_track_letter(piece, step) : TRC_NOT_RECORDED);
    }
    *letters = '\0';
    uint32_t id = 0;
    TRC_TRY(trc_names_add(&self->schedules, (const char *)joined->items, &id));
    self->made.tracks.items[track].schedule =
        (trc_span){(const uint8_t *)self->schedules.texts.items[id], self->made.steps.count};
    return TRC_OK;
}

static trc_status flush(sealer *self) {
    trc_store *store = self->order->store;
    const trc_span bytes = trc_span_of(&self->unwritten);
    self->written += bytes.size;
    self->unwritten.count = 0;
    return store->append(store, self->order->draft_path, bytes, self->error);
}

static uint64_t end_offset(const sealer *self) {
    return self->written + self->unwritten.count;
}

/* For the record that has just been appended from `start` on. */
static trc_status note_place(sealer *self, uint64_t start, trc_place *place) {
    *place = (trc_place){start, end_offset(self) - start};
    return self->unwritten.count >= WRITE_SIZE ? flush(self) : TRC_OK;
}

static trc_deflate_kind kind_for_numbers(const sealer *self) {
    return self->order->is_temporary && !self->order->is_copied ? TRC_DEFLATE_NOT_AT_ALL
                                                                : TRC_DEFLATE_NUMBERS;
}

static trc_status write_numbers(sealer *self, const ProtobufCMessage *message, trc_place *place) {
    const uint64_t start = end_offset(self);
    TRC_TRY(trc_frame_append_deflated(self->order->crc, self->deflater, kind_for_numbers(self), message,
                                      &self->unwritten));
    return note_place(self, start, place);
}

static trc_status join_rows(sealer *self, source *from, const trc_track *piece) {
    if (piece->data == NULL) {
        trc_span record;
        TRC_TRY(read_record(self, from, piece->rows_place, &record));
        TRC_TRY(trc_track_decode_rows(self->order->crc, piece, record, &self->piece.rows));
    }
    const trc_track_data *data = piece->data != NULL ? piece->data : &self->piece;
    for (size_t i = 0; i < piece->row_count; i++)
        TRC_TRY(trc_rows_add_from(&self->joined.rows, &data->rows, i));
    return TRC_OK;
}

static trc_status join_bins(sealer *self, source *from, const trc_track *piece) {
    if (piece->data == NULL) {
        trc_span record;
        TRC_TRY(read_record(self, from, piece->bins_place, &record));
        TRC_TRY(trc_track_decode_bins(self->order->crc, piece, record, &self->piece.bins));
    }
    const trc_track_data *data = piece->data != NULL ? piece->data : &self->piece;
    for (size_t i = 0; i < piece->row_count; i++)
        TRC_TRY(trc_bin_rows_add_from(&self->joined.bins, &data->bins, i));
    return TRC_OK;
}

static trc_status join(sealer *self, size_t track,
                       trc_status (*add_piece)(sealer *self, source *from, const trc_track *piece)) {
    for (source *from = self->sources; from < self->sources + self->source_count; from++)
        if (track_in(from, track) != NULL)
            TRC_TRY(add_piece(self, from, track_in(from, track)));
    return TRC_OK;
}

static trc_status write_rows(sealer *self, size_t index) {
    trc_track *track = &self->made.tracks.items[index];
    trc_rows *rows = &self->joined.rows;
    trc_rows_clear(rows);
    TRC_TRY(join_schedules(self, index));
    TRC_TRY(join(self, index, join_rows));
    TRC_TRY(trc_summaries_add(self->summaries, &self->made, track, rows));
    trc_encoded_rows encoded;
    TRC_TRY(trc_rows_encode(rows, &encoded));
    const trc_status status = write_numbers(self, &encoded.message.base, &track->rows_place);
    free(encoded.table.bytes);
    return status;
}

static trc_status write_bins(sealer *self, size_t index) {
    trc_bin_rows_clear(&self->joined.bins);
    TRC_TRY(join(self, index, join_bins));
    trc_encoded_bins encoded;
    trc_status status = trc_bin_rows_encode(&self->joined.bins, &encoded);
    if (status == TRC_OK)
        status = write_numbers(self, &encoded.message.base, &self->made.tracks.items[index].bins_place);
    trc_encoded_bins_release(&encoded);
    return status;
}

static trc_status write_summary(sealer *self, const trc_extents *summary, trc_place *place) {
    const uint64_t start = end_offset(self);
    TRC_TRY(trc_summary_encode(self->order->crc, self->deflater, kind_for_numbers(self), summary,
                               &self->unwritten));
    return note_place(self, start, place);
}

static trc_status write_summaries(sealer *self) {
    trc_segment *made = &self->made;
    /* Those of a few steps would be as large as the rows that they stand for. */
    if (self->order->is_temporary && self->order->is_copied && made->steps.count < TRC_GROUP_STEPS)
        return TRC_OK;
    for (trc_statistic i = 0; i < TRC_STATISTICS; i++)
        TRC_TRY(write_summary(self, &self->summaries[i], &made->summaries[TRC_BY_GROUP][i]));
    for (trc_statistic i = 0; made->steps.count >= LEAST_STEPS_FOR_TOTALS && i < TRC_STATISTICS; i++) {
        TRC_TRY(trc_summary_total(made, i, &self->summaries[i], &self->totals));
        TRC_TRY(write_summary(self, &self->totals, &made->summaries[TRC_BY_SEGMENT][i]));
    }
    return TRC_OK;
}

static trc_status write_segment(sealer *self, trc_segment_name *name) {
    const trc_crc32c *crc = self->order->crc;
    for (size_t i = 0; i < self->made.tracks.count; i++)
        TRC_TRY(write_rows(self, i));
    for (size_t i = 0; i < self->made.tracks.count; i++)
        TRC_TRY(write_bins(self, i));
    TRC_TRY(write_summaries(self));
    const uint64_t start = end_offset(self);
    TRC_TRY(trc_segment_encode_head(crc, self->deflater, &self->made, &self->unwritten));
    TRC_TRY(note_place(self, start, &name->head));
    trc_segment_name_describe(name, &self->made);
    return flush(self);
}

static trc_status seal(sealer *self, trc_segment_name *name) {
    self->deflater = trc_deflater_new();
    if (self->deflater == NULL)
        return TRC_NO_MEMORY;
    TRC_TRY(open_sources(self));
    for (size_t i = 0; i < self->source_count; i++)
        TRC_TRY(take_steps(self, self->sources[i].segment));
    if (self->made.steps.count > TRC_MAX_SEGMENT_STEPS)
        return TRC_DAMAGED;
    thin_costs(&self->made);
    for (size_t i = 0; i < self->source_count; i++)
        TRC_TRY(match_tracks(self, &self->sources[i]));
    return write_segment(self, name);
}

trc_status trc_seal(const trc_seal_order *order, trc_segment_name *name, trc_error *error) {
    sealer self = {.order = order, .error = error};
    const trc_status status = seal(&self, name);
    for (size_t i = 0; i < self.source_count; i++) {
        trc_segment_release(&self.sources[i].sealed);
        free(self.sources[i].tracks);
        free(self.sources[i].window.items);
    }
    free(self.sources);
    trc_deflater_free(self.deflater);
    trc_segment_release(&self.made);
    trc_names_release(&self.schedules);
    for (size_t i = 0; i < TRC_STATISTICS; i++)
        free(self.summaries[i].items);
    free(self.totals.items);
    free(self.unwritten.items);
    trc_track_data_release(&self.piece);
    trc_track_data_release(&self.joined);
    return status;
}
