/* Copies the files of a log or a dump for sharing, through an event filter, into the trial's store. That must
 * be an empty folder apart. */
#ifndef TRC_LOG_COPY_H
#define TRC_LOG_COPY_H

#include "fetch/query.h"

/* NULL when out of memory. */
trc_query *trc_log_copy_query_new(trc_trial *trial);

#endif
