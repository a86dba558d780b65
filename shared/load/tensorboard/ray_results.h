/* Ray Tune keeps a NaN out of its log, where the curve only stops. Its file of results has it. */
#ifndef TRC_RAY_RESULTS_H
#define TRC_RAY_RESULTS_H

#include "base/prose.h"
#include "fetch/query.h"

#define TRC_RAY_RESULTS "result.json"
#define TRC_RAY_TAG_PREFIX "ray/tune/"

/* A loss that has been NaN in every result since that step. */
typedef struct {
    char *name; /* without the prefix; NULL if there is none */
    int64_t step;
} trc_unlogged_nan;

/* All zeros is a file that has not been read. */
typedef struct {
    uint64_t read_to; /* the end of its last whole line */
    trc_unlogged_nan nan;
} trc_ray_results;

/* Whether the folder is a trial of Ray Tune's, with results. */
bool trc_ray_results_are_listed(const trc_reply *listing);

/* Has `query` read the lines that are new. */
trc_status trc_ray_results_read(trc_ray_results *results, const char *folder, trc_query *query);

/* A file of results that says as much, and no more. */
void trc_ray_result_write(const trc_unlogged_nan *nan, trc_prose *line);

void trc_ray_results_release(trc_ray_results *results);

#endif
