/* The histograms and images in a TensorBoard log. Each has an old form of its own, and one as a tensor. */
#ifndef TRC_SUMMARY_VALUE_H
#define TRC_SUMMARY_VALUE_H

#include "format/tensorflow/tensor_proto.h"

typedef struct {
    trc_span message;
    bool is_tensor;
} trc_summary_value;

/* In both, `scratch` is for the function's own use, and a message completes the phrase "the record ...". */

/* Unless `buckets` is NULL, those that are not empty are appended to it. */
trc_status trc_summary_histogram(trc_summary_value value, trc_tensor_proto *scratch, trc_figures *figures,
                                 trc_intervals *buckets, trc_error *error);

typedef struct {
    int64_t width, height;
    const char *media_type; /* a constant, by its first bytes */
    trc_span encoded;       /* within the message */
} trc_image;

typedef TRC_ARRAY(trc_image) trc_images;

/* Appends them. */
trc_status trc_summary_images(trc_summary_value value, trc_tensor_proto *scratch, trc_images *images,
                              trc_error *error);

#endif
