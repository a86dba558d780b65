/* Reads the workers' collections files into the trial. */
#ifndef TRC_COLLECTIONS_LOADER_H
#define TRC_COLLECTIONS_LOADER_H

#include "fetch/query.h"

/* Start from zeros and a query. It must stay where it is until the query's tasks are done.
 * */
typedef struct {
    trc_query *query;
    bool has_found_any;
    trc_names paths;
    trc_ids marks; /* by path */
} trc_collections_loader;

/* These add tasks. A file is read once, however often it is named. */
trc_status trc_collections_load_worker(trc_collections_loader *loader, const char *worker);
trc_status trc_collections_load_listed(trc_collections_loader *loader);

/* The rest are for when those are done. */

/* The CRC32C of a worker's file, or 0. */
uint32_t trc_collections_mark(const trc_collections_loader *loader, const char *worker);

/* Notes a problem if there was no file. */
trc_status trc_collections_check_found(const trc_collections_loader *loader);

void trc_collections_loader_release(trc_collections_loader *loader);

#endif
