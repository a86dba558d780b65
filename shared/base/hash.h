/* FNV-1a, of 32 bits. Stored files hold its results, so it must not change. */
#ifndef TRC_HASH_H
#define TRC_HASH_H

#include <stdint.h>

#define TRC_HASH_START 2166136261U

static inline uint32_t trc_hash_byte(uint32_t hash, uint8_t byte) {
    return (hash ^ byte) * 16777619U;
}

/* Without its NUL. */
static inline uint32_t trc_hash_text(uint32_t hash, const char *text) {
    for (; *text != '\0'; text++)
        hash = trc_hash_byte(hash, (uint8_t)*text);
    return hash;
}

#endif
