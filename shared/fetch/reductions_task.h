/* Reads saved reductions. */
#ifndef TRC_REDUCTIONS_TASK_H
#define TRC_REDUCTIONS_TASK_H

#include "fetch/sample_reader.h"

typedef struct {
    double values[TRC_REDUCTION_COUNT];
    bool present[TRC_REDUCTION_COUNT];
    bool damaged;
} trc_saved_reductions;

/* Puts a reduction in `saved`, at once or by a task; `saved` must stay where it is until that is done.
 * With `required`, one that cannot be read fails the query; otherwise it sets `damaged`. */
trc_status trc_reductions_take(trc_query *query, const trc_fetched_sample *fetched, bool required,
                               trc_saved_reductions *saved);

/* The statistics that they give. `count` is that of the tensor's elements, or NaN. */
trc_figures trc_reductions_figures(const trc_saved_reductions *saved, double count);

#endif
