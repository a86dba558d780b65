/* Takes the events of a TensorBoard log into the catalog. */
#ifndef TRC_BOARD_H
#define TRC_BOARD_H

#include "format/summary_value.h"
#include "load/log/record_stream.h"
#include "load/tensorboard/attempts.h"

/* Start from zeros, and the origin's trial and folder. */
typedef struct {
    trc_log_origin origin;
    /* Private */
    trc_tensor_proto tensor;
    trc_images images;
    trc_bytes text;
} trc_board;

/* As a trc_record_taker does. */
trc_status trc_board_take(trc_board *board, const trc_log_record *record, trc_error *phrase);

void trc_board_release(trc_board *board);

#endif
