/* The latest large records that were read whole and found sound, with the CRCs at their chunks' boundaries.
 * They stand in where the digest has none, so that only the first slice of a record reads all of it. */
#ifndef TRC_VERIFIED_RECORDS_H
#define TRC_VERIFIED_RECORDS_H

#include "base/array.h"

enum { TRC_MOST_VERIFIED_RECORDS = 64 };

typedef struct {
    uint64_t offset, size;
    uint32_t footer; /* that its payload's true checksum would give */
} trc_record_key;

/* All zeros is empty. */
typedef struct {
    struct {
        trc_record_key key;
        trc_ids chunk_crcs;
    } records[TRC_MOST_VERIFIED_RECORDS];
    size_t oldest;
} trc_verified_records;

/* NULL if it is not among them. */
const trc_ids *trc_verified_find(const trc_verified_records *verified, trc_record_key key);

/* Copies the CRCs. */
trc_status trc_verified_add(trc_verified_records *verified, trc_record_key key, const trc_ids *chunk_crcs);

void trc_verified_release(trc_verified_records *verified);

#endif
