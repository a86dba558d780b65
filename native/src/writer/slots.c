#include "writer/slots.h"

#include "writer/event_writer.h"

#include <stdlib.h>
#include <string.h>

/* A track's `of`, `op` and `source` go into one of this many of its rows in the journal: seldom enough to
 * cost nothing, and often enough that a damaged step or segment does not take them with it. */
enum { ROWS_BETWEEN_DETAILS = 64 };

trc_status trc_slots_find(trc_slots *slots, const char *name, uint32_t *id, trc_error *error) {
    *id = trc_slots_likely_next(slots);
    if (*id != TRC_NO_ID && strcmp(name, slots->slots.items[*id].label.name) == 0)
        return TRC_OK;
    TRC_TRY(trc_event_writer_check_name(&slots->names, name, error));
    TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&slots->names, &slots->slots, name, id));
    trc_slot *slot = &slots->slots.items[*id];
    if (slot->label.name == NULL)
        *slot = (trc_slot){.label = {slots->names.texts.items[*id], TRC_NO_DESCRIPTION}, .collection = ""};
    return TRC_OK;
}

trc_status trc_slots_describe(trc_slots *slots, trc_slot *slot, trc_description said) {
    const trc_description before = slot->label.said;
    said.source = trc_source_without_home(said.source);
    TRC_TRY(trc_description_update(&slot->label.said, &said, &slots->texts));
    if (memcmp(&before, &slot->label.said, sizeof before) != 0)
        slot->row_count = 0;
    return TRC_OK;
}

trc_status trc_slots_note_collection(trc_slots *slots, trc_slot *slot, const char *collection) {
    uint32_t id = 0;
    TRC_TRY(trc_names_add(&slots->texts, collection, &id));
    slot->collection = slots->texts.texts.items[id];
    return TRC_OK;
}

trc_label trc_slot_next_label(trc_slot *slot, bool shape_only) {
    if (slot->label.shape_only != shape_only) /* which is another track */
        slot->row_count = 0;
    slot->label.shape_only = shape_only;
    trc_label label = slot->label;
    if (slot->row_count++ % ROWS_BETWEEN_DETAILS != 0)
        label.said.of = label.said.op = label.said.source = "";
    return label;
}

void trc_slots_release(trc_slots *slots) {
    trc_names_release(&slots->names);
    trc_names_release(&slots->texts);
    free(slots->slots.items);
}
