#include "format/tensorflow/debug_tensor.h"

#include <math.h>

/* Where each figure is among a mode's numbers; 0 if it is not. The first number is the tensor's id. */
typedef struct {
    size_t size;
    uint8_t dtype, count;
    uint8_t negative_inf; /* the counts of +inf and NaN follow */
    uint8_t negatives;    /* the count of zeros follows */
} layout;

static const layout layouts[] = {
    [TRC_CURT_HEALTH] = {2, 0, 0, 0, 0},
    [TRC_CONCISE_HEALTH] = {5, 0, 1, 2, 0},
    [TRC_FULL_HEALTH] = {11, 2, 4, 5, 8},
    [TRC_SHAPE_ONLY] = {10, 1, 3, 0, 0},
};

static double count_at(const trc_tensor_proto *numbers, size_t index) {
    return fmin(fmax(trc_tensor_proto_at(numbers, index), 0), 0x1p53);
}

static void take_health(const trc_tensor_proto *numbers, layout at, trc_debug_tensor *tensor) {
    double *of = tensor->figures.of;
    if (at.dtype > 0 && trc_dtype_is_known((int64_t)count_at(numbers, at.dtype)))
        tensor->dtype = (trc_dtype)count_at(numbers, at.dtype);
    if (at.count > 0)
        of[TRC_STAT_COUNT] = count_at(numbers, at.count);
    if (at.negative_inf > 0) {
        const double below = count_at(numbers, at.negative_inf);
        const double above = count_at(numbers, at.negative_inf + 1U);
        of[TRC_STAT_NAN] = count_at(numbers, at.negative_inf + 2U);
        of[TRC_STAT_INF] = below + above;
        of[TRC_STAT_FLAGS] = (of[TRC_STAT_NAN] > 0 ? TRC_ROW_HAS_NAN : 0) |
                             (above > 0 ? TRC_ROW_HAS_POSITIVE_INF : 0) |
                             (below > 0 ? TRC_ROW_HAS_NEGATIVE_INF : 0);
    }
    if (at.negatives > 0) {
        tensor->negatives = count_at(numbers, at.negatives);
        of[TRC_STAT_ZEROS] = count_at(numbers, at.negatives + 1U);
    }
}

trc_status trc_debug_tensor_decode(trc_span message, uint64_t mode, trc_tensor_proto *scratch,
                                   trc_debug_tensor *tensor, trc_error *error) {
    *tensor = (trc_debug_tensor){.figures = trc_figures_unknown(), .negatives = (double)NAN};
    const trc_status status = trc_tensor_proto_decode(message, scratch, error);
    if (status != TRC_OK) /* an output that is not of floats has no health, and so no dtype */
        return status == TRC_NOT_FOUND ? TRC_OK : status;
    const trc_event *event = &scratch->event;
    if (mode == TRC_FULL_TENSOR) {
        *tensor = (trc_debug_tensor){trc_tensor_proto_figures(scratch), event->dtype, (double)NAN, true};
        return TRC_OK;
    }
    if (mode >= TRC_COUNT_OF(layouts) || layouts[mode].size == 0)
        return TRC_OK;
    if (event->dtype == TRC_STRING || event->element_count != layouts[mode].size)
        return TRC_FAIL(error, TRC_DAMAGED, "does not hold what its tensor debug mode promises");
    take_health(scratch, layouts[mode], tensor);
    if (mode == TRC_CURT_HEALTH && trc_tensor_proto_at(scratch, 1) != 0)
        tensor->figures.of[TRC_STAT_FLAGS] = TRC_ROW_HAS_NAN_OR_INF;
    else if (mode == TRC_CURT_HEALTH)
        tensor->figures.of[TRC_STAT_NAN] = tensor->figures.of[TRC_STAT_INF] = 0;
    return TRC_OK;
}
