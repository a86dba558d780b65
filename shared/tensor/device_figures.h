/* The figures that an accelerator computes, as a measurement. */
#ifndef TRC_DEVICE_FIGURES_H
#define TRC_DEVICE_FIGURES_H

#include "tensor/measurement.h"

enum { TRC_DEVICE_SLOTS = 1 << (32 - TRC_HISTOGRAM_MAX_SHIFT) };

/* What an accelerator sends back for a tensor of several elements. Its kernels fill this layout. */
typedef struct {
    double finite, zeros, nan, positive_inf, negative_inf;
    double min, max;
    double exponent, sum, absolute_sum, squared_deviations; /* as in trc_stats_state */
    double spare;
    /* Of the finite values but the zeros. A value's slot is the low bits of `(rank - 2^31) >> shift`. */
    uint32_t counts[TRC_DEVICE_SLOTS];
} trc_device_figures;

/* TRC_BAD_ARGUMENT, with no message, if the figures do not add up to the shape. */
trc_status trc_measurement_from_device(trc_measurement *measurement, const trc_device_figures *figures);

#endif
