#include "format/record.h"

#include "base/endian.h"

#include <stdlib.h>

enum { LENGTH_SIZE = 8 };

void trc_record_encode_header(const trc_crc32c *crc, uint64_t payload_size,
                              uint8_t header[TRC_RECORD_HEADER_SIZE]) {
    trc_store_u64(header, payload_size);
    trc_store_u32(header + LENGTH_SIZE,
                  trc_record_checked_footer(trc_crc32c_extend(crc, 0, header, LENGTH_SIZE)));
}

bool trc_record_decode_header(const trc_crc32c *crc, const uint8_t header[TRC_RECORD_HEADER_SIZE],
                              uint64_t *record_size) {
    const uint64_t payload_size = trc_load_u64(header);
    if (payload_size > TRC_MAX_INTEGER - TRC_RECORD_FRAMING_SIZE ||
        trc_load_u32(header + LENGTH_SIZE) !=
            trc_record_checked_footer(trc_crc32c_extend(crc, 0, header, LENGTH_SIZE)))
        return false;
    *record_size = payload_size + TRC_RECORD_FRAMING_SIZE;
    return true;
}

/* protobuf-c gives NULL for bad bytes and for a failed allocation alike. */
static void *allocate_noting_failure(void *has_failed, size_t size) {
    void *memory = malloc(size);
    *(bool *)has_failed |= memory == NULL;
    return memory;
}

static void deallocate(void *has_failed, void *memory) {
    (void)has_failed;
    free(memory);
}

trc_status trc_message_unpack(const ProtobufCMessageDescriptor *type, trc_span bytes, void **message) {
    bool has_failed = false;
    ProtobufCAllocator allocator = {allocate_noting_failure, deallocate, &has_failed};
    *message = protobuf_c_message_unpack(type, &allocator, bytes.size, bytes.bytes);
    if (*message != NULL)
        return TRC_OK;
    return has_failed ? TRC_NO_MEMORY : TRC_DAMAGED;
}

void trc_message_free(void *message) {
    if (message != NULL)
        protobuf_c_message_free_unpacked(message, NULL);
}

void trc_record_frame(const trc_crc32c *crc, uint8_t *record, size_t payload_size) {
    uint8_t *payload = record + TRC_RECORD_HEADER_SIZE;
    trc_record_encode_header(crc, payload_size, record);
    trc_store_u32(payload + payload_size,
                  trc_record_checked_footer(trc_crc32c_extend(crc, 0, payload, payload_size)));
}

trc_status trc_record_append(const trc_crc32c *crc, const ProtobufCMessage *message, trc_bytes *out) {
    const size_t size = protobuf_c_message_get_packed_size(message);
    uint8_t *record = TRC_ARRAY_OPEN(out, out->count, size + TRC_RECORD_FRAMING_SIZE);
    if (record == NULL)
        return TRC_NO_MEMORY;
    protobuf_c_message_pack(message, record + TRC_RECORD_HEADER_SIZE);
    trc_record_frame(crc, record, size);
    return TRC_OK;
}

trc_status trc_record_append_payload(const trc_crc32c *crc, trc_span payload, trc_bytes *out) {
    uint8_t header[TRC_RECORD_HEADER_SIZE];
    uint8_t footer[TRC_RECORD_FOOTER_SIZE];
    trc_record_encode_header(crc, payload.size, header);
    trc_store_u32(footer, trc_record_checked_footer(trc_crc32c_extend(crc, 0, payload.bytes, payload.size)));
    TRC_TRY(trc_bytes_append(out, header, sizeof header));
    TRC_TRY(trc_bytes_append(out, payload.bytes, payload.size));
    return trc_bytes_append(out, footer, sizeof footer);
}
