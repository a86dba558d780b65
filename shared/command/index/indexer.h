/* Brings the digest of a trial up to date, for `index` and for `pack`. */
#ifndef TRC_INDEXER_H
#define TRC_INDEXER_H

#include "command/framework/reader.h"
#include "indexing/digest_update.h"

/* Start from zeros and `reader`. */
typedef struct {
    trc_reader *reader;
    bool job_has_stopped; /* so a digest that it never closed may be mended */
    size_t threads;       /* how many the host has started with "startJobs", or 0 */

    TRC_ARRAY(trc_digest_update) updates; /* those that are needed */
    size_t workers_updated;
    size_t needed, indexed, skipped; /* steps, once for each worker; one is skipped if it cannot be read */
    trc_json warnings;               /* a list of strings; its root is NULL while there are none */
} trc_indexer;

/* Loads the trial, and checks all of its digest. */
trc_status trc_indexer_check(trc_reader *reader);

/* Does that, and finds the updates that are needed. It writes nothing. */
trc_status trc_indexer_prepare(trc_indexer *indexer);

/* Carries them out. After a signal that the host holds it stops early, with every digest sound. */
trc_status trc_indexer_run(trc_indexer *indexer, trc_store *store);

typedef trc_status trc_record_adder(void *context, trc_span record, trc_error *error);

/* A part of that: gives `add` the journal record of each of an update's steps, in order, and moves the bar.
 */
trc_status trc_indexer_add_steps(trc_indexer *indexer, const trc_digest_update *update,
                                 trc_progress *progress, trc_record_adder *add, void *context);

__attribute__((format(printf, 2, 3))) void trc_indexer_warn(trc_indexer *indexer, const char *format, ...);

void trc_indexer_release(trc_indexer *indexer);

#endif
