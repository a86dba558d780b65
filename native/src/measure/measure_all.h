/* Measures many tensors in one call, on the threads that the framework leaves idle meanwhile. */
#ifndef TRC_MEASURE_ALL_H
#define TRC_MEASURE_ALL_H

#include "tensor/measurement.h"

typedef struct {
    /* As for trc_measurement_take */
    trc_measurement *measurement;
    const uint8_t *elements;
    size_t count;
    /* Unless it is 0, the figures are those of the elements as float32, divided by it in float32, and the
     * measurement's dtype becomes float32. The elements' must fit a float. */
    float divisor;
} trc_measure_job;

/* The results do not depend on `thread_count`, nor on the caller's float mode. A measurement may hold an
 * earlier result, whose memory is then used again. It can fail only for lack of memory. */
trc_status trc_measure_all(const trc_measure_job *jobs, size_t count, unsigned thread_count);

#endif
