/* What a tfdbg dump holds of an op's output, which depends on its tensor debug mode. */
#ifndef TRC_DEBUG_TENSOR_H
#define TRC_DEBUG_TENSOR_H

#include "format/tensorflow/tensor_proto.h"

/* The numbers are those stored in records. */
enum {
    TRC_CURT_HEALTH = 2,
    TRC_CONCISE_HEALTH = 3,
    TRC_FULL_HEALTH = 4,
    TRC_SHAPE_ONLY = 5,
    TRC_FULL_TENSOR = 7,
};

typedef struct {
    trc_figures figures;
    trc_dtype dtype;  /* 0 if it is not known */
    double negatives; /* how many elements are; NaN if that is not known */
    bool is_value;    /* the message is the output itself */
} trc_debug_tensor;

/* `scratch` is for the function's own use. A message completes the phrase "the record ...". */
trc_status trc_debug_tensor_decode(trc_span message, uint64_t mode, trc_tensor_proto *scratch,
                                   trc_debug_tensor *tensor, trc_error *error);

#endif
