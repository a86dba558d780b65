#include "tensor/kernel.h"

#include "tensor/tally.h"

#include <math.h>

/* Lane i of four takes value i plus value i + 4 of each group. */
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

static float sum_of_eight(const float *x) {
    return ((x[0] + x[1]) + (x[2] + x[3])) + ((x[4] + x[5]) + (x[6] + x[7]));
}

static double cell_total(const float terms[TRC_CELL]) {
    float total = 0;
    for (size_t i = 0; i < TRC_CELL; i += 8)
        total += sum_of_eight(terms + i);
    return (double)total;
}

typedef struct {
    double sum[TRC_KERNEL_GROUP], absolute_sum[TRC_KERNEL_GROUP], squares[TRC_KERNEL_GROUP];
    trc_stretch_sums found;
} lane_sums;

static void sum_cell(const float *stretch, size_t lane, trc_frame frame, lane_sums *lanes, float *height,
                     float *depth) {
    float distances[TRC_CELL] = {0};
    float magnitudes[TRC_CELL] = {0};
    float squares[TRC_CELL] = {0};
    *height = *depth = -HUGE_VALF;
    for (size_t i = 0; i < TRC_CELL; i++) {
        const float x = stretch[i * TRC_KERNEL_GROUP + lane];
        if (frame.skips_non_finite && !isfinite(x)) {
            lanes->found.nan += isnan(x) != 0;
            lanes->found.positive_inf += x > 0;
            lanes->found.negative_inf += x < 0;
            continue;
        }
        *height = x > *height ? x : *height;
        *depth = -x > *depth ? -x : *depth;
        lanes->found.sums.zeros += x == 0;
        magnitudes[i] = fabsf(x * frame.scale);
        distances[i] = x * frame.scale - frame.pivot * frame.scale;
        squares[i] = distances[i] * distances[i];
    }
    lanes->sum[lane] += cell_total(distances);
    lanes->absolute_sum[lane] += cell_total(magnitudes);
    lanes->squares[lane] += cell_total(squares);
    lanes->found.sums.min = trc_lesser(lanes->found.sums.min, -(double)*depth);
    lanes->found.sums.max = trc_greater(lanes->found.sums.max, (double)*height);
}

static trc_stretch_sums sum_stretches(trc_dtype dtype, const uint8_t *elements, size_t count, trc_frame frame,
                                      trc_cells *cells) {
    lane_sums lanes = {.found.sums = {.min = HUGE_VAL, .max = -HUGE_VAL}};
    for (size_t at = 0; at < count; at += TRC_STRETCH) {
        float stretch[TRC_STRETCH];
        trc_dtype_to_floats(dtype, elements + at * trc_dtype_size(dtype), TRC_STRETCH, stretch);
        for (size_t lane = 0, cell = at / TRC_CELL; lane < TRC_KERNEL_GROUP; lane++, cell++)
            sum_cell(stretch, lane, frame, &lanes, &cells->heights[cell], &cells->depths[cell]);
    }
    lanes.found.sums.sum = trc_group_total(lanes.sum);
    lanes.found.sums.absolute_sum = trc_group_total(lanes.absolute_sum);
    lanes.found.sums.squares = trc_group_total(lanes.squares);
    return lanes.found;
}

static void find_slots(const uint8_t *floats, size_t count, trc_slotting slotting, uint32_t *slots) {
    for (size_t i = 0; i < count; i++)
        slots[i] = trc_tally_slot(floats, i, slotting);
}

static size_t count_above(const float *values, size_t count, float limit) {
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        found += values[i] > limit;
    return found;
}

static size_t find_above(const float *values, size_t count, float limit, uint16_t *indexes) {
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        if (values[i] > limit)
            indexes[found++] = (uint16_t)i;
    return found;
}

const trc_kernel *trc_kernel_scalar(void) {
    static const trc_kernel kernel = {"scalar",   sum_floats,  sum_doubles, sum_stretches,
                                      find_slots, count_above, find_above};
    return &kernel;
}
