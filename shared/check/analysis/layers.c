#include "check/analysis/layers.h"

#include <stdlib.h>

size_t trc_unit_axis(const trc_job *job, const trc_shape *shape) {
    return shape->rank > 3 && !trc_has_trait(job, job->scope.tensor, TRC_CHANNELS_LAST) ? 1 : shape->rank - 1;
}

double trc_percent_of_idle_units(const trc_job *job, const trc_value *value, double low, double high,
                                 double least_percent) {
    const trc_shape *shape = &value->shape;
    const size_t count = trc_value_count(value);
    const size_t units = shape->rank > 1 ? (size_t)shape->sizes[trc_unit_axis(job, shape)] : 0;
    size_t *active =
        units > 0 && count / units >= TRC_LEAST_SAMPLES_OF_A_UNIT ? calloc(units, sizeof *active) : NULL;
    if (active == NULL)
        return TRC_UNSET;
    size_t run = 1; /* of neighbouring elements that belong to one unit */
    for (size_t axis = trc_unit_axis(job, shape) + 1; axis < shape->rank; axis++)
        run *= (size_t)shape->sizes[axis];
    for (size_t at = 0; at < count; at++) {
        const double element = trc_value_at(value, at);
        active[at / run % units] += !(element <= low || element >= high);
    }
    size_t idle = 0;
    for (size_t unit = 0; unit < units; unit++)
        idle += 100 * (double)active[unit] * (double)units < least_percent * (double)count;
    free(active);
    return 100 * (double)idle / (double)units;
}
