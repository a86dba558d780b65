#include "format/chunks.h"

#include <stdbool.h>

/* The boundaries lie among a tensor's statistics, so they are kept to 4 KiB however large it is. */
enum { LEAST_CHUNK_SIZE = 64 << 10, MOST_CHUNKS = 1024 };

uint64_t trc_chunk_size(uint64_t content_size) {
    uint64_t size = LEAST_CHUNK_SIZE;
    while (content_size > 0 && (content_size - 1) / size >= MOST_CHUNKS)
        size *= 2;
    return size;
}

size_t trc_chunk_boundary_count(uint64_t content_size) {
    return content_size > TRC_MOST_UNCHUNKED ? (size_t)((content_size - 1) / trc_chunk_size(content_size)) + 2
                                             : 0;
}

trc_status trc_chunker_begin(trc_chunker *chunker, uint64_t content_size, uint32_t head_crc) {
    chunker->crcs.count = 0;
    chunker->passed = chunker->content_size = 0;
    if (content_size <= TRC_MOST_UNCHUNKED)
        return TRC_OK;
    chunker->content_size = content_size;
    chunker->chunk_size = trc_chunk_size(content_size);
    return TRC_ARRAY_ADD(&chunker->crcs, head_crc);
}

/* UINT64_MAX if there is no further boundary. */
static uint64_t distance_to_boundary(const trc_chunker *chunker) {
    if (chunker->passed >= chunker->content_size)
        return UINT64_MAX;
    const uint64_t whole_end = chunker->crcs.count * chunker->chunk_size;
    return (whole_end < chunker->content_size ? whole_end : chunker->content_size) - chunker->passed;
}

size_t trc_chunker_stretch(const trc_chunker *chunker, size_t size) {
    const uint64_t distance = distance_to_boundary(chunker);
    return distance < size ? (size_t)distance : size;
}

trc_status trc_chunker_pass(trc_chunker *chunker, size_t size, uint32_t crc) {
    const bool is_at_boundary = size == distance_to_boundary(chunker);
    chunker->passed += size;
    return is_at_boundary ? TRC_ARRAY_ADD(&chunker->crcs, crc) : TRC_OK;
}

trc_status trc_chunker_extend(trc_chunker *chunker, const trc_crc32c *engine, uint32_t *crc, trc_span bytes) {
    for (size_t at = 0, size = 0; at < bytes.size; at += size) {
        size = trc_chunker_stretch(chunker, bytes.size - at);
        *crc = trc_crc32c_extend(engine, *crc, bytes.bytes + at, size);
        TRC_TRY(trc_chunker_pass(chunker, size, *crc));
    }
    return TRC_OK;
}
