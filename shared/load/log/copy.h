/* Writes a log's files to an empty store, with each record passed through a filter. */
#ifndef TRC_LOG_COPY_H
#define TRC_LOG_COPY_H

#include "digest/store.h"
#include "fetch/query.h"
#include "format/tensorflow/event_filter.h"

typedef trc_status trc_log_filter(trc_event_filter *filter, trc_span event, trc_bytes *out);

/* NULL when out of memory. */
trc_query *trc_log_copy_query_new(trc_trial *trial, trc_log_filter *pass, trc_store *store);

#endif
