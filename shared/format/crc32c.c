#include "format/crc32c.h"

#include "base/endian.h"

#define REFLECTED_POLYNOMIAL 0x82F63B78U

/* Slicing by eight: tables[n] carries a byte across n further bytes. */
static uint32_t advance_by_tables(const trc_crc32c *engine, uint32_t state, const uint8_t *bytes,
                                  size_t size) {
    const uint32_t (*tables)[256] = engine->tables;
    for (; size >= 8; bytes += 8, size -= 8) {
        const uint32_t low = state ^ trc_load_u32(bytes);
        state = tables[7][low & 0xFF] ^ tables[6][low >> 8 & 0xFF] ^ tables[5][low >> 16 & 0xFF] ^
                tables[4][low >> 24] ^ tables[3][bytes[4]] ^ tables[2][bytes[5]] ^ tables[1][bytes[6]] ^
                tables[0][bytes[7]];
    }
    if (size >= 4) {
        state ^= trc_load_u32(bytes);
        state = tables[3][state & 0xFF] ^ tables[2][state >> 8 & 0xFF] ^ tables[1][state >> 16 & 0xFF] ^
                tables[0][state >> 24];
        bytes += 4;
        size -= 4;
    }
    for (; size > 0; bytes++, size--)
        state = state >> 8 ^ tables[0][(state ^ *bytes) & 0xFF];
    return state;
}

/* x^79 + x^75 + x^71 + x^58 + x^18 + x^12 + x + 1 is a multiple of the polynomial, and stays one with x^128
 * in place of x. So a 16-byte word can be cleared, and the checksum kept, by XORing it into seven words
 * further on. That takes no table, and no carry-less multiplication, which wasm lacks. Only the last 79 words
 * are left. */
typedef uint32_t word __attribute__((vector_size(16)));

enum { REACH = 79, BLOCK_WORDS = 512, LEAST_FOLDED_SIZE = 2 * sizeof(word) * REACH };

static inline word fold(const uint8_t *bytes, const word *at) {
    word own;
    memcpy(&own, bytes, sizeof own);
    return own ^ at[-REACH] ^ at[1 - REACH] ^ at[12 - REACH] ^ at[18 - REACH] ^ at[58 - REACH] ^
           at[71 - REACH] ^ at[75 - REACH];
}

static uint32_t advance_by_folding(const trc_crc32c *engine, uint32_t state, const uint8_t *bytes,
                                   size_t size) {
    word words[REACH + BLOCK_WORDS];
    word *const block = words + REACH;
    memset(words, 0, REACH * sizeof(word));
    words[0][0] = state; /* which reaches the first word alone */
    for (size_t left = size / sizeof(word) - REACH, count = 0; left > 0; left -= count) {
        count = left < BLOCK_WORDS ? left : BLOCK_WORDS;
        for (size_t i = 0; i < count; i++, bytes += sizeof(word))
            block[i] = fold(bytes, block + i);
        memmove(words, words + count, REACH * sizeof(word));
    }
    memset(block, 0, REACH * sizeof(word));
    word *const rest = block + REACH;
    for (size_t i = 0; i < REACH; i++, bytes += sizeof(word))
        rest[i] = fold(bytes, block + i);
    state = advance_by_tables(engine, 0, (const uint8_t *)rest, REACH * sizeof(word));
    return advance_by_tables(engine, state, bytes, size % sizeof(word));
}

static uint32_t advance(const trc_crc32c *engine, uint32_t state, const uint8_t *bytes, size_t size) {
    return size < LEAST_FOLDED_SIZE ? advance_by_tables(engine, state, bytes, size)
                                    : advance_by_folding(engine, state, bytes, size);
}

void trc_crc32c_init(trc_crc32c *engine) {
    uint32_t (*tables)[256] = engine->tables;
    engine->advance = advance;
    for (uint32_t byte = 0; byte < 256; byte++) {
        tables[0][byte] = byte;
        for (int bit = 0; bit < 8; bit++)
            tables[0][byte] = tables[0][byte] >> 1 ^ (tables[0][byte] & 1 ? REFLECTED_POLYNOMIAL : 0);
    }
    for (size_t table = 1; table < 8; table++)
        for (size_t byte = 0; byte < 256; byte++)
            tables[table][byte] = tables[table - 1][byte] >> 8 ^ tables[0][tables[table - 1][byte] & 0xFF];
}

uint32_t trc_crc32c_extend(const trc_crc32c *engine, uint32_t crc, const uint8_t *bytes, size_t size) {
    return ~engine->advance(engine, ~crc, bytes, size);
}

uint32_t trc_crc32c_multiply(uint32_t a, uint32_t b) {
    uint32_t product = 0;
    for (; a != 0; a <<= 1) {
        product ^= b & -(a >> 31);
        b = b >> 1 ^ (REFLECTED_POLYNOMIAL & -(b & 1));
    }
    return product;
}

uint32_t trc_crc32c_carrier(uint64_t size) {
    uint32_t carrier = 1U << 31; /* the polynomial 1 */
    for (uint32_t power = carrier >> 8; size > 0; size >>= 1, power = trc_crc32c_multiply(power, power))
        if (size & 1)
            carrier = trc_crc32c_multiply(carrier, power);
    return carrier;
}
