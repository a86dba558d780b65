/* One run of a report. It is read once to be judged and measured, and again for each size that is tried, so
 * that only one run is in memory at a time. */
#ifndef TRC_PACK_MEMBER_H
#define TRC_PACK_MEMBER_H

#include "command/pack/findings.h"
#include "command/pack/notice.h"
#include "command/pack/plan.h"

/* Start from zeros. It must stay where it is. */
typedef struct {
    trc_run_copy copy;
    bool is_readable;
    /* JSON: its {summary, verdict}, and its check in each form */
    trc_prose row, reports[TRC_REPORT_FORMS];
    /* Private */
    trc_named_places named;
    trc_reader reader; /* on what its excerpt is made from */
} trc_member;

typedef struct {
    const trc_check_options *options;
    double max_size;
    trc_progress *reads; /* only where the run is the only one */
} trc_review;

trc_status trc_member_review(trc_member *self, trc_picked_run *picked, trc_review review, trc_claim *claim);

/* For a run whose review has failed. */
trc_status trc_member_note_failure(trc_member *self, const trc_picked_run *picked, const char *message);

/* What a page holds of a run: see wasm/src/sources/report-data.ts. Start from zeros. */
typedef struct {
    trc_prose replies; /* as a trc_reply_recorder has these two */
    trc_bytes pieces;
    bool is_excerpt;
    trc_losses losses;
    trc_prose left_out; /* of its own files */
} trc_member_data;

trc_status trc_member_cut(trc_member *self, const trc_claim *claim, trc_member_data *data);
void trc_member_data_release(trc_member_data *data);

/* It opens again when it is next cut. */
void trc_member_close(trc_member *self);

void trc_member_release(trc_member *self);

#endif
