/* Reads everything in a trial, and holds it to its checksums. What is wrong becomes the trial's problems. */
#ifndef TRC_VERIFY_H
#define TRC_VERIFY_H

#include "fetch/query.h"

typedef enum { TRC_VERIFY_EVERYTHING, TRC_VERIFY_DIGEST } trc_verify_scope;

/* The first member of each query that verifies. */
typedef struct {
    trc_query query;
    trc_record_counts counts;
} trc_verify_query;

/* NULL when out of memory. */
trc_query *trc_verify_query_new(trc_trial *trial, trc_verify_scope scope);

const trc_record_counts *trc_verify_query_answer(const trc_query *query);

#endif
