/* Buffered bytes on their way to stdout or a file. The first failure is kept, and later writes are dropped.
 */
#ifndef TRC_STREAM_H
#define TRC_STREAM_H

#include "command/framework/host.h"

enum { TRC_STDOUT = 1, TRC_STDERR = 2 };

typedef struct {
    trc_host *host;
    int descriptor;
    trc_bytes pending;
    uint64_t size;     /* of all that it has been given */
    trc_status status; /* a long loop should stop once this is a failure */
    trc_error reason;  /* such as "no space left on device" */
} trc_stream;

/* Appends to a file, which is made, with its folders, as needed. A failure is kept as that of a write is. */
trc_stream trc_stream_open(trc_host *host, const char *path);

void trc_stream_write(trc_stream *stream, const void *bytes, size_t size);
trc_status trc_stream_flush(trc_stream *stream);

/* Flushes it first. It may be released afterwards. */
trc_status trc_stream_close(trc_stream *stream);

/* Drops what is pending. All zeros may be released. */
void trc_stream_release(trc_stream *stream);

#endif
