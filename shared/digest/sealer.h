/* Makes one segment from a journal's steps and any number of the segments before them. It holds one track's
 * rows at a time. */
#ifndef TRC_SEALER_H
#define TRC_SEALER_H

#include "digest/manifest.h"
#include "digest/store.h"

typedef struct {
    trc_store *store;
    const trc_crc32c *crc;
    const char *worker;
    const trc_segment_name *earlier;
    size_t earlier_count;
    const trc_segment *journal;
    bool is_temporary;      /* it will be merged again, so only its head is worth deflating */
    bool is_copied;         /* it will be sent elsewhere, so it is to be small even then */
    const char *draft_path; /* at which there is no file yet */
} trc_seal_order;

/* Writes the segment at the draft's path, and sets all of `name` but its journals.
 * TRC_DAMAGED means that one of the earlier segments is. */
trc_status trc_seal(const trc_seal_order *order, trc_segment_name *name, trc_error *error);

#endif
