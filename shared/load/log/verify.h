/* Reads a log's files once more, and holds every record to its checksum. */
#ifndef TRC_LOG_VERIFY_H
#define TRC_LOG_VERIFY_H

#include "query/verify.h"

/* Its answer is read as that of trc_verify_query_new is. NULL when out of memory. */
trc_query *trc_log_verify_query_new(trc_trial *trial);

#endif
