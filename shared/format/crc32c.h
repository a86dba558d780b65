/* CRC32C (Castagnoli), which is not zlib's crc32. */
#ifndef TRC_CRC32C_H
#define TRC_CRC32C_H

#include <stddef.h>
#include <stdint.h>

typedef struct trc_crc32c trc_crc32c;

/* The core has no global state, so whoever needs checksums owns one of these. It is read-only once set up. */
struct trc_crc32c {
    /* Advances the raw register. A host may put a routine for its processor here. */
    uint32_t (*advance)(const trc_crc32c *engine, uint32_t state, const uint8_t *bytes, size_t size);
};

void trc_crc32c_init(trc_crc32c *engine);

/* The checksum of what `crc` covered followed by `bytes`. Start from 0. */
uint32_t trc_crc32c_extend(const trc_crc32c *engine, uint32_t crc, const uint8_t *bytes, size_t size);

/* The checksum of A followed by B is trc_crc32c_multiply(that of A, trc_crc32c_carrier(size of B)), XOR that
 * of B. */
uint32_t trc_crc32c_multiply(uint32_t a, uint32_t b);
uint32_t trc_crc32c_carrier(uint64_t size);

#endif
