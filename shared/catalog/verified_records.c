#include "catalog/verified_records.h"

#include <stdlib.h>

const trc_ids *trc_verified_find(const trc_verified_records *verified, trc_record_key key) {
    for (size_t i = 0; i < TRC_MOST_VERIFIED_RECORDS; i++) {
        const trc_record_key known = verified->records[i].key;
        if (known.offset == key.offset && known.size == key.size && known.footer == key.footer)
            return &verified->records[i].chunk_crcs;
    }
    return NULL;
}

trc_status trc_verified_add(trc_verified_records *verified, trc_record_key key, const trc_ids *chunk_crcs) {
    if (trc_verified_find(verified, key) != NULL)
        return TRC_OK;
    const size_t at = verified->oldest;
    verified->oldest = (at + 1) % TRC_MOST_VERIFIED_RECORDS;
    verified->records[at].key = (trc_record_key){0};
    verified->records[at].chunk_crcs.count = 0;
    TRC_TRY(trc_ids_append(&verified->records[at].chunk_crcs, chunk_crcs->items, chunk_crcs->count));
    verified->records[at].key = key;
    return TRC_OK;
}

void trc_verified_release(trc_verified_records *verified) {
    for (size_t i = 0; i < TRC_MOST_VERIFIED_RECORDS; i++)
        free(verified->records[i].chunk_crcs.items);
}
