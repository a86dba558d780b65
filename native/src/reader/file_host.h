/* Serves the reader's requests from a folder on disk. */
#ifndef TRC_FILE_HOST_H
#define TRC_FILE_HOST_H

#include "api/call.h"

/* A trial whose location is `directory`. Nothing is read until it is loaded. NULL when out of memory. */
trc_trial *trc_file_host_trial_new(const char *directory);

/* Serves a request on the file or folder at `path`, by appending to `out`. Gives 0 or an errno value. */
int trc_file_host_read(const char *path, const trc_request *request, trc_bytes *out);

/* For a writer, which must not act on part of the truth: it fails if the disk refuses any read. */
trc_status trc_file_host_load(trc_trial *trial, trc_error *error);

/* Starts a call, and serves it until it has its answer. The caller releases `call` whatever this returns. */
trc_status trc_file_host_call(trc_trial *trial, trc_span request, trc_call *call);

#endif
