/* Writes the points that a run has been granted, as load/excerpt/ reads them. */
#ifndef TRC_PACK_EXCERPT_H
#define TRC_PACK_EXCERPT_H

#include "command/pack/notice.h"
#include "command/pack/plan.h"

typedef struct {
    trc_reader *run;
    const trc_named_places *named;
    const trc_claim *claim;
    bool has_data;
} trc_excerpt_order;

/* Fills `out`, which is empty, and counts in `losses` what that lacks. It stays empty if no point fits. */
trc_status trc_excerpt_write(trc_excerpt_order order, trc_bytes *out, trc_losses *losses);

#endif
