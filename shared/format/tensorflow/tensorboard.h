/* Scalars and histograms as TensorBoard loads them. Each function appends one whole record. */
#ifndef TRC_TENSORBOARD_H
#define TRC_TENSORBOARD_H

#include "format/crc32c.h"
#include "tensor/measurement.h"

typedef struct {
    const char *tag;
    int64_t step;
    double wall_time;
} trc_summary_label;

trc_status trc_tensorboard_scalar(const trc_crc32c *crc, trc_summary_label label, double value,
                                  trc_bytes *out);

/* Of the finite values. If there are none, it appends nothing. */
trc_status trc_tensorboard_histogram(const trc_crc32c *crc, trc_summary_label label,
                                     const trc_measurement *measurement, trc_bytes *out);

/* The same from its intervals, of which there is at least one. It takes min, max, mean and l2 from `stats`.
 */
trc_status trc_tensorboard_intervals(const trc_crc32c *crc, trc_summary_label label, const trc_stats *stats,
                                     const trc_intervals *intervals, trc_bytes *out);

#endif
