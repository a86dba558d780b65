/* Loads a trial in smdebug's layout, with or without a digest, into the catalog. */
#ifndef TRC_SMDEBUG_LOADER_H
#define TRC_SMDEBUG_LOADER_H

#include "fetch/query.h"

typedef enum {
    TRC_LOAD_AFRESH,   /* looks again at whatever had a problem */
    TRC_LOAD_FOR_RETRY /* for a query that wanted mending: keeps the problems, and works around them */
} trc_load_kind;

/* Sees the folder's listing, and may take over by giving the query a successor. */
typedef trc_status trc_other_loader(trc_query *opening, const trc_reply *listing);

/* A query that adds whatever is new in the folder, so it both opens and refreshes a trial. No other query of
 * the trial may be under way, since ids can change. It fails with TRC_NOT_A_TRIAL if the folder is something
 * else. `other` may be NULL. NULL when out of memory. */
trc_query *trc_smdebug_loader_new(trc_trial *trial, trc_load_kind kind, trc_other_loader *other);

#endif
