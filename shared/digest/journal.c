#include "digest/journal.h"

#include "format/record.h"
#include "format/reduction.h"
#include "format/wire.h"

#include <stdlib.h>

/* Writing */

trc_status trc_step_draft_add(trc_step_draft *draft, const trc_label *label, const trc_row *row,
                              const trc_shape *shape, const trc_histogram *histogram) {
    TRC_TRY(TRC_ARRAY_ADD(&draft->tracks, *label));
    TRC_TRY(trc_rows_add(&draft->rows, row, shape->rank, shape->sizes));
    const bool needs_bins =
        !trc_row_has_element(&draft->rows, &draft->rows.rows.items[draft->tracks.count - 1]);
    return trc_bin_rows_add(&draft->bins, needs_bins ? histogram : NULL);
}

/* The tensor whose health a record shows, if any. */
static const char *tensor_shown_by(const char *record_name) {
    trc_reduction reduction = 0;
    const char *described = trc_reduction_parse(record_name, &reduction);
    if (described == NULL)
        return record_name;
    return trc_reduction_shows_health(reduction, false) ? described : NULL;
}

static void roll_up(trc_step_draft *draft) {
    trc_step_row *step = &draft->step;
    const trc_row *rows = draft->rows.rows.items;
    step->nan_tensors = step->inf_tensors = step->first_non_finite = 0;
    /* A tensor's reductions come one after another, and count once. */
    const char *last_with_nan = "";
    const char *last_with_inf = "";
    for (size_t i = 0; i < draft->tracks.count; i++) {
        const trc_stats stats = trc_row_stats(&draft->rows, &rows[i]);
        const bool has_inf = stats.positive_inf + stats.negative_inf > 0;
        const char *tensor = stats.nan > 0 || has_inf ? tensor_shown_by(draft->tracks.items[i].name) : NULL;
        if (tensor == NULL)
            continue;
        step->nan_tensors += stats.nan > 0 && strcmp(tensor, last_with_nan) != 0;
        step->inf_tensors += has_inf && strcmp(tensor, last_with_inf) != 0;
        last_with_nan = stats.nan > 0 ? tensor : last_with_nan;
        last_with_inf = has_inf ? tensor : last_with_inf;
        if (step->first_non_finite == 0 || rows[i].order < rows[step->first_non_finite - 1].order)
            step->first_non_finite = i + 1;
    }
}

/* The numbers in digest.proto. Tracks are coded here, since protobuf-c takes longer over one than all else
 * that a tensor needs. */
enum { STEP_TRACKS = 2, TRACK_SHAPE_ONLY = 2, TRACK_TEXTS = 6 };
static const uint8_t track_text_fields[TRACK_TEXTS] = {1, 3, 4, 8, 9, 10};

static uint8_t *put_sized_key(uint8_t *out, unsigned field, size_t size) {
    *out++ = (uint8_t)(field << 3 | TRC_WIRE_SIZED);
    for (; size >= 0x80; size >>= 7)
        *out++ = (uint8_t)(size | 0x80);
    *out++ = (uint8_t)size;
    return out;
}

static size_t sized_field_size(size_t size) {
    uint8_t key[1 + TRC_MAX_VARINT_SIZE];
    return (size_t)(put_sized_key(key, 1, size) - key) + size;
}

static trc_status append_track(const trc_label *label, trc_bytes *out) {
    const trc_description *said = &label->said;
    const char *const texts[TRACK_TEXTS] = {label->name, said->role, said->module,
                                            said->of,    said->op,   said->source};
    size_t sizes[TRACK_TEXTS];
    size_t size = label->shape_only ? 2 : 0;
    for (size_t i = 0; i < TRACK_TEXTS; i++) {
        sizes[i] = texts[i][0] != '\0' ? strlen(texts[i]) : 0;
        size += sizes[i] > 0 ? sized_field_size(sizes[i]) : 0;
    }
    uint8_t *next = TRC_ARRAY_OPEN(out, out->count, sized_field_size(size));
    if (next == NULL)
        return TRC_NO_MEMORY;
    next = put_sized_key(next, STEP_TRACKS, size);
    for (size_t i = 0; i < TRACK_TEXTS; i++) {
        if (sizes[i] == 0)
            continue;
        next = put_sized_key(next, track_text_fields[i], sizes[i]);
        memcpy(next, texts[i], sizes[i]);
        next += sizes[i];
    }
    if (label->shape_only) {
        next[0] = TRACK_SHAPE_ONLY << 3 | TRC_WIRE_VARINT;
        next[1] = 1;
    }
    return TRC_OK;
}

typedef struct {
    trc_table step;
    trc_encoded_rows rows;
    trc_encoded_bins bins;
} step_parts;

static trc_status encode_step(trc_step_draft *draft, const trc_crc32c *crc, step_parts *parts,
                              trc_bytes *out) {
    TRC_TRY(trc_table_encode(&draft->step, sizeof draft->step, 1, &parts->step));
    TRC_TRY(trc_rows_encode(&draft->rows, &parts->rows));
    TRC_TRY(trc_bin_rows_encode(&draft->bins, &parts->bins));
    Trc__Step message = TRC__STEP__INIT;
    message.step = parts->step.columns;
    message.n_step = parts->step.column_count;
    message.rows = &parts->rows.message;
    message.bins = &parts->bins.message;

    const size_t start = out->count;
    if (TRC_ARRAY_OPEN(out, start, TRC_RECORD_HEADER_SIZE) == NULL)
        return TRC_NO_MEMORY;
    for (size_t i = 0; i < draft->tracks.count; i++)
        TRC_TRY(append_track(&draft->tracks.items[i], out));
    uint8_t *rest = TRC_ARRAY_OPEN(
        out, out->count, protobuf_c_message_get_packed_size(&message.base) + TRC_RECORD_FOOTER_SIZE);
    if (rest == NULL)
        return TRC_NO_MEMORY;
    protobuf_c_message_pack(&message.base, rest);
    trc_record_frame(crc, out->items + start, out->count - start - TRC_RECORD_FRAMING_SIZE);
    return TRC_OK;
}

