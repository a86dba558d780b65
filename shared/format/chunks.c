#include "format/chunks.h"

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

trc_status trc_chunker_extend(trc_chunker *chunker, const trc_crc32c *engine, uint32_t *crc, trc_span bytes) {
    while (chunker->passed < chunker->content_size) {
        const uint64_t whole_end = chunker->crcs.count * chunker->chunk_size;
        const uint64_t end = whole_end < chunker->content_size ? whole_end : chunker->content_size;
        if (end - chunker->passed > bytes.size)
            break;
        const size_t size = (size_t)(end - chunker->passed);
        *crc = trc_crc32c_extend(engine, *crc, bytes.bytes, size);
        TRC_TRY(TRC_ARRAY_ADD(&chunker->crcs, *crc));
        chunker->passed = end;
        bytes = (trc_span){bytes.bytes + size, bytes.size - size};
    }
    chunker->passed += bytes.size;
    *crc = trc_crc32c_extend(engine, *crc, bytes.bytes, bytes.size);
    return TRC_OK;
}
