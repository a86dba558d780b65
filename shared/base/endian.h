/* Little-endian integers at any alignment, and the bits of floats. */
#ifndef TRC_ENDIAN_H
#define TRC_ENDIAN_H

#include <stdint.h>
#include <string.h>

/* Tensor bytes pass between memory and files as they lie. */
#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "trialscope needs a little-endian processor"
#endif

static inline uint32_t trc_load_u32(const uint8_t *bytes) {
    uint32_t number;
    memcpy(&number, bytes, sizeof number);
    return number;
}

static inline uint64_t trc_load_u64(const uint8_t *bytes) {
    uint64_t number;
    memcpy(&number, bytes, sizeof number);
    return number;
}

static inline uint32_t trc_bits_of_float(float number) {
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

static inline float trc_float_of_bits(uint32_t bits) {
    float number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

static inline uint64_t trc_bits_of_double(double number) {
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

static inline double trc_double_of_bits(uint64_t bits) {
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

static inline void trc_store_u32(uint8_t *bytes, uint32_t number) {
    memcpy(bytes, &number, sizeof number);
}

static inline void trc_store_u64(uint8_t *bytes, uint64_t number) {
    memcpy(bytes, &number, sizeof number);
}

#endif
