#include "catalog/metadata.h"

#include <stdlib.h>

trc_status trc_metadata_note_unshown(trc_metadata *metadata, const char *kind, const char *name) {
    uint32_t id = 0;
    TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&metadata->unshown_kinds, &metadata->unshown, kind, &id));
    return trc_names_add(&metadata->unshown.items[id], name, NULL);
}

void trc_metadata_release(trc_metadata *metadata) {
    for (size_t i = 0; i < metadata->unshown.count; i++)
        trc_names_release(&metadata->unshown.items[i]);
    free(metadata->unshown.items);
    trc_names_release(&metadata->unshown_kinds);
    trc_json_discard(&metadata->hyperparameters);
    trc_names_release(&metadata->hyperparameter_keys);
}
