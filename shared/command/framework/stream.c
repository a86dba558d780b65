#include "command/framework/stream.h"

enum { BUFFER_SIZE = 64 << 10 };

trc_stream trc_stream_open(trc_host *host, const char *path) {
    trc_stream stream = {.host = host};
    TRC_SCOPED(trc_json) descriptor = {0};
    stream.status = TRC_ACT_FOR_JSON(host, &descriptor, &stream.reason, "openFile", {"path", .text = path});
    if (stream.status == TRC_OK)
        stream.descriptor = descriptor.root->valueint;
    return stream;
}

static void send(trc_stream *stream, trc_span bytes) {
    if (stream->status == TRC_OK && bytes.size > 0)
        stream->status = TRC_ACT(stream->host, NULL, &stream->reason, "write",
                                 {"descriptor", TRC_NUMBER(stream->descriptor)}, {.payload = bytes});
}

trc_status trc_stream_flush(trc_stream *stream) {
    send(stream, trc_span_of(&stream->pending));
    stream->pending.count = 0;
    return stream->status;
}

void trc_stream_write(trc_stream *stream, const void *bytes, size_t size) {
    stream->size += size;
    if (stream->pending.count + size > BUFFER_SIZE)
        (void)trc_stream_flush(stream);
    if (size > BUFFER_SIZE)
        send(stream, (trc_span){bytes, size});
    else if (stream->status == TRC_OK)
        stream->status = trc_bytes_append(&stream->pending, bytes, size);
}

trc_status trc_stream_close(trc_stream *stream) {
    (void)trc_stream_flush(stream);
    trc_stream_release(stream);
    return stream->status;
}

void trc_stream_release(trc_stream *stream) {
    trc_bytes_release(&stream->pending);
    if (stream->descriptor <= TRC_STDERR)
        return;
    /* A network file system may tell of a full disk only now. */
    trc_error reason;
    const trc_status status =
        TRC_ACT(stream->host, NULL, &reason, "closeFile", {"descriptor", TRC_NUMBER(stream->descriptor)});
    stream->descriptor = 0;
    if (stream->status == TRC_OK && status != TRC_OK) {
        stream->status = status;
        stream->reason = reason;
    }
}
