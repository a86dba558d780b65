#include "format/crc32c.h"

#include "base/endian.h"

#define REFLECTED_POLYNOMIAL 0x82F63B78U

/* A table is linear, so the entries of a byte's eight bits give all the others. */
#define OF_1_BIT(sum, a) (sum), (sum) ^ (a)
#define OF_2_BITS(sum, a, b) OF_1_BIT(sum, a), OF_1_BIT((sum) ^ (b), a)
#define OF_4_BITS(sum, a, b, c, d)                                                                           \
    OF_2_BITS(sum, a, b), OF_2_BITS((sum) ^ (c), a, b), OF_2_BITS((sum) ^ (d), a, b),                        \
        OF_2_BITS((sum) ^ (c) ^ (d), a, b)
#define OF_6_BITS(sum, a, b, c, d, e, f)                                                                     \
    OF_4_BITS(sum, a, b, c, d), OF_4_BITS((sum) ^ (e), a, b, c, d), OF_4_BITS((sum) ^ (f), a, b, c, d),      \
        OF_4_BITS((sum) ^ (e) ^ (f), a, b, c, d)
#define TABLE(a, b, c, d, e, f, g, h)                                                                        \
    OF_6_BITS(0U, a, b, c, d, e, f), OF_6_BITS(g, a, b, c, d, e, f), OF_6_BITS(h, a, b, c, d, e, f),         \
        OF_6_BITS((g) ^ (h), a, b, c, d, e, f)

/* Slicing by eight: tables[n] carries a byte across n further bytes. Read from the last to the first in each
 * row, the numbers are x^32 to x^95 modulo the polynomial. */
static const uint32_t tables[8][256] = {
    {TABLE(0xF26B8303U, 0xE13B70F7U, 0xC79A971FU, 0x8AD958CFU, 0x105EC76FU, 0x20BD8EDEU, 0x417B1DBCU,
           0x82F63B78U)},
    {TABLE(0x13A29877U, 0x274530EEU, 0x4E8A61DCU, 0x9D14C3B8U, 0x3FC5F181U, 0x7F8BE302U, 0xFF17C604U,
           0xFBC3FAF9U)},
    {TABLE(0xA541927EU, 0x4F6F520DU, 0x9EDEA41AU, 0x38513EC5U, 0x70A27D8AU, 0xE144FB14U, 0xC76580D9U,
           0x8B277743U)},
    {TABLE(0xDD45AAB8U, 0xBF672381U, 0x7B2231F3U, 0xF64463E6U, 0xE964B13DU, 0xD725148BU, 0xABA65FE7U,
           0x52A0C93FU)},
    {TABLE(0x38116FACU, 0x7022DF58U, 0xE045BEB0U, 0xC5670B91U, 0x8F2261D3U, 0x1BA8B557U, 0x37516AAEU,
           0x6EA2D55CU)},
    {TABLE(0xEF306B19U, 0xDB8CA0C3U, 0xB2F53777U, 0x6006181FU, 0xC00C303EU, 0x85F4168DU, 0x0E045BEBU,
           0x1C08B7D6U)},
    {TABLE(0x68032CC8U, 0xD0065990U, 0xA5E0C5D1U, 0x4E2DFD53U, 0x9C5BFAA6U, 0x3D5B83BDU, 0x7AB7077AU,
           0xF56E0EF4U)},
    {TABLE(0x493C7D27U, 0x9278FA4EU, 0x211D826DU, 0x423B04DAU, 0x847609B4U, 0x0D006599U, 0x1A00CB32U,
           0x34019664U)},
};

__attribute__((always_inline)) static inline uint32_t advance_by_tables(uint32_t state, const uint8_t *bytes,
                                                                        size_t size) {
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
    if (size >= 2) {
        state =
            state >> 16 ^ tables[1][(state ^ bytes[0]) & 0xFF] ^ tables[0][(state >> 8 ^ bytes[1]) & 0xFF];
        bytes += 2;
    }
    return size % 2 == 1 ? state >> 8 ^ tables[0][(state ^ *bytes) & 0xFF] : state;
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

static uint32_t advance_by_folding(uint32_t state, const uint8_t *bytes, size_t size) {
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
    state = advance_by_tables(0, (const uint8_t *)rest, REACH * sizeof(word));
    return advance_by_tables(state, bytes, size % sizeof(word));
}

static uint32_t advance(const trc_crc32c *engine, uint32_t state, const uint8_t *bytes, size_t size) {
    (void)engine;
    return size < LEAST_FOLDED_SIZE ? advance_by_tables(state, bytes, size)
                                    : advance_by_folding(state, bytes, size);
}

void trc_crc32c_init(trc_crc32c *engine) {
    engine->advance = advance;
}

uint32_t trc_crc32c_extend(const trc_crc32c *engine, uint32_t crc, const uint8_t *bytes, size_t size) {
    /* For a log's millions of short records, since an indirect call is dear in wasm. */
    if (engine->advance == advance && size < LEAST_FOLDED_SIZE)
        return ~advance_by_tables(~crc, bytes, size);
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
