/* Checksums for parts of a large record. Its content is cut into chunks, and the payload's CRC32C is noted as
 * it passes each boundary. A chunk is sound if it takes the CRC from the boundary before it to the one after.
 */
#ifndef TRC_CHUNKS_H
#define TRC_CHUNKS_H

#include "base/array.h"
#include "format/crc32c.h"

/* Content up to this size is not cut, and is read whole. */
enum { TRC_MOST_UNCHUNKED = 1 << 20 };

uint64_t trc_chunk_size(uint64_t content_size);

/* One more than the chunks, or 0 for content that is not cut. */
size_t trc_chunk_boundary_count(uint64_t content_size);

/* Notes the boundaries as a payload goes by. Start from zeros; free(crcs.items) releases it. */
typedef struct {
    trc_ids crcs;
    uint64_t chunk_size, passed, content_size;
} trc_chunker;

/* `head_crc` covers the payload before its content. */
trc_status trc_chunker_begin(trc_chunker *chunker, uint64_t content_size, uint32_t head_crc);

/* Extends *crc by the payload's next bytes, which may go past the content. */
trc_status trc_chunker_extend(trc_chunker *chunker, const trc_crc32c *engine, uint32_t *crc, trc_span bytes);

/* In place of that, for a caller that extends the CRC itself: how many of the next `size` bytes it may take
 * at once; and then, that it has. */
size_t trc_chunker_stretch(const trc_chunker *chunker, size_t size);
trc_status trc_chunker_pass(trc_chunker *chunker, size_t size, uint32_t crc);

#endif
