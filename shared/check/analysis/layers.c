#include "check/analysis/layers.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

bool trc_is_input_of(const trc_job *job, uint32_t tensor, const char *word) {
    const char *name = trc_name(job, tensor);
    return trc_role_of(job, tensor) <= TRC_ROLE_OTHER && trc_text_has(name, word) &&
           trc_text_has(name, "_input");
}

bool trc_is_output_of(const trc_job *job, uint32_t tensor, const char *word) {
    const trc_role role = trc_role_of(job, tensor);
    const char *name = trc_name(job, tensor);
    return (role == TRC_ROLE_ACTIVATION || role == TRC_ROLE_OTHER) && trc_text_has(name, word) &&
           !trc_text_has(name, "_input");
}

/* PyTorch and MXNet put channels first. TensorFlow, Keras and Flax put them last, and their names have paths.
 */
size_t trc_unit_axis(const trc_job *job, const trc_shape *shape) {
    const char *name = trc_name(job, job->scope.tensor);
    const bool has_channels_last = strpbrk(name, "/:") != NULL && !trc_name_is_of_module(name, "_output_") &&
                                   !trc_name_is_of_module(name, "_input_");
    return shape->rank > 3 && !has_channels_last ? 1 : shape->rank - 1;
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
