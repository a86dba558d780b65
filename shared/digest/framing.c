#include "digest/framing.h"

#include "base/endian.h"
#include "digest.pb-c.h"
#include "format/record.h"

#include <stdlib.h>

#define ZLIB_CONST
#include <zlib.h>

enum { GREATEST_DEFLATE_RATIO = 1032 };

trc_status trc_frame_decode(const trc_crc32c *crc, trc_span record, const ProtobufCMessageDescriptor *type,
                            void **message) {
    uint64_t stated_size = 0;
    if (record.size < TRC_RECORD_FRAMING_SIZE || !trc_record_decode_header(crc, record.bytes, &stated_size) ||
        stated_size != record.size)
        return TRC_DAMAGED;
    const uint8_t *payload = record.bytes + TRC_RECORD_HEADER_SIZE;
    const size_t size = record.size - TRC_RECORD_FRAMING_SIZE;
    if (trc_load_u32(payload + size) != trc_record_checked_footer(trc_crc32c_extend(crc, 0, payload, size)))
        return TRC_DAMAGED;
    return trc_message_unpack(type, (trc_span){payload, size}, message);
}

static trc_status inflate_exactly(ProtobufCBinaryData deflated, uint8_t *out, size_t size) {
    z_stream stream = {
        .next_in = deflated.data, .avail_in = (uInt)deflated.len, .next_out = out, .avail_out = (uInt)size};
    if (inflateInit(&stream) != Z_OK)
        return TRC_NO_MEMORY;
    const int result = inflate(&stream, Z_FINISH);
    inflateEnd(&stream);
    if (result == Z_MEM_ERROR)
        return TRC_NO_MEMORY;
    return result == Z_STREAM_END && stream.avail_out == 0 ? TRC_OK : TRC_DAMAGED;
}

static trc_status unpack(const Trc__Packed *packed, const ProtobufCMessageDescriptor *type, void **message) {
    if (packed->size > TRC_MAX_DIGEST_RECORD_SIZE ||
        packed->size / GREATEST_DEFLATE_RATIO > packed->deflated.len)
        return TRC_DAMAGED;
    const size_t size = (size_t)packed->size;
    uint8_t *inflated = malloc(size + 1);
    trc_status status = inflated != NULL ? inflate_exactly(packed->deflated, inflated, size) : TRC_NO_MEMORY;
    if (status == TRC_OK)
        status = trc_message_unpack(type, (trc_span){inflated, size}, message);
    free(inflated);
    return status;
}

trc_status trc_frame_inflate(const trc_crc32c *crc, trc_span record, const ProtobufCMessageDescriptor *type,
                             void **message) {
    void *packed = NULL;
    TRC_TRY(trc_frame_decode(crc, record, &trc__packed__descriptor, &packed));
    const trc_status status = unpack(packed, type, message);
    trc_message_free(packed);
    return status;
}

struct trc_deflater {
    z_stream streams[TRC_DEFLATE_KINDS]; /* each set up when it is first used */
    trc_bytes plain, deflated;
};

trc_deflater *trc_deflater_new(void) {
    return calloc(1, sizeof(trc_deflater));
}

static bool prepare(z_stream *stream, trc_deflate_kind kind) {
    /* Noisy numbers have runs, but no other repeats that are worth the search. */
    static const struct {
        int level, window_bits, memory_level, strategy;
    } settings[TRC_DEFLATE_KINDS] = {
        [TRC_DEFLATE_NOT_AT_ALL] = {Z_NO_COMPRESSION, 9, 1, Z_DEFAULT_STRATEGY},
        [TRC_DEFLATE_NUMBERS] = {Z_BEST_SPEED, 15, 8, Z_RLE},
        [TRC_DEFLATE_TEXT] = {Z_DEFAULT_COMPRESSION, 15, 8, Z_DEFAULT_STRATEGY},
    };
    return Z_OK == (stream->state != NULL
                        ? deflateReset(stream)
                        : deflateInit2(stream, settings[kind].level, Z_DEFLATED, settings[kind].window_bits,
                                       settings[kind].memory_level, settings[kind].strategy));
}

void trc_deflater_free(trc_deflater *deflater) {
    if (deflater == NULL)
        return;
    for (size_t kind = 0; kind < TRC_COUNT_OF(deflater->streams); kind++)
        deflateEnd(&deflater->streams[kind]);
    free(deflater->plain.items);
    free(deflater->deflated.items);
    free(deflater);
}

trc_status trc_frame_append_deflated(const trc_crc32c *crc, trc_deflater *deflater, trc_deflate_kind kind,
                                     const ProtobufCMessage *message, trc_bytes *out) {
    z_stream *stream = &deflater->streams[kind];
    const size_t size = protobuf_c_message_get_packed_size(message);
    if (size > TRC_MAX_DIGEST_RECORD_SIZE || !prepare(stream, kind))
        return TRC_NO_MEMORY;
    const uLong most = deflateBound(stream, (uLong)size);
    deflater->plain.count = deflater->deflated.count = 0;
    uint8_t *plain = TRC_ARRAY_OPEN(&deflater->plain, 0, size);
    uint8_t *deflated = TRC_ARRAY_OPEN(&deflater->deflated, 0, most);
    if (plain == NULL || deflated == NULL)
        return TRC_NO_MEMORY;
    protobuf_c_message_pack(message, plain);
    stream->next_in = plain;
    stream->avail_in = (uInt)size;
    stream->next_out = deflated;
    stream->avail_out = (uInt)most;
    if (deflate(stream, Z_FINISH) != Z_STREAM_END)
        return TRC_NO_MEMORY;

    Trc__Packed packed = TRC__PACKED__INIT;
    packed.size = size;
    packed.deflated = (ProtobufCBinaryData){stream->total_out, deflated};
    return trc_record_append(crc, &packed.base, out);
}
