/* Finds the units of a layer that never fire. */
#ifndef TRC_UNITS_H
#define TRC_UNITS_H

#include "base/status.h"
#include "tensor/dtype.h"

/* How an output lies in memory: `rows` times, each unit has `run` elements side by side. */
typedef struct {
    size_t rows, units, run;
} trc_unit_layout;

/* Counts the units whose elements are all 0 or less. It reads a unit only until that fires, as most soon do.
 * It can fail only for lack of memory. */
trc_status trc_count_dead_units(trc_dtype dtype, const uint8_t *elements, trc_unit_layout layout,
                                size_t *dead);

#endif
