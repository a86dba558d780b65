#include "format/index.h"

#include "base/text.h"
#include "format/json_checksum.h"
#include "format/paths.h"
#include "format/record.h"

#include <stdlib.h>
#include <string.h>

static void encode_shapes(trc_json *json, const trc_index *index) {
    cJSON *shapes = trc_json_add_array(json, json->root, "shape_payload");
    for (const trc_index_shape *saved = index->shapes.items;
         saved < index->shapes.items + index->shapes.count; saved++) {
        cJSON *entry = trc_json_add_object(json, shapes, NULL);
        trc_json_add_text(json, entry, "tensorname", saved->name);
        trc_json_add_text(json, entry, "originalname", saved->name);
        cJSON *sizes = trc_json_add_array(json, entry, "shape");
        for (size_t axis = 0; axis < saved->shape.rank; axis++)
            trc_json_add_integer(json, sizes, NULL, saved->shape.sizes[axis]);
    }
}

trc_status trc_index_encode(const trc_index *index, char **text) {
    trc_json json = trc_json_begin();
    cJSON *meta = trc_json_add_object(&json, json.root, "meta");
    trc_json_add_text(&json, meta, "mode", trc_mode_name(index->mode));
    trc_json_add_integer(&json, meta, "mode_step", index->mode_step);
    trc_json_add_text(&json, meta, "event_file_name", index->events_path);

    cJSON *records = trc_json_add_array(&json, json.root, "tensor_payload");
    for (size_t i = 0; i < index->records.count; i++) {
        const trc_index_record *record = &index->records.items[i];
        cJSON *entry = trc_json_add_object(&json, records, NULL);
        trc_json_add_text(&json, entry, "tensorname", record->name);
        trc_json_add_integer(&json, entry, "start_idx", (int64_t)record->offset);
        trc_json_add_integer(&json, entry, "length", (int64_t)record->size);
    }
    if (index->shapes.count > 0)
        encode_shapes(&json, index);
    trc_json_add_checksum(&json, meta);
    return trc_json_finish(&json, text);
}

static trc_status decode_meta(const cJSON *meta, trc_index *index, trc_error *error) {
    if (!trc_mode_parse(trc_json_member_text(meta, "mode"), &index->mode))
        return TRC_FAIL(error, TRC_DAMAGED, "meta.mode is not TRAIN, EVAL, PREDICT or GLOBAL");
    const cJSON *mode_step = trc_json_member(meta, "mode_step");
    if (cJSON_IsNumber(mode_step) && mode_step->valuedouble == -1) /* see read_mode, in event.c */
        index->mode_step = 0;
    else if (!trc_json_read_integer(mode_step, &index->mode_step))
        return TRC_FAIL(error, TRC_DAMAGED, "meta.mode_step is not a step number");
    index->events_path = trc_json_member_text(meta, "event_file_name");
    if (index->events_path == NULL)
        return TRC_FAIL(error, TRC_DAMAGED, "meta.event_file_name is missing");
    if (!trc_path_stays_inside(index->events_path))
        return TRC_FAIL(error, TRC_DAMAGED, "meta.event_file_name points outside the trial, to \"%s\"",
                        index->events_path);
    return TRC_OK;
}

static trc_status decode_record(const cJSON *entry, const char *name, trc_index *index, trc_error *error) {
    int64_t offset = 0;
    int64_t size = 0;
    if (!trc_json_read_integer(trc_json_member(entry, "start_idx"), &offset) ||
        !trc_json_read_integer(trc_json_member(entry, "length"), &size) || size < TRC_RECORD_FRAMING_SIZE ||
        size > TRC_MAX_INTEGER - offset)
        return TRC_FAIL(error, TRC_DAMAGED, "start_idx and length of \"%s\" are not a place in a file", name);
    trc_index_record *record = TRC_ARRAY_PUSH(&index->records);
    if (record == NULL)
        return TRC_NO_MEMORY;
    *record = (trc_index_record){name, (uint64_t)offset, (uint64_t)size};
    return TRC_OK;
}

static bool read_shape(const cJSON *sizes, trc_shape *shape) {
    if (!cJSON_IsArray(sizes))
        return false;
    shape->rank = 0;
    for (const cJSON *size = sizes->child; size != NULL; size = size->next, shape->rank++)
        if (shape->rank == TRC_MAX_RANK || !trc_json_read_integer(size, &shape->sizes[shape->rank]))
            return false;
    uint64_t element_count = 0;
    return trc_shape_count(shape, &element_count);
}

static trc_status decode_shape(const cJSON *entry, const char *name, trc_index *index, trc_error *error) {
    trc_index_shape *saved = TRC_ARRAY_PUSH(&index->shapes);
    if (saved == NULL)
        return TRC_NO_MEMORY;
    saved->name = name;
    if (!read_shape(trc_json_member(entry, "shape"), &saved->shape))
        return TRC_FAIL(error, TRC_DAMAGED, "the shape of \"%s\" is not a list of at most %d sizes", name,
                        TRC_MAX_RANK);
    return TRC_OK;
}

typedef trc_status entry_decoder(const cJSON *entry, const char *name, trc_index *index, trc_error *error);

static trc_status decode_list(const cJSON *list, entry_decoder *decode, trc_index *index, trc_error *error) {
    if (list == NULL)
        return TRC_OK;
    if (!cJSON_IsArray(list))
        return TRC_FAIL(error, TRC_DAMAGED, "%s is not a list", list->string);
    for (const cJSON *entry = list->child; entry != NULL; entry = entry->next) {
        const char *name = trc_json_member_text(entry, "tensorname");
        if (name == NULL || !trc_text_is_utf8(name))
            return TRC_FAIL(error, TRC_DAMAGED, "an entry of %s has no valid tensorname", list->string);
        if (strlen(name) > TRC_MAX_NAME_SIZE)
            return TRC_FAIL(error, TRC_DAMAGED, "a tensorname is over the limit of %d bytes",
                            TRC_MAX_NAME_SIZE);
        TRC_TRY(decode(entry, name, index, error));
    }
    return TRC_OK;
}

trc_status trc_index_decode(const uint8_t *bytes, size_t size, trc_index *index, trc_error *error) {
    *index = (trc_index){0};
    TRC_TRY(trc_json_parse(bytes, size, &index->document, error));
    const cJSON *meta = trc_json_member(index->document, "meta");
    TRC_TRY(trc_json_verify_checksum(index->document, meta, error));
    const cJSON *records = trc_json_member(index->document, "tensor_payload");
    const cJSON *shapes = trc_json_member(index->document, "shape_payload");
    if (records == NULL && shapes == NULL)
        return TRC_FAIL(error, TRC_DAMAGED, "tensor_payload is missing");
    TRC_TRY(decode_list(records, decode_record, index, error));
    TRC_TRY(decode_list(shapes, decode_shape, index, error));
    if (index->records.count + index->shapes.count == 0)
        return TRC_OK; /* not a step, so its meta does not matter */
    return decode_meta(meta, index, error);
}

void trc_index_release(trc_index *index) {
    free(index->records.items);
    free(index->shapes.items);
    cJSON_Delete(index->document);
    *index = (trc_index){0};
}
