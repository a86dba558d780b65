/* For a run that was recorded op by op: what went into the outputs that were not finite. */
#ifndef TRC_OP_TRACE_H
#define TRC_OP_TRACE_H

#include "base/names.h"

/* One output of one run of an op. */
typedef struct {
    uint32_t tensor;
    int64_t step;
    double negatives; /* how many of its elements are; NaN if that is not known */
} trc_op_output;

enum { TRC_MOST_OP_INPUTS = 8 };

typedef struct {
    trc_op_output output, inputs[TRC_MOST_OP_INPUTS]; /* those that were recorded */
    size_t input_count;
} trc_faulty_op;

bool trc_faulty_op_takes(const trc_faulty_op *fault, trc_op_output output);

/* All zeros is none. */
typedef struct {
    trc_names texts;                 /* of the tensors' ops and source lines */
    TRC_ARRAY(trc_faulty_op) faults; /* each output that was not finite, in order */
    /* Each is NULL, or a constant that says so and gives the remedy. */
    const char *lacks_health; /* which outputs were finite is not known */
    const char *may_lack_start;
} trc_op_trace;

void trc_op_trace_release(trc_op_trace *trace);

#endif
