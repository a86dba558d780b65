/* All that the digest keeps of one tensor, for a host that measures now and writes later. */
#ifndef TRC_MEASUREMENT_H
#define TRC_MEASUREMENT_H

#include "tensor/stats.h"

/* Start from zeros, a numeric dtype and a valid shape; free(measurement.histogram.bins.items) releases one.
 */
typedef struct {
    trc_dtype dtype;
    trc_shape shape;
    trc_stats stats;
    trc_histogram histogram;
    uint8_t element[TRC_MAX_ELEMENT_SIZE]; /* of a tensor that has just one */
} trc_measurement;

/* The elements may be in any order. Those that the shape has beyond `count` are zeros, as in a sparse tensor.
 */
trc_status trc_measurement_take(trc_measurement *measurement, const uint8_t *elements, size_t count);

/* The end of that, for several elements that the caller has added to `state` and to the histogram. */
trc_status trc_measurement_finish(trc_measurement *measurement, trc_stats_state state, size_t count);

/* Measures the elements of both as one vector, which is of float64 if their types differ. `pooled` starts as
 * zeros. */
trc_status trc_measurement_pool(trc_measurement *pooled, const trc_measurement *a, const trc_measurement *b);

#endif
