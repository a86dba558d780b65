/* Brings what is loaded of each worker's digest up to date: its journal, and the heads of its segments. */
#ifndef TRC_DIGEST_LOADER_H
#define TRC_DIGEST_LOADER_H

#include "fetch/query.h"

typedef struct trc_journal_update trc_journal_update;

/* Start from zeros and the first two members. It must stay where it is until the query's tasks are done. */
typedef struct {
    trc_query *query;
    trc_query_phase *on_unmarked; /* called at once for each manifest that has no closing mark */
    uint64_t step_count;          /* in the segments of the journals that it has read */
    bool run_has_changed;         /* or it has been resumed; what is loaded has then been left as it was */
    trc_names workers;
    TRC_ARRAY(trc_journal_update *) updates; /* by worker */
} trc_digest_loader;

/* These add tasks. A worker is loaded once, however often it is named. */
trc_status trc_digest_load_worker(trc_digest_loader *loader, const char *worker);
trc_status trc_digest_load_listed_workers(trc_digest_loader *loader);

void trc_digest_loader_release(trc_digest_loader *loader);

#endif
