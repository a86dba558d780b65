/* Methods that turn numbers into the records of a TensorBoard log, which are the answer's bytes. They need no
 * loaded trial. The payload is rows of doubles, each starting with its step and its wall time. */
#include "api/methods.h"

#include "base/text.h"
#include "format/tensorflow/tensorboard.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* False if the payload has fewer left. It need not be aligned. */
static bool take_doubles(trc_call *call, double *numbers, size_t count) {
    const size_t size = count * sizeof *numbers;
    if (call->payload.size < size)
        return false;
    memcpy(numbers, call->payload.bytes, size);
    call->payload = (trc_span){call->payload.bytes + size, call->payload.size - size};
    return true;
}

static bool take_count(trc_call *call, int64_t *count) {
    double number = 0;
    if (!take_doubles(call, &number, 1) || !(number >= 0 && number <= (double)TRC_MAX_INTEGER))
        return false;
    *count = (int64_t)number;
    return true;
}

static bool take_step(trc_call *call, int64_t *step) {
    double number = 0;
    if (!take_doubles(call, &number, 1) || !(fabs(number) <= (double)TRC_MAX_LOG_STEP))
        return false;
    *step = (int64_t)number;
    return true;
}

static trc_status refuse(trc_call *call) {
    return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "A tag and whole rows of numbers are needed.");
}

static trc_status encode_rows(trc_call *call, trc_status (*encode_row)(trc_call *, trc_summary_label)) {
    trc_summary_label label = {.tag = trc_json_member_text(call->arguments, "tag")};
    while (call->payload.size > 0) {
        if (label.tag == NULL || !take_step(call, &label.step) || !take_doubles(call, &label.wall_time, 1))
            return refuse(call);
        TRC_TRY(encode_row(call, label));
    }
    call->answer_bytes = call->text.items;
    call->answer_size = call->text.count;
    return TRC_OK;
}

/* encodeScalars {tag}; a row ends with its value */

static trc_status encode_scalar(trc_call *call, trc_summary_label label) {
    double value = 0;
    if (!take_doubles(call, &value, 1))
        return refuse(call);
    return trc_tensorboard_scalar(&call->trial->crc, label, value, &call->text);
}

static trc_status start_scalars(trc_call *call) {
    return encode_rows(call, encode_scalar);
}

/* encodeHistograms {tag}; a row goes on with min, max, mean, l2 and a number of bins, and then each bin's
 * lower edge, upper edge and count */

static trc_status take_intervals(trc_call *call, trc_intervals *intervals) {
    int64_t bins_left = 0;
    if (!take_count(call, &bins_left))
        return refuse(call);
    for (; bins_left > 0; bins_left--) {
        double edges[2];
        int64_t count = 0;
        if (!take_doubles(call, edges, 2) || !take_count(call, &count))
            return refuse(call);
        TRC_TRY(TRC_ARRAY_ADD(intervals, (trc_interval){edges[0], edges[1], (uint64_t)count}));
    }
    return TRC_OK;
}

static trc_status encode_histogram(trc_call *call, trc_summary_label label) {
    double figures[4];
    if (!take_doubles(call, figures, TRC_COUNT_OF(figures)))
        return refuse(call);
    const trc_stats stats = {.min = figures[0], .max = figures[1], .mean = figures[2], .l2 = figures[3]};
    trc_intervals intervals = {0};
    trc_status status = take_intervals(call, &intervals);
    if (status == TRC_OK && intervals.count > 0)
        status = trc_tensorboard_intervals(&call->trial->crc, label, &stats, &intervals, &call->text);
    free(intervals.items);
    return status;
}

static trc_status start_histograms(trc_call *call) {
    return encode_rows(call, encode_histogram);
}

const trc_method trc_export_methods[] = {
    {"encodeScalars", start_scalars, NULL},
    {"encodeHistograms", start_histograms, NULL},
    {NULL, NULL, NULL},
};
