#include "crc32c_hardware.h"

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

#ifdef CRC_TARGET

CRC_TARGET static uint32_t advance(const trc_crc32c *engine, uint32_t state, const uint8_t *bytes,
                                   size_t size) {
    (void)engine;
    for (; size >= 8; bytes += 8, size -= 8)
        state = CRC_OF_WORD(state, trc_load_u64(bytes));
    for (; size > 0; bytes++, size--)
        state = CRC_OF_BYTE(state, *bytes);
    return state;
}

bool trc_crc32c_use_hardware(trc_crc32c *engine) {
    if (!CRC_IS_SUPPORTED())
        return false;
    engine->advance = advance;
    return true;
}

#else

bool trc_crc32c_use_hardware(trc_crc32c *engine) {
    (void)engine;
    return false;
}

#endif
