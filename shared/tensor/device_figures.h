/* The figures that an accelerator computes, as a measurement. */
#ifndef TRC_DEVICE_FIGURES_H
#define TRC_DEVICE_FIGURES_H

#include "tensor/measurement.h"

enum { TRC_DEVICE_SLOTS = 1 << (32 - TRC_HISTOGRAM_MAX_SHIFT) };

typedef struct {
    double finite, zeros, nan, positive_inf, negative_inf;
    double min, max;
    double exponent, sum, absolute_sum, squared_deviations; /* as in trc_stats_state */
} trc_device_sums;

/* False if they do not add up to `total` elements. */
bool trc_stats_from_device(const trc_device_sums *sums, uint64_t total, trc_stats *stats);

/* Sets the extremes, zeros and shift of a measurement's histogram from its statistics, and gives how many
 * keys it spans. */
size_t trc_measurement_begin_bins(trc_measurement *measurement);

/* What a compiled program sends back for a tensor of several elements. It starts as trc_device_sums does. */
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
