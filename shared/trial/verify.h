/* Reads everything in a trial, and holds it to its checksums. What is wrong becomes the trial's problems. */
#ifndef TRC_VERIFY_H
#define TRC_VERIFY_H

#include "trial/query.h"

typedef enum { TRC_VERIFY_EVERYTHING, TRC_VERIFY_DIGEST } trc_verify_scope;

/* Of the records in event files. */
typedef struct {
    int64_t sound;
    int64_t unchecked; /* they are well formed, but have no checksum */
    int64_t damaged;
} trc_verdict;

/* NULL when out of memory. */
trc_query *trc_verify_query_new(trc_trial *trial, trc_verify_scope scope);

const trc_verdict *trc_verify_query_answer(const trc_query *query);

#endif
