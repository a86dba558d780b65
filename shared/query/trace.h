/* Every tensor of one worker's step, in execution order, with its statistics. */
#ifndef TRC_TRACE_H
#define TRC_TRACE_H

#include "query/series.h"

typedef struct {
    const trc_step_part *part;
    trc_series_reader *tensors; /* each with a series of one row */
    size_t tensor_count;
} trc_trace;

/* NULL when out of memory. */
trc_query *trc_trace_query_new(trc_trial *trial, trc_filter filter);

/* The answer of a finished query, which still owns it. */
const trc_trace *trc_trace_query_answer(const trc_query *query);

#endif
