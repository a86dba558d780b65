#include "format/tensorflow/tensorboard.h"

#include "format/record.h"
#include "tensorboard.pb-c.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

static trc_status append_value(const trc_crc32c *crc, trc_summary_label label, Trc__Board__Value *value,
                               trc_bytes *out) {
    value->tag = (char *)label.tag;
    Trc__Board__Summary summary = TRC__BOARD__SUMMARY__INIT;
    summary.value = &value;
    summary.n_value = 1;
    Trc__Board__Event event = TRC__BOARD__EVENT__INIT;
    event.has_wall_time = event.has_step = true;
    event.wall_time = label.wall_time;
    event.step = label.step;
    event.summary = &summary;
    return trc_record_append(crc, &event.base, out);
}

trc_status trc_tensorboard_scalar(const trc_crc32c *crc, trc_summary_label label, double value,
                                  trc_bytes *out) {
    Trc__Board__Value scalar = TRC__BOARD__VALUE__INIT;
    scalar.has_simple_value = true;
    scalar.simple_value = (float)(fabs(value) > (double)FLT_MAX ? value * HUGE_VAL : value);
    return append_value(crc, label, &scalar, out);
}

/* TensorBoard knows only right edges, so a gap between two intervals becomes an empty bucket. */
static void fill_buckets(const trc_intervals *intervals, Trc__Board__Histogram *histogram) {
    size_t count = 0;
    for (size_t i = 0; i < intervals->count; i++) {
        const trc_interval interval = intervals->items[i];
        if (i > 0 && interval.lower > intervals->items[i - 1].upper) {
            histogram->bucket_limit[count] = interval.lower;
            histogram->bucket[count++] = 0;
        }
        histogram->bucket_limit[count] = interval.upper;
        histogram->bucket[count++] = (double)interval.count;
        histogram->num += (double)interval.count;
    }
    histogram->n_bucket_limit = histogram->n_bucket = count;
}

trc_status trc_tensorboard_intervals(const trc_crc32c *crc, trc_summary_label label, const trc_stats *stats,
                                     const trc_intervals *intervals, trc_bytes *out) {
    double *cells = calloc(4 * intervals->count, sizeof(double));
    if (cells == NULL)
        return TRC_NO_MEMORY;
    Trc__Board__Histogram histogram = TRC__BOARD__HISTOGRAM__INIT;
    histogram.bucket_limit = cells;
    histogram.bucket = cells + 2 * intervals->count;
    fill_buckets(intervals, &histogram);
    histogram.min = stats->min;
    histogram.max = stats->max;
    histogram.sum = stats->mean * histogram.num;
    histogram.sum_squares = stats->l2 * stats->l2;
    Trc__Board__Value value = TRC__BOARD__VALUE__INIT;
    value.histo = &histogram;
    const trc_status status = append_value(crc, label, &value, out);
    free(cells);
    return status;
}

trc_status trc_tensorboard_histogram(const trc_crc32c *crc, trc_summary_label label,
                                     const trc_measurement *measurement, trc_bytes *out) {
    trc_intervals intervals = {0};
    trc_status status = trc_histogram_intervals(&measurement->histogram, &intervals);
    if (status == TRC_OK && intervals.count > 0)
        status = trc_tensorboard_intervals(crc, label, &measurement->stats, &intervals, out);
    free(intervals.items);
    return status;
}
