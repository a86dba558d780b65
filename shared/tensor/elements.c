#include "tensor/elements.h"

#include "tensor/kernel.h"

/* Inlined, so that the size is a constant. */
#define FOR_EACH_SIZE __attribute__((always_inline)) static inline

FOR_EACH_SIZE void draw(const uint8_t *from, size_t size, uint64_t position, size_t stride, size_t count,
                        uint8_t *out) {
    uint64_t random = (position + 1) * 0x9E3779B97F4A7C15U;
    random ^= random >> 29;
    for (const uint8_t *end = out + count * size; out < end;) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        for (unsigned bit = 16; bit < 64; bit += 12, out += size, from += stride * size)
            memcpy(out, from + ((size_t)(random >> bit & 0xFFF) * stride >> 12) * size, size);
    }
}

void trc_elements_draw(const trc_elements *elements, size_t first, size_t stride, size_t count, float *out) {
    const uint64_t position = elements->position + first;
    if (elements->dtype == TRC_FLOAT32) {
        draw(elements->bytes + first * sizeof(float), sizeof(float), position, stride, count, (uint8_t *)out);
        return;
    }
    uint8_t halves[TRC_MOST_DRAWN * sizeof(uint16_t)];
    draw(elements->bytes + first * sizeof(uint16_t), sizeof(uint16_t), position, stride, count, halves);
    trc_dtype_to_floats(elements->dtype, halves, count, out);
}

FOR_EACH_SIZE void copy_cells(const uint8_t *from, size_t size, const uint16_t *cells, size_t count,
                              uint8_t *out) {
    for (const uint8_t *end = out + count * size; out < end; cells++) {
        const size_t first = (size_t)*cells / TRC_KERNEL_GROUP * TRC_STRETCH + *cells % TRC_KERNEL_GROUP;
        for (size_t i = 0; i < TRC_CELL; i++, out += size)
            memcpy(out, from + (first + i * TRC_KERNEL_GROUP) * size, size);
    }
}

void trc_elements_of_cells(const trc_elements *elements, const uint16_t *cells, size_t count, float *out) {
    if (elements->dtype == TRC_FLOAT32) {
        copy_cells(elements->bytes, sizeof(float), cells, count, (uint8_t *)out);
        return;
    }
    uint8_t halves[TRC_MOST_DRAWN * sizeof(uint16_t)];
    copy_cells(elements->bytes, sizeof(uint16_t), cells, count, halves);
    trc_dtype_to_floats(elements->dtype, halves, count, out);
}
