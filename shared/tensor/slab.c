#include "tensor/slab.h"

#include "base/array.h"

#include <string.h>

static int64_t at_most(int64_t number, int64_t limit) {
    return number < limit ? number : limit;
}

void trc_slab_init(trc_slab *slab, const trc_shape *whole, const trc_range *ranges, size_t range_count) {
    *slab = (trc_slab){.whole = *whole, .shape = *whole, .run_count = 1, .run_length = 1};
    for (size_t axis = 0; axis < range_count && axis < whole->rank; axis++) {
        const int64_t stop = at_most(ranges[axis].stop, whole->sizes[axis]);
        slab->start[axis] = at_most(ranges[axis].start, stop);
        slab->shape.sizes[axis] = stop - slab->start[axis];
        if (slab->shape.sizes[axis] != whole->sizes[axis])
            slab->outer_rank = axis;
    }
    for (size_t axis = 0; axis < whole->rank; axis++)
        *(axis < slab->outer_rank ? &slab->run_count : &slab->run_length) *=
            (uint64_t)slab->shape.sizes[axis];
    if (slab->run_length == 0)
        slab->run_count = 0;
}

uint64_t trc_slab_run_start(const trc_slab *slab, uint64_t run) {
    uint64_t place = 0;
    uint64_t stride = 1;
    for (size_t axis = slab->whole.rank; axis-- > 0; stride *= (uint64_t)slab->whole.sizes[axis]) {
        place += (uint64_t)slab->start[axis] * stride;
        if (axis < slab->outer_rank) {
            place += run % (uint64_t)slab->shape.sizes[axis] * stride;
            run /= (uint64_t)slab->shape.sizes[axis];
        }
    }
    return place;
}

void trc_slab_pick(const trc_slab *slab, size_t element_size, uint64_t first, const uint8_t *elements,
                   size_t count, uint8_t *out) {
    size_t run = 0;
    TRC_SEEK(run, (size_t)slab->run_count, trc_slab_run_start(slab, run) + slab->run_length <= first);
    for (; run < slab->run_count; run++) {
        const uint64_t start = trc_slab_run_start(slab, run);
        const uint64_t from = start > first ? start : first;
        const uint64_t to =
            start + slab->run_length < first + count ? start + slab->run_length : first + count;
        if (from >= to)
            return;
        memcpy(out + (run * slab->run_length + from - start) * element_size,
               elements + (from - first) * element_size, (size_t)(to - from) * element_size);
    }
}
