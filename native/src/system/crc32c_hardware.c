#include "system/crc32c_hardware.h"

#include "base/endian.h"

#if defined(__x86_64__)

#include <nmmintrin.h>
#define CRC_TARGET __attribute__((target("sse4.2")))
#define CRC_OF_WORD(state, word) ((uint32_t)_mm_crc32_u64(state, word))
#define CRC_OF_BYTE(state, byte) _mm_crc32_u8(state, byte)
#define CRC_IS_SUPPORTED() __builtin_cpu_supports("sse4.2")

#elif defined(__aarch64__)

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

/* The instruction takes three cycles, but another can start in each. */
CRC_TARGET static uint32_t advance_in_lanes(uint32_t state, uint8_t *copy, const uint8_t *stripe,
                                            lane_kind kind) {
    uint32_t lanes[LANES] = {state};
    for (size_t line = 0; line < kind.size; line += LINE_SIZE) {
#pragma GCC unroll 8
        for (size_t at = 0; at < LINE_SIZE; at += 8) {
#pragma GCC unroll 4
            for (size_t lane = 0; lane < LANES; lane++)
                lanes[lane] = CRC_OF_WORD(lanes[lane], trc_load_u64(stripe + lane * kind.size + line + at));
        }
        for (size_t lane = 0; copy != NULL && lane < LANES; lane++)
            memcpy(copy + lane * kind.size + line, stripe + lane * kind.size + line, LINE_SIZE);
    }
    for (size_t lane = 1; lane < LANES; lane++)
        lanes[lane] ^= trc_crc32c_multiply(lanes[lane - 1], kind.carrier);
    return lanes[LANES - 1];
}

/* `copy` may be NULL. */
CRC_TARGET static uint32_t advance_and_copy(uint32_t state, uint8_t *copy, const uint8_t *bytes,
                                            size_t size) {
    for (size_t i = 0; size >= LANES * lane_kinds[KINDS - 1].size && i < KINDS; i++) {
        for (const size_t stripe = LANES * lane_kinds[i].size; size >= stripe;
             bytes += stripe, size -= stripe) {
            state = advance_in_lanes(state, copy, bytes, lane_kinds[i]);
            copy = copy != NULL ? copy + stripe : NULL;
        }
    }
    if (copy != NULL)
        memcpy(copy, bytes, size);
    for (; size >= 8; bytes += 8, size -= 8)
        state = CRC_OF_WORD(state, trc_load_u64(bytes));
    for (; size > 0; bytes++, size--)
        state = CRC_OF_BYTE(state, *bytes);
    return state;
}

static uint32_t advance(const trc_crc32c *engine, uint32_t state, const uint8_t *bytes, size_t size) {
    (void)engine;
    return advance_and_copy(state, NULL, bytes, size);
}

uint32_t trc_crc32c_extend_and_copy(const trc_crc32c *engine, uint32_t crc, uint8_t *copy,
                                    const uint8_t *bytes, size_t size) {
    return engine->advance == advance ? ~advance_and_copy(~crc, copy, bytes, size)
                                      : copy_then_extend(engine, crc, copy, bytes, size);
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
