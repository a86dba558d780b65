/* What the GPU's kernels send back for a tensor: a short row, and the slots of its table that are not empty.
 *
 * A slot counts one key at one level, which is a shift no greater than the histogram's. The first
 * TRC_DEVICE_SLOTS are for the greatest shift. Each lesser one, from 0 up, then has 128, for the keys around
 * the anchor's. In both, a key's place is its low bits, once its rank has had 2^31 taken from it. */
#ifndef TRC_DEVICE_ROWS_H
#define TRC_DEVICE_ROWS_H

#include "tensor/device_figures.h"

typedef struct {
    trc_device_sums sums;
    uint64_t anchor;    /* a rank within the range */
    uint8_t element[8]; /* of a tensor that has just one */
    uint64_t first_slot, slot_count;
} trc_device_row;

/* Each of `slots` has an exact count in bits 0 to 31, a sampled one in bits 32 to 49, and above them its
 * place. TRC_BAD_ARGUMENT, with no message, if the figures do not add up to the shape. */
trc_status trc_measurement_from_row(trc_measurement *measurement, const trc_device_row *row,
                                    const uint64_t *slots);

#endif
