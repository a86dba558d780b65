/* What a recording knows of each tensor's name, so that a name that has been seen costs little. */
#ifndef TRC_SLOTS_H
#define TRC_SLOTS_H

#include "digest/segment.h"

typedef struct {
    trc_label label;        /* with the latest of each text that was not empty */
    const char *collection; /* that it was last put in, or "" */
    uint64_t last_write;    /* how many steps had begun by then; 0 if it has had none */
    uint32_t row_count;     /* since its label changed */
    uint32_t follower;      /* the slot that last came after it */
} trc_slot;

/* All zeros is empty. Its texts stay where they are until it is released. */
typedef struct {
    trc_names names, texts;
    TRC_ARRAY(trc_slot) slots; /* by the id of the name */
    uint32_t latest;
} trc_slots;

/* Tensors mostly come in the same order at each step. TRC_NO_ID if there are no slots. */
static inline uint32_t trc_slots_likely_next(const trc_slots *slots) {
    return slots->slots.count > 0 ? slots->slots.items[slots->latest].follower : TRC_NO_ID;
}

/* Or adds one, unless readers would refuse the name. */
trc_status trc_slots_find(trc_slots *slots, const char *name, uint32_t *id, trc_error *error);

/* Notes that this is the slot whose turn it is. */
static inline trc_slot *trc_slots_visit(trc_slots *slots, uint32_t id) {
    slots->slots.items[slots->latest].follower = id;
    slots->latest = id;
    return &slots->slots.items[id];
}

trc_status trc_slots_describe(trc_slots *slots, trc_slot *slot, trc_description said);
trc_status trc_slots_note_collection(trc_slots *slots, trc_slot *slot, const char *collection);

/* For the slot's next row in the journal, without the texts that need not be repeated there. */
trc_label trc_slot_next_label(trc_slot *slot, bool shape_only);

void trc_slots_release(trc_slots *slots);

#endif
