#include "tensor/elements.h"

#include "tensor/kernel.h"

/* Inlined, so that the size is a constant. */
#define FOR_EACH_SIZE __attribute__((always_inline)) static inline

FOR_EACH_SIZE void draw(const trc_elements *elements, size_t size, size_t first, size_t stride, size_t count,
                        uint8_t *out) {
    const uint8_t *from = elements->bytes + first * size;
    /* A word holds four places, of 16 bits each. */
    const uint64_t masks = 0x0001000100010001U * ((UINT64_C(1) << (63 - __builtin_clzll(stride))) - 1);
    const uint64_t starts = 0x0003000200010000U * stride;
    uint64_t random = (elements->position + first + 1) * 0x9E3779B97F4A7C15U;
    random ^= random >> 29;
    for (const uint8_t *end = out + count * size; out < end; from += 4 * stride * size) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        const uint64_t places = starts + ((random ^ random >> 40) & masks);
        for (unsigned bit = 0; bit < 64; bit += 16, out += size)
            memcpy(out, from + (uint16_t)(places >> bit) * size, size);
    }
}

void trc_elements_draw(const trc_elements *elements, size_t first, size_t stride, size_t count, float *out) {
    if (elements->dtype == TRC_FLOAT32) {
        draw(elements, sizeof(float), first, stride, count, (uint8_t *)out);
        return;
    }
    uint8_t halves[TRC_MOST_DRAWN * sizeof(uint16_t)];
    draw(elements, sizeof(uint16_t), first, stride, count, halves);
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
