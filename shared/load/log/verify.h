/* Reads a log's files once more, and holds every record to its checksum. */
#ifndef TRC_LOG_VERIFY_H
#define TRC_LOG_VERIFY_H

#include "load/common/loader.h"

/* For a loader's row. */
trc_query *trc_log_verify(trc_trial *trial, trc_verify_scope scope);

#endif
