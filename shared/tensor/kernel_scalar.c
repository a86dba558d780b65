#include "tensor/kernel.h"

#include "base/endian.h"
#include "tensor/tally.h"

#include <math.h>

static inline trc_sums sum_values(const uint8_t *values, size_t value_size, size_t count, double pivot) {
    trc_sums sums = {.min = HUGE_VAL, .max = -HUGE_VAL};
    double sum[TRC_KERNEL_LANES] = {0};
    double absolute_sum[TRC_KERNEL_LANES] = {0};
    double squares[TRC_KERNEL_LANES] = {0};
    for (size_t group = 0; group < count; group += TRC_KERNEL_GROUP) {
        for (size_t lane = 0; lane < TRC_KERNEL_LANES; lane++) {
            const double a = trc_load_real(values, value_size, group + lane);
            const double b = trc_load_real(values, value_size, group + lane + TRC_KERNEL_LANES);
            sums.min = trc_lesser(sums.min, trc_lesser(a, b));
            sums.max = trc_greater(sums.max, trc_greater(a, b));
            sums.zeros += (uint64_t)(a == 0) + (b == 0);
            sum[lane] += a + b;
            absolute_sum[lane] += fabs(a) + fabs(b);
            squares[lane] += (a - pivot) * (a - pivot) + (b - pivot) * (b - pivot);
        }
    }
    sums.sum = trc_lanes_total(sum);
    sums.absolute_sum = trc_lanes_total(absolute_sum);
    sums.squares = trc_lanes_total(squares);
    return sums;
}

static trc_sums sum_floats(const uint8_t *floats, size_t count, double pivot) {
    return sum_values(floats, sizeof(float), count, pivot);
}

static trc_sums sum_doubles(const uint8_t *doubles, size_t count, double pivot) {
    return sum_values(doubles, sizeof(double), count, pivot);
}

static void find_slots(const uint8_t *floats, size_t count, unsigned shift, uint32_t *slots) {
    for (size_t i = 0; i < count; i++)
        slots[i] = trc_tally_slot(trc_load_u32(floats + i * sizeof(float)), shift);
}

const trc_kernel *trc_kernel_scalar(void) {
    static const trc_kernel kernel = {"scalar", sum_floats, sum_doubles, find_slots};
    return &kernel;
}
