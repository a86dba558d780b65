#include "tensor/movement.h"

#include "tensor/kernel.h"

#include <math.h>

/* Sums that do not wait on each other, which the compiler makes vectors of. */
enum { LANES = 8 };

typedef struct {
    double sizes[LANES], distances[LANES];
} squares;

static inline void add(squares *sums, const uint8_t *before, const uint8_t *after, size_t first,
                       size_t count) {
    for (size_t lane = 0; lane < count; lane++) {
        const double old = trc_load_real(before, sizeof(float), first + lane);
        const double change = trc_load_real(after, sizeof(float), first + lane) - old;
        sums->sizes[lane] += old * old;
        sums->distances[lane] += change * change;
    }
}

trc_movement trc_movement_of(const uint8_t *before, const uint8_t *after, size_t count) {
    squares sums = {0};
    const size_t whole = count - count % LANES;
    for (size_t at = 0; at < whole; at += LANES)
        add(&sums, before, after, at, LANES);
    add(&sums, before, after, whole, count - whole);
    trc_movement total = {0};
    for (size_t lane = 0; lane < LANES; lane++) {
        total.size += sums.sizes[lane];
        total.distance += sums.distances[lane];
    }
    return (trc_movement){sqrt(total.size), sqrt(total.distance)};
}
