#include "digest/segment.h"

#include "base/text.h"
#include "format/record.h"

#include <stdlib.h>

_Static_assert(sizeof(trc_step_row) == 20 * sizeof(uint64_t), "a step's row has padding, or a new column");

static trc_status keep_text(trc_names *texts, const char *text, const char **kept) {
    if (text[0] == '\0' || strcmp(text, *kept) == 0)
        return TRC_OK;
    uint32_t id = 0;
    TRC_TRY(trc_names_add(texts, text, &id));
    *kept = texts->texts.items[id];
    return TRC_OK;
}

trc_status trc_description_update(trc_description *kept, const trc_description *said, trc_names *texts) {
    TRC_TRY(keep_text(texts, said->role, &kept->role));
    TRC_TRY(keep_text(texts, said->module, &kept->module));
    TRC_TRY(keep_text(texts, said->of, &kept->of));
    TRC_TRY(keep_text(texts, said->op, &kept->op));
    return keep_text(texts, said->source, &kept->source);
}

/* A shape may be saved beside a value of the same name, so its key starts with a byte that no UTF-8 has. */
static trc_status add_shape_key(trc_segment *segment, const char *name, uint32_t *track) {
    const size_t size = strlen(name) + 1;
    char *key = malloc(size + 1);
    if (key == NULL)
        return TRC_NO_MEMORY;
    key[0] = '\xFF';
    memcpy(key + 1, name, size);
    const trc_status status = TRC_NAMES_ADD_WITH_ITEM(&segment->track_keys, &segment->tracks, key, track);
    free(key);
    return status;
}

trc_status trc_segment_track(trc_segment *segment, const trc_label *label, uint32_t *track) {
    TRC_TRY(label->shape_only
                ? add_shape_key(segment, label->name, track)
                : TRC_NAMES_ADD_WITH_ITEM(&segment->track_keys, &segment->tracks, label->name, track));
    trc_label *kept = &segment->tracks.items[*track].label;
    if (kept->name == NULL)
        *kept = (trc_label){segment->track_keys.texts.items[*track] + label->shape_only, TRC_NO_DESCRIPTION,
                            label->shape_only};
    return trc_description_update(&kept->said, &label->said, &segment->texts);
}

bool trc_segment_has_unstored_rows(const trc_segment *segment) {
    for (size_t i = 0; i < segment->steps.count; i++)
        if (trc_step_has_attachments(&segment->steps.items[i]))
            return true;
    for (size_t i = 0; i < segment->tracks.count; i++) {
        const trc_track *track = &segment->tracks.items[i];
        if (!track->label.shape_only && track->schedule.size > 0 &&
            memchr(track->schedule.bytes, TRC_NOT_STORED, track->schedule.size) != NULL)
            return true;
    }
    return false;
}

bool trc_segment_step_has_unstored_rows(const trc_segment *segment, size_t step_index) {
    for (const trc_track *track = segment->tracks.items;
         track < segment->tracks.items + segment->tracks.count; track++)
        if (!track->label.shape_only && trc_track_letter(track, step_index) == TRC_NOT_STORED)
            return true;
    return trc_step_has_attachments(&segment->steps.items[step_index]);
}

static bool is_step_number(int64_t number) {
    return number >= 0 && number <= TRC_MAX_INTEGER;
}

static bool has_sound_attachments(const trc_step_row *step) {
    for (trc_attachment_kind kind = 0; kind < TRC_ATTACHMENT_KINDS; kind++)
        if (step->attached[kind].size > TRC_MAX_INTEGER)
            return false;
    return true;
}

bool trc_step_rows_are_sound(const trc_step_row *steps, size_t count, size_t track_count) {
    for (const trc_step_row *step = steps; step < steps + count; step++)
        if (!is_step_number(step->global) || !is_step_number(step->in_mode) ||
            !trc_mode_is_known(step->mode) || step->attempt > UINT32_MAX ||
            step->events_size > TRC_MAX_INTEGER || step->first_non_finite > track_count ||
            !has_sound_attachments(step))
            return false;
    return true;
}

static Trc__Track encode_label(const trc_label *label) {
    Trc__Track message = TRC__TRACK__INIT;
    message.name = (char *)label->name;
    message.role = (char *)label->said.role;
    message.module = (char *)label->said.module;
    message.of = (char *)label->said.of;
    message.op = (char *)label->said.op;
    message.source = (char *)label->said.source;
    message.shape_only = label->shape_only;
    return message;
}

trc_label trc_label_decode(const Trc__Track *message) {
    return (trc_label){message->name,
                       {message->role, message->module, message->of, message->op, message->source},
                       message->shape_only};
}

bool trc_description_is_utf8(const trc_description *description) {
    return trc_text_is_utf8(description->role) && trc_text_is_utf8(description->module) &&
           trc_text_is_utf8(description->of) && trc_text_is_utf8(description->op) &&
           trc_text_is_utf8(description->source);
}

