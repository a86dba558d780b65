#include "load/tensorboard/hyperparameters.h"

#include "base/text.h"
#include "format/settings/scalars.h"
#include "format/wire.h"

#include <stdlib.h>
#include <string.h>

enum { CONTENT_SESSION_START = 3, SESSION_ENTRY = 1, ENTRY_KEY = 1, ENTRY_VALUE = 2 };
enum { VALUE_NUMBER = 2, VALUE_STRING = 3, VALUE_BOOL = 4 };

static trc_status take_entry(trc_json *session, trc_metadata *of_run, trc_span entry, trc_bytes *room) {
    const char *text = trc_wire_text(trc_wire_find(entry, ENTRY_KEY).bytes, room);
    if (text == NULL)
        return TRC_NO_MEMORY;
    trc_field value;
    if (!trc_wire_next(&(trc_wire){trc_wire_find(entry, ENTRY_VALUE).bytes, false}, &value) ||
        value.number < VALUE_NUMBER || value.number > VALUE_BOOL)
        return trc_metadata_note_unshown(of_run, "hyperparameters that are not plain values", text);
    char *key = trc_text_copy(text);
    text = value.number == VALUE_STRING ? trc_wire_text(value.bytes, room) : "";
    cJSON *item = value.number == VALUE_NUMBER ? trc_value_of_number(trc_field_double(value))
                  : value.number == VALUE_BOOL ? cJSON_CreateBool(value.integer != 0)
                  : text != NULL               ? cJSON_CreateString(text)
                                               : NULL;
    trc_json_add_named(session, session->root, key != NULL ? key : "", item);
    const bool has_failed = key == NULL || session->failed;
    free(key);
    return has_failed ? TRC_NO_MEMORY : TRC_OK;
}

/* They are merged at once, so that one's secret is masked in the others too. */
trc_status trc_hyperparameters_take(trc_metadata *logged, trc_metadata *of_run, trc_span content) {
    trc_wire wire = {trc_wire_find(content, CONTENT_SESSION_START).bytes, false};
    trc_bytes room = {0};
    trc_json session = trc_json_begin();
    trc_status status = TRC_OK;
    for (trc_field entry; status == TRC_OK && trc_wire_next_numbered(&wire, SESSION_ENTRY, &entry);)
        status = take_entry(&session, of_run, entry.bytes, &room);
    if (status == TRC_OK && cJSON_GetArraySize(session.root) > 0)
        status = trc_metadata_merge_hyperparameters(logged, session.root);
    trc_json_discard(&session);
    free(room.items);
    return status;
}

bool trc_is_settings_tag(const char *tag) {
    static const char *const NAMES[] = {"args",    "model_config",    "config",
                                        "hparams", "hyperparameters", "params"};
    for (size_t i = 0; i < TRC_COUNT_OF(NAMES); i++) {
        const char *rest = trc_text_after(tag, NAMES[i]);
        if (rest != NULL && (*rest == '\0' || strcmp(rest, "/text_summary") == 0))
            return true;
    }
    return false;
}
