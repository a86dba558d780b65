/* Copies a worker's digest for sharing, with nothing in it that gives the training data away. Every tensor
 * becomes statistics only, and one that may be data and is so small that its statistics would give its
 * elements keeps only its shape. The copy goes through the trial's digest writer into the trial's store,
 * which must be a folder apart. */
#ifndef TRC_DIGEST_COPY_H
#define TRC_DIGEST_COPY_H

#include "fetch/query.h"

/* Opens the digest writer, and adds the steps that the digest has. NULL when out of memory. */
trc_query *trc_digest_copy_query_new(trc_trial *trial, uint32_t worker, double now);

/* The first segments may need no change. They are then not written, and the copy's manifest names them as
 * they are. The paths belong to the trial. */
const trc_texts *trc_digest_copy_unchanged_segments(const trc_query *query);

/* Adds a step that the digest lacks, from its journal record. */
trc_status trc_digest_copy_add_step(trc_trial *trial, trc_span record, trc_error *error);

#endif
