/* A tensor as TensorFlow and TensorBoard write it: with raw content, or with a list of typed values. */
#ifndef TRC_TENSOR_PROTO_H
#define TRC_TENSOR_PROTO_H

#include "format/event.h"
#include "tensor/statistic.h"

/* Start from zeros. One can be used again and again, to spare allocations. */
typedef struct {
    trc_event event;  /* its dtype, shape, count and strings */
    trc_span content; /* raw */
    /* Private */
    trc_bytes room;
    TRC_ARRAY(trc_string) strings;
} trc_tensor_proto;

/* Borrows from `message`. TRC_NOT_FOUND, with no message, if the dtype is not one of ours. A message
 * completes the phrase "the record ...". */
trc_status trc_tensor_proto_decode(trc_span message, trc_tensor_proto *tensor, trc_error *error);

/* Of a numeric tensor. */
double trc_tensor_proto_at(const trc_tensor_proto *tensor, size_t index);

trc_figures trc_tensor_proto_figures(const trc_tensor_proto *tensor);

void trc_tensor_proto_release(trc_tensor_proto *tensor);

#endif
