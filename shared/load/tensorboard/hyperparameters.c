#include "load/tensorboard/hyperparameters.h"

#include "format/wire.h"

#include <stdlib.h>

enum { CONTENT_SESSION_START = 3, SESSION_ENTRY = 1, ENTRY_KEY = 1, ENTRY_VALUE = 2 };
enum { VALUE_NUMBER = 2, VALUE_STRING = 3, VALUE_BOOL = 4 };

static trc_status take_entry(trc_metadata *metadata, trc_span entry, trc_bytes *room) {
    const char *text = trc_wire_text(trc_wire_find(entry, ENTRY_KEY).bytes, room);
    if (text == NULL)
        return TRC_NO_MEMORY;
    trc_field value;
    if (!trc_wire_next(&(trc_wire){trc_wire_find(entry, ENTRY_VALUE).bytes, false}, &value) ||
        value.number < VALUE_NUMBER || value.number > VALUE_BOOL)
        return trc_metadata_note_unshown(metadata, "hyperparameters that are not plain values", text);
    const size_t count_before = metadata->hyperparameter_keys.texts.count;
    uint32_t id = 0;
    TRC_TRY(trc_names_add(&metadata->hyperparameter_keys, text, &id));
    const char *key = metadata->hyperparameter_keys.texts.items[id];
    trc_json *json = &metadata->hyperparameters;
    if (json->root == NULL)
        *json = trc_json_begin();
    if (id < count_before)
        cJSON_DeleteItemFromObjectCaseSensitive(json->root, key);
    text = value.number == VALUE_STRING ? trc_wire_text(value.bytes, room) : "";
    if (value.number == VALUE_NUMBER)
        trc_json_add_number(json, json->root, key, trc_field_double(value));
    else if (value.number == VALUE_BOOL)
        trc_json_add_bool(json, json->root, key, value.integer != 0);
    else
        trc_json_add_text_copy(json, json->root, key, text);
    return json->failed || text == NULL ? TRC_NO_MEMORY : TRC_OK;
}

trc_status trc_hyperparameters_take(trc_metadata *metadata, trc_span content) {
    trc_wire wire = {trc_wire_find(content, CONTENT_SESSION_START).bytes, false};
    trc_bytes room = {0};
    trc_status status = TRC_OK;
    for (trc_field entry; status == TRC_OK && trc_wire_next_numbered(&wire, SESSION_ENTRY, &entry);)
        status = take_entry(metadata, entry.bytes, &room);
    free(room.items);
    return status;
}