const char *trc_source_without_home(const char *source) {
    const bool is_outside =
        source[0] != '\0' && (strchr("/\\~", source[0]) != NULL || strncmp(source, "..", 2) == 0 ||
                              strncmp(source + 1, ":\\", 2) == 0 || strncmp(source + 1, ":/", 2) == 0);
    for (const char *at = source; is_outside && *at != '\0'; at++)
        if (*at == '/' || *at == '\\')
            source = at + 1;
    return source;
}

bool trc_label_is_sound(const trc_label *label) {
    return strlen(label->name) <= TRC_MAX_NAME_SIZE && trc_text_is_utf8(label->name) &&
           trc_description_is_utf8(&label->said);
}

bool trc_label_fits(const trc_label *label, const trc_row *row) {
    return label->shape_only == (row->dtype == 0);
}

/* Encoding the head */

typedef struct {
    Trc__Track track;
    Trc__Place rows, bins;
} track_message;

typedef struct {
    track_message *tracks;
    Trc__Track **track_pointers;
    trc_names schedules; /* most tracks share one */
    trc_table steps;
} head_parts;

static Trc__Place encode_place(trc_place place) {
    Trc__Place message = TRC__PLACE__INIT;
    message.offset = place.offset;
    message.size = place.size;
    return message;
}

static trc_status encode_tracks(const trc_segment *segment, head_parts *parts) {
    parts->tracks = calloc(segment->tracks.count + 1, sizeof *parts->tracks);
    parts->track_pointers = calloc(segment->tracks.count + 1, sizeof(Trc__Track *));
    if (parts->tracks == NULL || parts->track_pointers == NULL)
        return TRC_NO_MEMORY;
    for (size_t i = 0; i < segment->tracks.count; i++) {
        const trc_track *track = &segment->tracks.items[i];
        track_message *message = &parts->tracks[i];
        *message = (track_message){encode_label(&track->label), encode_place(track->rows_place),
                                   encode_place(track->bins_place)};
        message->track.rows = &message->rows;
        message->track.bins = &message->bins;
        TRC_TRY(
            trc_names_add(&parts->schedules, (const char *)track->schedule.bytes, &message->track.schedule));
        parts->track_pointers[i] = &message->track;
    }
    return TRC_OK;
}

typedef struct {
    Trc__Place places[TRC_STATISTICS];
    Trc__Place *pointers[TRC_STATISTICS];
} summary_places;

/* Gives how many there are. */
static size_t encode_summary_places(const trc_place places[TRC_STATISTICS], summary_places *out) {
    for (size_t i = 0; i < TRC_STATISTICS; i++) {
        out->places[i] = encode_place(places[i]);
        out->pointers[i] = &out->places[i];
    }
    return places[0].size > 0 ? TRC_STATISTICS : 0;
}

static trc_status encode_head(const trc_crc32c *crc, trc_deflater *deflater, const trc_segment *segment,
                              head_parts *parts, trc_bytes *out) {
    TRC_TRY(encode_tracks(segment, parts));
    TRC_TRY(
        trc_table_encode(segment->steps.items, sizeof(trc_step_row), segment->steps.count, &parts->steps));
    summary_places summaries, totals;
    Trc__Head head = TRC__HEAD__INIT;
    head.version = TRC_DIGEST_VERSION;
    head.step_count = (uint32_t)segment->steps.count;
    head.steps = parts->steps.columns;
    head.n_steps = parts->steps.column_count;
    head.tracks = parts->track_pointers;
    head.n_tracks = segment->tracks.count;
    head.schedules = parts->schedules.texts.items;
    head.n_schedules = parts->schedules.texts.count;
    head.summaries = summaries.pointers;
    head.n_summaries = encode_summary_places(segment->summaries[TRC_BY_GROUP], &summaries);
    head.totals = totals.pointers;
    head.n_totals = encode_summary_places(segment->summaries[TRC_BY_SEGMENT], &totals);
    return trc_frame_append_deflated(crc, deflater, TRC_DEFLATE_TEXT, &head.base, out);
}

trc_status trc_segment_encode_head(const trc_crc32c *crc, trc_deflater *deflater, const trc_segment *segment,
                                   trc_bytes *out) {
    head_parts parts = {0};
    const trc_status status = encode_head(crc, deflater, segment, &parts, out);
    free(parts.tracks);
    free(parts.track_pointers);
    free(parts.steps.bytes);
    trc_names_release(&parts.schedules);
    return status;
}

/* Decoding */

static bool decode_place(const Trc__Place *message, trc_place *place) {
    if (message == NULL)
        return false;
    *place = (trc_place){message->offset, message->size};
    return place->size >= TRC_RECORD_FRAMING_SIZE && place->size <= TRC_MAX_DIGEST_RECORD_SIZE &&
           place->offset <= TRC_MAX_INTEGER - place->size;
}

