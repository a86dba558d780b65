/* What can be told of a model's layers from their tensors. */
#ifndef TRC_LAYERS_H
#define TRC_LAYERS_H

#include "check/engine/job.h"

/* Of the job's tensor. A unit is a channel of an image, and otherwise a place along the last axis. */
size_t trc_unit_axis(const trc_job *job, const trc_shape *shape);

/* With fewer elements to a unit, chance alone leaves many of them idle. */
enum { TRC_LEAST_SAMPLES_OF_A_UNIT = 8 };

/* The percentage of units of which less than `least_percent` of the elements lie strictly between `low` and
 * `high`. NaN if the value has too few elements to tell. */
double trc_percent_of_idle_units(const trc_job *job, const trc_value *value, double low, double high,
                                 double least_percent);

#endif
