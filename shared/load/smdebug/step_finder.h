/* Finds, in the listings of events/ and index/, the steps that the digest does not have, and catalogs them.
 * Each function adds tasks, which must be done before the next is called. */
#ifndef TRC_STEP_FINDER_H
#define TRC_STEP_FINDER_H

#include "catalog/steps.h"
#include "fetch/query.h"

typedef struct {
    int64_t step;
    uint32_t worker; /* in `worker_names` */
} trc_index_file;

/* Start from zeros, a query and the three flags. It must stay where it is until the query's tasks are done.
 */
typedef struct {
    trc_query *query;
    bool has_events_folder, has_index_folder, has_digest_folder;
    bool has_found_any;
    trc_names worker_names;
    TRC_ARRAY(trc_index_file) index_files;
    trc_step_numbers event_steps;
} trc_step_finder;

trc_status trc_finder_list_folders(trc_step_finder *finder);

/* How many names those listings had. A run only adds to them. */
size_t trc_finder_listed_count(const trc_step_finder *finder);

/* These need the digest's steps in the catalog. */
trc_status trc_finder_list_indexes(trc_step_finder *finder);
trc_status trc_finder_read_indexes(trc_step_finder *finder);
trc_status trc_finder_scan_the_rest(trc_step_finder *finder);

void trc_finder_release(trc_step_finder *finder);

#endif
