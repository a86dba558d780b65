#include "query/trace.h"

#include <stdlib.h>

typedef struct {
    trc_query query;
    trc_filter filter;
    trc_trace trace;
} trace_query;

static int compare_order(const void *left, const void *right) {
    const trc_series_reader *a = left;
    const trc_series_reader *b = right;
    const double a_order = *trc_series_cell(&a->series, TRC_COLUMN_ORDER, 0);
    const double b_order = *trc_series_cell(&b->series, TRC_COLUMN_ORDER, 0);
    if (a_order != b_order)
        return a_order < b_order ? -1 : 1;
    return (a->samples.tensor > b->samples.tensor) - (a->samples.tensor < b->samples.tensor);
}

static trc_status finish(trc_query *query) {
    const trc_trace *trace = &((trace_query *)query)->trace;
    for (size_t i = 0; i < trace->tensor_count; i++)
        trc_series_finish(&trace->tensors[i]);
    qsort(trace->tensors, trace->tensor_count, sizeof *trace->tensors, compare_order);
    return TRC_OK;
}

static trc_status start(trc_query *query) {
    trace_query *self = (trace_query *)query;
    const trc_catalog *catalog = &query->trial->catalog;
    trc_trace *trace = &self->trace;
    trc_sample sample = {0};
    TRC_TRY(trc_lookup_sample(query->trial, TRC_NO_ID, self->filter, &sample, &query->error));
    trace->part = sample.part;
    trace->tensors = calloc(catalog->tensors.count + 1, sizeof *trace->tensors);
    if (trace->tensors == NULL)
        return TRC_NO_MEMORY;
    query->next_phase = finish;
    const trc_filter exact = {catalog->modes_share_steps ? self->filter.mode : TRC_GLOBAL,
                              trace->part->step.global, trace->part->worker, 0};
    for (uint32_t tensor = 0; tensor < catalog->tensors.count; tensor++) {
        if (!trc_lookup_latest_sample(catalog, tensor, exact, &sample))
            continue;
        trc_series_reader *reader = &trace->tensors[trace->tensor_count++];
        TRC_TRY(TRC_ARRAY_ADD(&reader->samples.parts, (uint32_t)(sample.part - catalog->parts.items)));
        TRC_TRY(trc_series_start(reader, query, tensor, self->filter.mode, 0));
    }
    return TRC_OK;
}

static void release(trc_query *query) {
    const trc_trace *trace = &((trace_query *)query)->trace;
    for (size_t i = 0; i < trace->tensor_count; i++)
        trc_series_release(&trace->tensors[i]);
    free(trace->tensors);
}

trc_query *trc_trace_query_new(trc_trial *trial, trc_filter filter) {
    trace_query *self = trc_query_new(trial, sizeof *self, start);
    if (self == NULL)
        return NULL;
    self->query.release = release;
    self->filter = filter;
    return &self->query;
}

const trc_trace *trc_trace_query_answer(const trc_query *query) {
    return &((const trace_query *)query)->trace;
}
