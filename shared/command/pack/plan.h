/* Shares a report's room among its runs and their curves, in the order that docs/guides/sharing.md gives.
 * Sizes are estimates, in bytes once gzipped. */
#ifndef TRC_PACK_PLAN_H
#define TRC_PACK_PLAN_H

#include "command/pack/curves.h"
#include "command/pack/selection.h"

typedef struct {
    trc_curve_rank rank;
    size_t count, least; /* of its points; and the fewest that are worth having */
    double name_size, point_size;
    size_t granted;
} trc_curve_claim;

/* A run goes in as its own files, or else as an excerpt of its curves. */
typedef struct {
    bool went_wrong;
    bool files_hold_evidence; /* which an excerpt lacks, such as the trace of a step */
    trc_file_sizes file_sizes;
    trc_names keys;
    TRC_ARRAY(trc_curve_claim) curves; /* by key */
    double granted_file_size;          /* 0 for an excerpt */
} trc_claim;

trc_status trc_claim_add_curve(trc_claim *claim, const trc_curve *curve);

/* How many points it may keep: SIZE_MAX for all, though a running job has added some. */
size_t trc_claim_quota(const trc_claim *claim, const trc_curve *curve);

/* Of its curves, whole. */
double trc_claim_excerpt_size(const trc_claim *claim);

void trc_claim_release(trc_claim *claim);

/* Sets all that is granted, afresh. */
trc_status trc_plan(trc_claim *claims, size_t count, double room);

#endif
