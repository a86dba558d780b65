/* The statistics of a large chunk, from sums in float32. */
#ifndef TRC_FLOAT_SUMS_H
#define TRC_FLOAT_SUMS_H

#include "tensor/elements.h"
#include "tensor/moments.h"

/* Of whole stretches of float32, bfloat16 or float16. It also fills `cells`. */
trc_stats_state trc_sum_in_floats(const trc_kernel *kernel, const trc_elements *elements, trc_cells *cells);

#endif