/* SIZE_MAX if it is no schedule of that many steps. */
static size_t count_rows(const char *schedule, size_t step_count) {
    size_t rows = 0;
    size_t at = 0;
    for (; schedule[at] == TRC_NOT_RECORDED || schedule[at] == TRC_NOT_STORED || schedule[at] == TRC_STORED;
         at++)
        rows += schedule[at] != TRC_NOT_RECORDED;
    return at == step_count && schedule[at] == '\0' ? rows : SIZE_MAX;
}

static bool decode_tracks(const Trc__Head *head, size_t *rows_by_schedule, trc_track *tracks) {
    for (size_t i = 0; i < head->n_schedules; i++)
        rows_by_schedule[i] = count_rows(head->schedules[i], head->step_count);
    for (size_t i = 0; i < head->n_tracks; i++) {
        const Trc__Track *message = head->tracks[i];
        if (message->schedule >= head->n_schedules || rows_by_schedule[message->schedule] == SIZE_MAX)
            return false;
        tracks[i].schedule =
            (trc_span){(const uint8_t *)head->schedules[message->schedule], head->step_count};
        tracks[i].row_count = rows_by_schedule[message->schedule];
        tracks[i].label = trc_label_decode(message);
        if (!trc_label_is_sound(&tracks[i].label) || !decode_place(message->rows, &tracks[i].rows_place) ||
            !decode_place(message->bins, &tracks[i].bins_place))
            return false;
    }
    return true;
}

trc_status trc_segment_decode_head(const trc_crc32c *crc, trc_span record, trc_segment *segment) {
    *segment = (trc_segment){0};
    void *message = NULL;
    TRC_TRY(trc_frame_inflate(crc, record, &trc__head__descriptor, &message));
    const Trc__Head *head = segment->head = message;
    if (head->version != TRC_DIGEST_VERSION || head->step_count > TRC_MAX_SEGMENT_STEPS)
        return TRC_DAMAGED;
    trc_step_row *steps = TRC_ARRAY_OPEN(&segment->steps, 0, head->step_count);
    trc_track *tracks = steps != NULL ? TRC_ARRAY_OPEN(&segment->tracks, 0, head->n_tracks) : NULL;
    if (tracks == NULL)
        return TRC_NO_MEMORY;
    memset(tracks, 0, head->n_tracks * sizeof *tracks);
    size_t *rows_by_schedule = calloc(head->n_schedules + 1, sizeof(size_t));
    if (rows_by_schedule == NULL)
        return TRC_NO_MEMORY;
    bool sound = decode_tracks(head, rows_by_schedule, tracks) &&
                 trc_table_decode(head->steps, head->n_steps, steps, sizeof *steps, head->step_count) &&
                 trc_step_rows_are_sound(steps, head->step_count, head->n_tracks);
    free(rows_by_schedule);
    for (size_t i = 0; sound && i < head->n_summaries && i < TRC_STATISTICS; i++)
        sound = decode_place(head->summaries[i], &segment->summaries[TRC_BY_GROUP][i]);
    for (size_t i = 0; sound && i < head->n_totals && i < TRC_STATISTICS; i++)
        sound = decode_place(head->totals[i], &segment->summaries[TRC_BY_SEGMENT][i]);
    return sound ? TRC_OK : TRC_DAMAGED;
}

trc_status trc_track_decode_rows(const trc_crc32c *crc, const trc_track *track, trc_span record,
                                 trc_rows *rows) {
    void *message = NULL;
    TRC_TRY(trc_frame_inflate(crc, record, &trc__rows__descriptor, &message));
    trc_status status = trc_rows_decode(message, track->row_count, rows);
    trc_message_free(message);
    for (size_t i = 0; status == TRC_OK && i < track->row_count; i++)
        if (!trc_label_fits(&track->label, &rows->rows.items[i]))
            status = TRC_DAMAGED;
    return status;
}

trc_status trc_track_decode_bins(const trc_crc32c *crc, const trc_track *track, trc_span record,
                                 trc_bin_rows *bins) {
    void *message = NULL;
    TRC_TRY(trc_frame_inflate(crc, record, &trc__bins__descriptor, &message));
    const trc_status status = trc_bin_rows_decode(message, track->row_count, bins);
    trc_message_free(message);
    return status;
}

void trc_track_data_release(trc_track_data *data) {
    trc_rows_release(&data->rows);
    trc_bin_rows_release(&data->bins);
    free(data->schedule.items);
}

void trc_segment_release(trc_segment *segment) {
    for (size_t i = 0; i < segment->tracks.count; i++) {
        trc_track_data *data = segment->tracks.items[i].data;
        if (data != NULL)
            trc_track_data_release(data);
        free(data);
    }
    free(segment->steps.items);
    free(segment->tracks.items);
    trc_message_free(segment->head);
    trc_names_release(&segment->track_keys);
    trc_names_release(&segment->texts);
    *segment = (trc_segment){0};
}