trc_status trc_step_draft_encode(trc_step_draft *draft, const trc_crc32c *crc, trc_bytes *out) {
    roll_up(draft);
    step_parts parts = {0};
    const trc_status status = encode_step(draft, crc, &parts, out);
    free(parts.step.bytes);
    free(parts.rows.table.bytes);
    trc_encoded_bins_release(&parts.bins);
    draft->tracks.count = 0;
    trc_rows_clear(&draft->rows);
    trc_bin_rows_clear(&draft->bins);
    return status;
}

void trc_step_draft_release(trc_step_draft *draft) {
    free(draft->tracks.items);
    trc_rows_release(&draft->rows);
    trc_bin_rows_release(&draft->bins);
}

/* Reading */

static trc_status add_row(trc_track *track, size_t step_index, const trc_step_draft *decoded, size_t index) {
    if (track->data == NULL)
        track->data = calloc(1, sizeof *track->data);
    if (track->data == NULL)
        return TRC_NO_MEMORY;
    trc_bytes *schedule = &track->data->schedule;
    if (schedule->count > step_index)
        return TRC_OK; /* a name that the step has twice */
    const size_t skipped = step_index - schedule->count;
    uint8_t *letters = TRC_ARRAY_OPEN(schedule, schedule->count, skipped + 1);
    if (letters == NULL)
        return TRC_NO_MEMORY;
    memset(letters, TRC_NOT_RECORDED, skipped);
    letters[skipped] = decoded->rows.rows.items[index].size > 0 ? TRC_STORED : TRC_NOT_STORED;
    track->schedule = trc_span_of(schedule);
    track->row_count++;
    TRC_TRY(trc_rows_add_from(&track->data->rows, &decoded->rows, index));
    return trc_bin_rows_add_from(&track->data->bins, &decoded->bins, index);
}

/* Damage is found before `segment` is touched. */
static trc_status add_step(const Trc__Step *message, trc_step_draft *decoded, trc_segment *segment) {
    trc_step_row step;
    bool sound = segment->steps.count < TRC_MAX_SEGMENT_STEPS &&
                 trc_table_decode(message->step, message->n_step, &step, sizeof step, 1) &&
                 trc_step_rows_are_sound(&step, 1, message->n_tracks);
    TRC_TRY(trc_rows_decode(message->rows, message->n_tracks, &decoded->rows));
    for (size_t i = 0; sound && i < message->n_tracks; i++) {
        const trc_label label = trc_label_decode(message->tracks[i]);
        sound = trc_label_is_sound(&label) && trc_label_fits(&label, &decoded->rows.rows.items[i]);
    }
    if (!sound)
        return TRC_DAMAGED;
    TRC_TRY(trc_bin_rows_decode(message->bins, message->n_tracks, &decoded->bins));

    const uint64_t first_non_finite = step.first_non_finite;
    for (size_t i = 0; i < message->n_tracks; i++) {
        const trc_label label = trc_label_decode(message->tracks[i]);
        uint32_t track = 0;
        TRC_TRY(trc_segment_track(segment, &label, &track));
        TRC_TRY(add_row(&segment->tracks.items[track], segment->steps.count, decoded, i));
        if (i + 1 == first_non_finite)
            step.first_non_finite = (uint64_t)track + 1;
    }
    return TRC_ARRAY_ADD(&segment->steps, step);
}

static trc_status add_record(const trc_crc32c *crc, trc_span record, trc_step_draft *decoded,
                             trc_segment *segment) {
    void *message = NULL;
    TRC_TRY(trc_frame_decode(crc, record, &trc__step__descriptor, &message));
    const trc_status status = add_step(message, decoded, segment);
    trc_message_free(message);
    return status;
}

trc_status trc_journal_read(const trc_crc32c *crc, trc_span records, trc_segment *segment,
                            trc_journal_progress *progress) {
    *progress = (trc_journal_progress){0};
    trc_step_draft decoded = {0};
    trc_status status = TRC_OK;
    while (status != TRC_NO_MEMORY && records.size - progress->used >= TRC_RECORD_HEADER_SIZE) {
        const uint8_t *record = records.bytes + progress->used;
        uint64_t size = 1; /* where there is no header, the next is looked for byte by byte */
        status = trc_record_decode_header(crc, record, &size) ? TRC_OK : TRC_DAMAGED;
        if (size > records.size - progress->used)
            break;
        if (status == TRC_OK)
            status = add_record(crc, (trc_span){record, (size_t)size}, &decoded, segment);
        progress->is_damaged |= status == TRC_DAMAGED;
        progress->used += (size_t)size;
    }
    trc_step_draft_release(&decoded);
    return status == TRC_NO_MEMORY ? status : TRC_OK;
}
