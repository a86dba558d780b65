/* Reads the reductions that were saved for one sample. */
#ifndef TRC_REDUCTIONS_TASK_H
#define TRC_REDUCTIONS_TASK_H

#include "trial/query.h"

typedef struct {
    double values[TRC_REDUCTION_COUNT];
    bool present[TRC_REDUCTION_COUNT];
    bool damaged;
} trc_saved_reductions;

/* Adds tasks that fill `saved`, which must be zeroed and stay where it is until they are done.
 * With `required`, a record that cannot be read fails the query; otherwise it sets `damaged`. */
trc_status trc_reductions_read(trc_query *query, uint32_t tensor, const trc_sample *sample, bool required,
                               trc_saved_reductions *saved);

#endif
