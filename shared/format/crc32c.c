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
    for (; size > 0; bytes++, size--)
        state = state >> 8 ^ tables[0][(state ^ *bytes) & 0xFF];
    return state;
}

void trc_crc32c_init(trc_crc32c *engine) {
    engine->advance = advance_by_tables;
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t state = byte;
        for (size_t table = 0; table < 8; table++) {
            for (int bit = 0; bit < 8; bit++)
                state = state >> 1 ^ (state & 1 ? REFLECTED_POLYNOMIAL : 0);
            engine->tables[table][byte] = state;
        }
    }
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
