/* Takes the events of a TensorBoard log into the catalog. */
#ifndef TRC_TENSORBOARD_EVENTS_H
#define TRC_TENSORBOARD_EVENTS_H

#include "format/tensorflow/summary_value.h"
#include "load/log/record_stream.h"
#include "load/tensorboard/attempts.h"

/* Start from zeros, and the origin's trial, log and folder. */
typedef struct {
    trc_log_origin origin;
    /* Private */
    trc_tensor_proto tensor;
    trc_images images;
    trc_bytes text;
} trc_tensorboard_decoder;

/* Both do as a trc_record_taker does. */
trc_status trc_tensorboard_take(trc_tensorboard_decoder *decoder, const trc_log_record *record,
                                trc_error *phrase);

void trc_tensorboard_skim(trc_tensorboard_decoder *decoder, trc_sound_records *records);

void trc_tensorboard_release(trc_tensorboard_decoder *decoder);

#endif
