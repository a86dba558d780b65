#include "checks/spikes.h"

static void follow(trc_curve curve, size_t window, double usual, trc_spike *spike, size_t *cursor) {
    const size_t end = curve.count - spike->first > window ? spike->first + window : curve.count;
    spike->recovery = curve.count;
    /* It is over once it has been usual for a sixteenth of a window. */
    for (*cursor = spike->first;
         *cursor < end && (spike->recovery == curve.count || *cursor <= spike->recovery + window / 16);
         ++*cursor) {
        const double value = curve.values[*cursor];
        spike->peak = value > curve.values[spike->peak] ? *cursor : spike->peak;
        if (value > spike->threshold)
            spike->recovery = curve.count;
        else if (value <= usual && spike->recovery == curve.count)
            spike->recovery = *cursor;
    }
}

bool trc_next_spike(trc_job *job, trc_curve curve, trc_spike_floor *floor_of, const void *context,
                    size_t *cursor, trc_spike *spike) {
    const size_t window = trc_whole_number(job, "window");
    const double deviations = trc_number(job, "deviations");
    for (size_t at = *cursor > window / 4 ? *cursor : window / 4 + 1; at < curve.count; at++) {
        const trc_curve before =
            at > window ? trc_curve_slice(curve, at - window, window) : trc_curve_slice(curve, 0, at);
        /* Few points pass this, which spares the sorting. */
        size_t higher = 0;
        double maximum = -HUGE_VAL;
        for (size_t i = before.count; i-- > 0 && higher <= before.count / 8;) {
            higher += before.values[i] >= curve.values[at];
            maximum = fmax(maximum, before.values[i]);
        }
        if (higher > before.count / 8 || curve.values[at] <= floor_of(TRC_UNSET, maximum, context))
            continue;
        const double median = trc_median(job, before);
        const double spread = trc_spread(job, before);
        const double threshold = fmax(median + deviations * spread, floor_of(median, maximum, context));
        if (curve.values[at] > threshold) {
            *spike = (trc_spike){at, at, at, median, threshold};
            follow(curve, window, fmax(median + 3 * spread, median + (threshold - median) / 8), spike,
                   cursor);
            return true;
        }
    }
    return false;
}

void trc_tell_of_recovery(trc_job *job, trc_curve curve, const trc_spike *spike) {
    const size_t window = trc_whole_number(job, "window");
    if (spike->recovery < curve.count)
        trc_detail(job, "It had recovered by %s.", trc_when(job, curve.parts[spike->recovery]).text);
    else if (curve.count - spike->first > window)
        trc_detail(job, "It had not recovered %s later.", trc_counted(window, "recorded point").text);
    else
        trc_detail(job, "It had not recovered when the recording ends.");
}
