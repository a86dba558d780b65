#include "system/crc32c_hardware.h"

#include "base/endian.h"

#if defined(__x86_64__)

#include <nmmintrin.h>
#define CRC_TARGET __attribute__((target("sse4.2")))
#define CRC_OF_WORD(state, word) ((uint32_t)_mm_crc32_u64(state, word))
#define CRC_OF_BYTE(state, byte) _mm_crc32_u8(state, byte)
#define CRC_IS_SUPPORTED() __builtin_cpu_supports("sse4.2")

/* Past the cache: an ordinary store would first fetch the line, from memory or from the thread that last read
 * it, and would push the model's tensors out. */
#define COPY_16_BYTES(to, from) _mm_stream_si128((__m128i *)(to), _mm_loadu_si128((const __m128i *)(from)))
#define FINISH_COPYING() _mm_sfence()

#elif defined(__aarch64__)

#define COPY_16_BYTES(to, from) memcpy(to, from, 16)
#define FINISH_COPYING() (void)0

#if defined(__clang__)
#define CRC_TARGET __attribute__((target("crc")))
#define CRC_OF_WORD(state, word) __builtin_arm_crc32cd(state, word)
#define CRC_OF_BYTE(state, byte) __builtin_arm_crc32cb(state, byte)
#else
#define CRC_TARGET __attribute__((target("+crc")))
#define CRC_OF_WORD(state, word) __builtin_aarch64_crc32cx(state, word)
#define CRC_OF_BYTE(state, byte) __builtin_aarch64_crc32cb(state, byte)
#endif

#if defined(__linux__)
#include <sys/auxv.h>
#define CRC_IS_SUPPORTED() (getauxval(AT_HWCAP) & HWCAP_CRC32)
#elif defined(__ARM_FEATURE_CRC32)
#define CRC_IS_SUPPORTED() true
#else
#define CRC_IS_SUPPORTED() false
#endif

#endif

static uint32_t copy_then_extend(const trc_crc32c *engine, uint32_t crc, uint8_t *copy, const uint8_t *bytes,
                                 size_t size) {
    memcpy(copy, bytes, size);
    return trc_crc32c_extend(engine, crc, bytes, size);
}

#ifdef CRC_TARGET

enum { LANES = 4, KINDS = 3, LINE_SIZE = 64 };

typedef struct {
    size_t size;
    uint32_t carrier; /* trc_crc32c_carrier(size) */
} lane_kind;

/* Joining lanes takes time, so the longest that fit go first. */
static const lane_kind lane_kinds[KINDS] = {{16384, 0xBF455269U}, {2048, 0x0D65762AU}, {512, 0x74C360A4U}};

/* What is left of a copy, whose `to` is the start of a line. */
typedef struct {
    uint8_t *to;
    const uint8_t *from;
    size_t size;
} copying;

static inline copying skipped(copying copy, size_t size) {
    return (copying){copy.to + size, copy.from + size, copy.size - size};
}

/* The instruction takes three cycles, but another can start in each. The copy goes on meanwhile. */
CRC_TARGET static uint32_t advance_in_lanes(uint32_t state, const uint8_t *stripe, lane_kind kind,
                                            copying *rest) {
    enum { COPIED_AT_ONCE = LANES * LINE_SIZE };
    copying copy = *rest;
    uint32_t lanes[LANES] = {state};
    for (size_t line = 0; line < kind.size; line += LINE_SIZE) {
#pragma GCC unroll 8
        for (size_t at = 0; at < LINE_SIZE; at += 8) {
#pragma GCC unroll 4
            for (size_t lane = 0; lane < LANES; lane++)
                lanes[lane] = CRC_OF_WORD(lanes[lane], trc_load_u64(stripe + lane * kind.size + line + at));
        }
        if (copy.size < COPIED_AT_ONCE)
            continue;
        for (size_t at = 0; at < COPIED_AT_ONCE; at += 16)
            COPY_16_BYTES(copy.to + at, copy.from + at);
        copy = skipped(copy, COPIED_AT_ONCE);
    }
    *rest = copy;
    for (size_t lane = 1; lane < LANES; lane++)
        lanes[lane] ^= trc_crc32c_multiply(lanes[lane - 1], kind.carrier);
    return lanes[LANES - 1];
}

CRC_TARGET static uint32_t advance_while_copying(uint32_t state, const uint8_t *bytes, size_t size,
                                                 copying *copy) {
    for (size_t i = 0; size >= LANES * lane_kinds[KINDS - 1].size && i < KINDS; i++)
        for (const size_t stripe = LANES * lane_kinds[i].size; size >= stripe;
             bytes += stripe, size -= stripe)
            state = advance_in_lanes(state, bytes, lane_kinds[i], copy);
    for (; size >= 8; bytes += 8, size -= 8)
        state = CRC_OF_WORD(state, trc_load_u64(bytes));
    for (; size > 0; bytes++, size--)
        state = CRC_OF_BYTE(state, *bytes);
    return state;
}

static uint32_t advance(const trc_crc32c *engine, uint32_t state, const uint8_t *bytes, size_t size) {
    (void)engine;
    return advance_while_copying(state, bytes, size, &(copying){0});
}

uint32_t trc_crc32c_extend_and_copy(const trc_crc32c *engine, uint32_t crc, uint8_t *copy,
                                    const uint8_t *bytes, size_t size) {
    if (engine->advance != advance || size < LANES * lane_kinds[KINDS - 1].size)
        return copy_then_extend(engine, crc, copy, bytes, size);
    const size_t head = (0 - (uintptr_t)copy) % LINE_SIZE;
    memcpy(copy, bytes, head);
    copying rest = skipped((copying){copy, bytes, size}, head);
    crc = ~advance_while_copying(~crc, bytes, size, &rest);
    memcpy(rest.to, rest.from, rest.size);
    FINISH_COPYING();
    return crc;
}

bool trc_crc32c_use_hardware(trc_crc32c *engine) {
    if (!CRC_IS_SUPPORTED())
        return false;
    engine->advance = advance;
    return true;
}

#else

uint32_t trc_crc32c_extend_and_copy(const trc_crc32c *engine, uint32_t crc, uint8_t *copy,
                                    const uint8_t *bytes, size_t size) {
    return copy_then_extend(engine, crc, copy, bytes, size);
}

bool trc_crc32c_use_hardware(trc_crc32c *engine) {
    (void)engine;
    return false;
}

#endif
