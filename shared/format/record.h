/* Record framing: u64 length | u32 masked CRC of the length | payload | u32 footer. */
#ifndef TRC_RECORD_H
#define TRC_RECORD_H

#include "base/array.h"
#include "format/crc32c.h"

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

enum {
    TRC_RECORD_HEADER_SIZE = 12,
    TRC_RECORD_FOOTER_SIZE = 4,
    TRC_RECORD_FRAMING_SIZE = TRC_RECORD_HEADER_SIZE + TRC_RECORD_FOOTER_SIZE,
};

/* What smdebug writes in place of a checksum, and the only footer that its trial reader accepts. */
#define TRC_RECORD_UNCHECKED_FOOTER 0x062DC0B3U

void trc_record_encode_header(const trc_crc32c *crc, uint64_t payload_size,
                              uint8_t header[TRC_RECORD_HEADER_SIZE]);

/* Gives the size of the whole record, framing included. False if these bytes are not a header. */
bool trc_record_decode_header(const trc_crc32c *crc, const uint8_t header[TRC_RECORD_HEADER_SIZE],
                              uint64_t *record_size);

/* The footer of a payload with this CRC32C. */
static inline uint32_t trc_record_checked_footer(uint32_t payload_crc) {
    return (payload_crc >> 15 | payload_crc << 17) + 0xA282EAD8U;
}

/* TRC_DAMAGED comes with no message. On success the caller passes *message to trc_message_free. */
trc_status trc_message_unpack(const ProtobufCMessageDescriptor *type, trc_span bytes, void **message);

void trc_message_free(void *message); /* accepts NULL */

/* Fills in the header and the footer around a payload of this size. */
void trc_record_frame(const trc_crc32c *crc, uint8_t *record, size_t payload_size);

/* Both append a record with its true checksum. */
trc_status trc_record_append_payload(const trc_crc32c *crc, trc_span payload, trc_bytes *out);
trc_status trc_record_append(const trc_crc32c *crc, const ProtobufCMessage *message, trc_bytes *out);

#endif
