/* Finds the runs in and under the trial's folder, which need not be a trial itself nor have been loaded. */
#ifndef TRC_RUNS_H
#define TRC_RUNS_H

#include "fetch/query.h"

/* NULL when out of memory. It fails only if the top folder cannot be listed, and is no run. */
trc_query *trc_runs_query_new(trc_trial *trial);

typedef struct {
    trc_names paths; /* of their folders, with no last '/': "" is the top folder */
    TRC_ARRAY(trc_format) formats;
} trc_runs;

/* The answer of a finished query, which still owns it. */
const trc_runs *trc_runs_query_answer(const trc_query *query);

/* How many of a folder's names are those that a trial has. One proves little: many projects have an events/
 * or a collections/. */
size_t trc_count_signs_of_trial(const trc_reply *listing);

enum { TRC_SIGNS_OF_TRIAL = 2 };

#endif
