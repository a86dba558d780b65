/* After a track's header and name come columns of 64-bit cells. Each is a byte that tells which of its cells'
 * bytes are not all zeros, and then each such byte of every cell. So steps and times, which are stored as
 * differences, take almost nothing once gzipped. */
#include "load/excerpt/records.h"

#include "base/endian.h"
#include "base/json_text.h"
#include "base/text.h"
#include "format/record.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FORM, MODE, ROLE, DTYPE, HAS_LAPS, COUNT };
enum { STEPS, TIMES, NUMBERS, COLUMNS };
enum { HEADER_SIZE = COUNT + 4, MOST_POINTS = 1 << 16 };
/* A detailed point has one more column, of these. */
enum { DETAIL_ORDER = TRC_STATISTICS, DETAIL_DTYPE, DETAIL_IS_TENSOR, DETAIL_CELLS };

#define NOT_VALID "is not a valid part of an excerpt"

static uint64_t bits_of(double number) {
    uint64_t bits = 0;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

/* Small differences of either sign become small numbers. */
static uint64_t zigzag(uint64_t difference) {
    return difference << 1 ^ (0 - (difference >> 63));
}

static uint64_t unzigzag(uint64_t cell) {
    return cell >> 1 ^ (0 - (cell & 1));
}

/* Writing */

static trc_status add_column(const uint64_t *cells, size_t count, trc_bytes *out) {
    uint64_t any = 0;
    for (size_t i = 0; i < count; i++)
        any |= cells[i];
    const size_t mask_at = out->count;
    TRC_TRY(TRC_ARRAY_ADD(out, 0));
    for (unsigned byte = 0; byte < sizeof any; byte++) {
        if ((any >> 8 * byte & 0xFF) == 0)
            continue;
        out->items[mask_at] |= (uint8_t)(1U << byte);
        uint8_t *plane = TRC_ARRAY_OPEN(out, out->count, count);
        if (plane == NULL)
            return TRC_NO_MEMORY;
        for (size_t i = 0; i < count; i++)
            plane[i] = (uint8_t)(cells[i] >> 8 * byte);
    }
    return TRC_OK;
}

static uint64_t cell_of(const trc_track_point *point, unsigned column) {
    if (column == TIMES)
        return fabs(point->wall_time) < 1e12 ? (uint64_t)(int64_t)round(point->wall_time * 1000) : 0;
    return column == STEPS ? (uint64_t)point->step : bits_of(isnan(point->number) ? NAN : point->number);
}

/* Leaves room for the framing. */
static trc_status begin_record(trc_named_track of, const uint32_t *points, size_t count, trc_bytes *out) {
    uint8_t start[TRC_RECORD_HEADER_SIZE + HEADER_SIZE] = {0}, *header = start + TRC_RECORD_HEADER_SIZE;
    header[FORM] = (uint8_t)of.track->form;
    header[MODE] = (uint8_t)of.mode;
    header[ROLE] = (uint8_t)of.role;
    header[DTYPE] = (uint8_t)of.track->dtype;
    header[HAS_LAPS] = of.track->has_laps;
    trc_store_u32(header + COUNT, (uint32_t)count);
    TRC_TRY(trc_bytes_append(out, start, sizeof start));
    TRC_TRY(trc_bytes_append(out, of.name, strlen(of.name) + 1));
    uint64_t *cells = malloc(count * sizeof *cells);
    trc_status status = cells != NULL ? TRC_OK : TRC_NO_MEMORY;
    for (unsigned column = 0; status == TRC_OK && column < COLUMNS; column++) {
        uint64_t before = 0;
        for (size_t i = 0; i < count; i++) {
            const uint64_t cell = cell_of(&of.track->points.items[points[i]], column);
            cells[i] = column == NUMBERS ? cell : zigzag(cell - before);
            before = cell;
        }
        /* The first is far from 0, and would fill every byte of a column of differences. */
        status = add_column(cells, 1, out);
        if (status == TRC_OK)
            status = add_column(cells + 1, count - 1, out);
    }
    free(cells);
    return status;
}

static trc_status end_record(const trc_crc32c *crc, size_t start, trc_bytes *out) {
    if (TRC_ARRAY_OPEN(out, out->count, TRC_RECORD_FOOTER_SIZE) == NULL)
        return TRC_NO_MEMORY;
    trc_record_frame(crc, out->items + start, out->count - start - TRC_RECORD_FRAMING_SIZE);
    return TRC_OK;
}

trc_status trc_excerpt_add_numbers(const trc_crc32c *crc, trc_named_track of, const trc_ids *points,
                                   trc_bytes *out) {
    for (size_t first = 0; first < points->count; first += MOST_POINTS) {
        const size_t start = out->count, rest = points->count - first;
        TRC_TRY(begin_record(of, points->items + first, rest < MOST_POINTS ? rest : MOST_POINTS, out));
        TRC_TRY(end_record(crc, start, out));
    }
    return TRC_OK;
}

trc_status trc_excerpt_add_detailed(const trc_crc32c *crc, trc_named_track of, size_t point, trc_span message,
                                    trc_bytes *out) {
    const trc_point_detail *detail = &of.track->details.items[point];
    uint64_t cells[DETAIL_CELLS] = {[DETAIL_ORDER] = detail->order,
                                    [DETAIL_DTYPE] = (uint64_t)detail->dtype,
                                    [DETAIL_IS_TENSOR] = detail->place.is_tensor};
    for (size_t i = 0; i < TRC_STATISTICS; i++)
        cells[i] = bits_of(isnan(detail->figures.of[i]) ? NAN : detail->figures.of[i]);
    const size_t start = out->count;
    TRC_TRY(begin_record(of, &(uint32_t){(uint32_t)point}, 1, out));
    TRC_TRY(add_column(cells, DETAIL_CELLS, out));
    TRC_TRY(trc_bytes_append(out, message.bytes, message.size));
    return end_record(crc, start, out);
}

trc_status trc_excerpt_add_head(const trc_crc32c *crc, const trc_metadata *metadata, trc_bytes *out) {
    trc_json json = trc_json_begin();
    if (metadata->hyperparameters.root != NULL)
        trc_json_add_copy(&json, json.root, "hyperparameters", metadata->hyperparameters.root);
    if (metadata->environment.root != NULL)
        trc_json_add_copy(&json, json.root, "environment", metadata->environment.root);
    trc_json_add_bool(&json, json.root, "valuesLeftOut", metadata->values_left_out);
    cJSON *unshown = trc_json_add_object(&json, json.root, "notShown");
    for (size_t i = 0; i < metadata->unshown.count; i++)
        trc_json_add_names(&json, unshown, metadata->unshown_kinds.texts.items[i],
                           &metadata->unshown.items[i]);
    char *text = NULL;
    TRC_TRY(trc_json_finish(&json, &text));
    const trc_status status = trc_record_append_payload(crc, trc_span_of_text(text), out);
    cJSON_free(text);
    return status;
}

/* Reading */

static trc_status take_head(trc_metadata *metadata, const cJSON *head) {
    TRC_TRY(trc_metadata_merge_hyperparameters(metadata, trc_json_member(head, "hyperparameters")));
    const cJSON *environment = trc_json_member(head, "environment");
    if (cJSON_IsObject(environment) && metadata->environment.root == NULL)
        metadata->environment.root = cJSON_Duplicate(environment, true);
    metadata->values_left_out = trc_json_member_is_true(head, "valuesLeftOut");
    for (const cJSON *kind = trc_json_first(head, "notShown"); kind != NULL; kind = kind->next)
        for (const cJSON *name = kind->child; kind->string != NULL && name != NULL; name = name->next)
            if (cJSON_IsString(name))
                TRC_TRY(trc_metadata_note_unshown(metadata, kind->string, name->valuestring));
    return TRC_OK;
}

/* `cells` are zeros. False if the column is cut short. */
static bool take_column(trc_span *rest, uint64_t *cells, size_t count) {
    if (rest->size == 0)
        return false;
    size_t at = 1;
    for (unsigned byte = 0; byte < sizeof *cells; byte++) {
        if ((rest->bytes[0] >> byte & 1) == 0)
            continue;
        if (rest->size - at < count)
            return false;
        for (size_t i = 0; i < count; i++)
            cells[i] |= (uint64_t)rest->bytes[at++] << 8 * byte;
    }
    *rest = (trc_span){rest->bytes + at, rest->size - at};
    return true;
}

static bool is_dtype(uint64_t number) {
    return number == 0 || (number <= UINT8_MAX && trc_dtype_is_known((int64_t)number));
}

static bool take_detail(const trc_trial *trial, const trc_log_record *record, trc_span rest,
                        trc_point_detail *detail) {
    uint64_t cells[DETAIL_CELLS] = {0};
    if (!take_column(&rest, cells, DETAIL_CELLS) || !is_dtype(cells[DETAIL_DTYPE]))
        return false;
    *detail =
        (trc_point_detail){.order = (uint32_t)cells[DETAIL_ORDER], .dtype = (trc_dtype)cells[DETAIL_DTYPE]};
    for (size_t i = 0; i < TRC_STATISTICS; i++)
        detail->figures.of[i] = trc_double_of_bits(cells[i]);
    if (rest.size > 0)
        detail->place = trc_message_place_of(&trial->crc, record, rest, cells[DETAIL_IS_TENSOR] != 0);
    return detail->figures.of[TRC_STAT_FLAGS] >= 0 && detail->figures.of[TRC_STAT_FLAGS] <= UINT8_MAX;
}

static trc_status find_track(trc_catalog *catalog, const uint8_t *header, trc_point_track **track) {
    uint32_t tensor = 0;
    TRC_TRY(trc_catalog_add_point_track(catalog, (const char *)header + HEADER_SIZE, (trc_mode)header[MODE],
                                        (trc_point_form)header[FORM], &tensor, track));
    catalog->is_settled = false;
    if ((*track)->form != header[FORM])
        return TRC_DAMAGED;
    if (header[ROLE] != TRC_ROLE_OTHER)
        catalog->tensors.items[tensor].said.role = trc_role_name((trc_role)header[ROLE]);
    (*track)->dtype = (trc_dtype)header[DTYPE];
    (*track)->has_laps = header[HAS_LAPS] != 0;
    return TRC_OK;
}

/* `cells` has room for the columns, which `rest` begins with. */
static trc_status take_points(trc_trial *trial, const trc_log_record *record, trc_span rest, uint64_t *cells,
                              size_t count) {
    for (uint64_t *column = cells; column < cells + COLUMNS * count; column += count)
        if (!take_column(&rest, column, 1) || !take_column(&rest, column + 1, count - 1))
            return TRC_DAMAGED;
    const bool is_number = record->payload.bytes[FORM] == TRC_POINT_NUMBER;
    trc_point_detail detail;
    if (!is_number && !take_detail(trial, record, rest, &detail))
        return TRC_DAMAGED;
    trc_point_track *track = NULL;
    TRC_TRY(find_track(&trial->catalog, record->payload.bytes, &track));
    uint64_t step = 0, milliseconds = 0;
    for (size_t i = 0; i < count; i++) {
        step += unzigzag(cells[STEPS * count + i]);
        milliseconds += unzigzag(cells[TIMES * count + i]);
        trc_track_point point = {(int64_t)step, (double)(int64_t)milliseconds / 1000,
                                 trc_double_of_bits(cells[NUMBERS * count + i])};
        if (!trc_point_step_fits(&point.step))
            return TRC_DAMAGED;
        trial->metadata.latest_time = fmax(trial->metadata.latest_time, point.wall_time);
        TRC_TRY(trc_point_track_add(track, point, is_number ? NULL : &detail, record->file, 0));
    }
    return TRC_OK;
}

static bool is_sound(const uint8_t *header) {
    const uint32_t count = trc_load_u32(header + COUNT);
    const bool is_number = header[FORM] == TRC_POINT_NUMBER;
    const char *name = (const char *)header + HEADER_SIZE;
    return header[FORM] <= TRC_POINT_IMAGES && header[MODE] >= TRC_TRAIN && header[MODE] <= TRC_GLOBAL &&
           header[ROLE] <= TRC_ROLE_METRIC && count > 0 && count <= (is_number ? MOST_POINTS : 1) &&
           (is_number ? header[DTYPE] == TRC_FLOAT32 || header[DTYPE] == TRC_FLOAT64
                      : is_dtype(header[DTYPE])) &&
           trc_text_is_utf8(name);
}

static trc_status take_track(trc_trial *trial, const trc_log_record *record) {
    const trc_span payload = record->payload;
    const uint8_t *name_end = payload.size > HEADER_SIZE
                                  ? memchr(payload.bytes + HEADER_SIZE, 0, payload.size - HEADER_SIZE)
                                  : NULL;
    if (name_end == NULL || !is_sound(payload.bytes))
        return TRC_DAMAGED;
    const size_t count = trc_load_u32(payload.bytes + COUNT);
    uint64_t *cells = calloc(COLUMNS * count, sizeof *cells);
    const trc_span rest = {name_end + 1, (size_t)(payload.bytes + payload.size - name_end - 1)};
    const trc_status status = cells != NULL ? take_points(trial, record, rest, cells, count) : TRC_NO_MEMORY;
    free(cells);
    return status;
}

trc_status trc_excerpt_take(trc_trial *trial, const trc_log_record *record, trc_error *phrase) {
    cJSON *head = NULL;
    trc_status status = record->offset == TRC_RECORD_HEADER_SIZE
                            ? trc_json_parse(record->payload.bytes, record->payload.size, &head, phrase)
                            : take_track(trial, record);
    if (head != NULL)
        status = take_head(&trial->metadata, head);
    cJSON_Delete(head);
    if (status == TRC_OK || status == TRC_NO_MEMORY)
        return status;
    return TRC_FAIL(phrase, TRC_DAMAGED, NOT_VALID);
}
