/* Computes one of smdebug's reductions from a value, for a trial that saved the value and not that reduction.
 */
#ifndef TRC_REDUCE_H
#define TRC_REDUCE_H

#include "format/reduction.h"
#include "tensor/dtype.h"

/* Unlike the digest's statistics, NaN and infinities count, as they do in numpy. Deviations are the
 * population's, norms are of the flattened tensor, and complex numbers count by magnitude. `dtype` must be
 * numeric. */
double trc_reduce(trc_reduction reduction, trc_dtype dtype, const uint8_t *elements, size_t count);

#endif
