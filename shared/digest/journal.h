/* A journal's step records. Each stands by itself, so one that is damaged takes no other with it. */
#ifndef TRC_JOURNAL_H
#define TRC_JOURNAL_H

#include "digest/segment.h"

/* One step, as its tensors come. All zeros is empty; the caller fills in `step`, but for its roll-up. */
typedef struct {
    trc_step_row step;
    TRC_ARRAY(trc_label) tracks;
    trc_rows rows;
    trc_bin_rows bins;
} trc_step_draft;

/* Borrows the label's texts until the draft is encoded. `histogram` may be NULL. */
trc_status trc_step_draft_add(trc_step_draft *draft, const trc_label *label, const trc_row *row,
                              const trc_shape *shape, const trc_histogram *histogram);

/* Appends the step's record, and empties the draft. */
trc_status trc_step_draft_encode(trc_step_draft *draft, const trc_crc32c *crc, trc_bytes *out);

void trc_step_draft_release(trc_step_draft *draft);

typedef struct {
    size_t used;     /* what is left is a record that is still being written */
    bool is_damaged; /* something was skipped */
} trc_journal_progress;

/* Adds the steps in `records` to an unsealed segment. After a failure that is fit only to be released. */
trc_status trc_journal_read(const trc_crc32c *crc, trc_span records, trc_segment *segment,
                            trc_journal_progress *progress);

#endif
