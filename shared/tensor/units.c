#include "tensor/units.h"

#include "tensor/kernel.h"

#include <stdlib.h>
#include <string.h>

enum { BLOCK = 128 };

/* Sets `fires[i]` if element i is above 0 or is NaN, and leaves the others as they were. */
static void mark_firing(trc_dtype dtype, const uint8_t *elements, size_t count, uint8_t *restrict fires) {
    if (trc_dtype_fits_float(dtype)) {
        float values[BLOCK];
        if (dtype == TRC_FLOAT32)
            memcpy(values, elements, count * sizeof *values);
        else
            trc_dtype_to_floats(dtype, elements, count, values);
        for (size_t i = 0; i < count; i++)
            fires[i] |= !(values[i] <= 0);
    } else {
        double values[BLOCK];
        trc_dtype_to_doubles(dtype, elements, count, values);
        for (size_t i = 0; i < count; i++)
            fires[i] |= !(values[i] <= 0);
    }
}

static bool any_fires(trc_dtype dtype, const uint8_t *elements, size_t count) {
    for (size_t done = 0; done < count; done += BLOCK) {
        uint8_t fires[BLOCK] = {0};
        mark_firing(dtype, elements + done * trc_dtype_size(dtype), trc_at_most(count - done, BLOCK), fires);
        if (memchr(fires, 1, BLOCK) != NULL)
            return true;
    }
    return false;
}

static void mark_row(trc_dtype dtype, const uint8_t *row, trc_unit_layout layout, uint8_t *fires) {
    const size_t run_size = layout.run * trc_dtype_size(dtype);
    for (size_t unit = 0; layout.run > 1 && unit < layout.units; unit++)
        fires[unit] = fires[unit] || any_fires(dtype, row + unit * run_size, layout.run);
    for (size_t unit = 0; layout.run == 1 && unit < layout.units; unit += BLOCK) {
        const size_t count = trc_at_most(layout.units - unit, BLOCK);
        if (memchr(fires + unit, 0, count) != NULL)
            mark_firing(dtype, row + unit * run_size, count, fires + unit);
    }
}

trc_status trc_count_dead_units(trc_dtype dtype, const uint8_t *elements, trc_unit_layout layout,
                                size_t *dead) {
    uint8_t *fires = calloc(layout.units + 1, 1);
    if (fires == NULL)
        return TRC_NO_MEMORY;
    const size_t row_size = layout.units * layout.run * trc_dtype_size(dtype);
    for (size_t row = 0; row < layout.rows && memchr(fires, 0, layout.units) != NULL; row++)
        mark_row(dtype, elements + row * row_size, layout, fires);
    *dead = 0;
    for (size_t unit = 0; unit < layout.units; unit++)
        *dead += !fires[unit];
    free(fires);
    return TRC_OK;
}
