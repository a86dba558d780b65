/* Protobuf messages as checksummed records: plain in a journal, and deflated in a segment.
 * Here and in the digest's other decoders, TRC_DAMAGED comes with no message. */
#ifndef TRC_FRAMING_H
#define TRC_FRAMING_H

#include "format/record.h"

#define TRC_DIGEST_VERSION 1

/* `record` is exactly one, from trc_record_append. On success the caller passes *message to trc_message_free.
 */
trc_status trc_frame_decode(const trc_crc32c *crc, trc_span record, const ProtobufCMessageDescriptor *type,
                            void **message);

/* The same for a deflated record. */
trc_status trc_frame_inflate(const trc_crc32c *crc, trc_span record, const ProtobufCMessageDescriptor *type,
                             void **message);

/* Keeps zlib's state and its buffers from one record to the next. NULL when out of memory. */
typedef struct trc_deflater trc_deflater;
trc_deflater *trc_deflater_new(void);
void trc_deflater_free(trc_deflater *deflater); /* accepts NULL */

typedef enum {
    TRC_DEFLATE_NOT_AT_ALL, /* which is still a zlib stream */
    TRC_DEFLATE_NUMBERS,
    TRC_DEFLATE_TEXT,
    TRC_DEFLATE_KINDS,
} trc_deflate_kind;

trc_status trc_frame_append_deflated(const trc_crc32c *crc, trc_deflater *deflater, trc_deflate_kind kind,
                                     const ProtobufCMessage *message, trc_bytes *out);

#endif
