#include "measure/measure_all.h"

#include "system/float_mode.h"

#include <stdlib.h>

static trc_status measure(const trc_measure_job *job) {
    trc_measurement *measurement = job->measurement;
    measurement->histogram.zeros = measurement->histogram.bins.count = 0;
    if (job->divisor == 0)
        return trc_measurement_take(measurement, job->elements, job->count);
    float *quotients = calloc(job->count + 1, sizeof *quotients);
    if (quotients == NULL)
        return TRC_NO_MEMORY;
    trc_dtype_to_floats(measurement->dtype, job->elements, job->count, quotients);
    for (size_t i = 0; i < job->count; i++)
        quotients[i] /= job->divisor;
    measurement->dtype = TRC_FLOAT32;
    const trc_status status = trc_measurement_take(measurement, (const uint8_t *)quotients, job->count);
    free(quotients);
    return status;
}

trc_status trc_measure_all(const trc_measure_job *jobs, size_t count, unsigned thread_count) {
    (void)thread_count;
    const trc_float_mode callers_mode = trc_float_mode_enter();
    trc_status status = TRC_OK;
    for (size_t i = 0; status == TRC_OK && i < count; i++)
        status = measure(&jobs[i]);
    trc_float_mode_leave(callers_mode);
    return status;
}
