#include "check/analysis/spikes.h"

enum { FEW_POINTS = 8, LEAST_POINTS_WITH_NOISE = 10 };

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

/* Each of these two gives what a point must pass, and the level at which it is usual again. */
typedef struct {
    double median, threshold, usual;
} bar;

static const bar OUT_OF_REACH = {0, HUGE_VAL, 0};

static trc_curve points_before(const trc_spike_search *search, size_t at, size_t most) {
    const size_t count = at - search->origin < most ? at - search->origin : most;
    return trc_curve_slice(search->curve, at - count, count);
}

static bar bar_of_window(trc_job *job, const trc_spike_search *search, trc_curve before, double value) {
    /* Few points pass this, which spares finding the median. */
    size_t higher = 0;
    double maximum = -HUGE_VAL;
    for (size_t i = before.count; i-- > 0 && higher <= before.count / 8;) {
        higher += before.values[i] >= value;
        maximum = trc_greater(maximum, before.values[i]);
    }
    if (higher > before.count / 8 || value <= search->floor_of(TRC_UNSET, maximum, search->context))
        return OUT_OF_REACH;
    const double median = trc_median(job, before);
    const double spread = trc_spread(job, before);
    const double threshold = fmax(median + trc_number(job, "deviations") * spread,
                                  search->floor_of(median, maximum, search->context));
    return (bar){median, threshold, fmax(median + 3 * spread, median + (threshold - median) / 8)};
}

static double noise_of_logarithms(trc_job *job, trc_spike_search *search) {
    trc_curve logarithms = search->curve;
    if (search->has_noise)
        return search->noise;
    if (!search->is_logarithmic) {
        job->outcome.lacks_memory |= trc_curve_new(job, search->curve.count, &logarithms) != TRC_OK;
        for (size_t at = 0; !job->outcome.lacks_memory && at < search->curve.count; at++)
            if (search->curve.values[at] > 0)
                trc_curve_add(&logarithms, search->curve.parts[at], log(search->curve.values[at]));
    }
    search->has_noise = true;
    /* It is from the median difference, which the spike itself does not move. */
    search->noise = trc_median_error(job, logarithms) * sqrt((double)logarithms.count) / 1.2533;
    return search->noise;
}

/* A few points say little of their spread, so a spike must be several times the greatest of them, and far
 * outside the whole curve's noise. */
static bar bar_of_few(trc_job *job, trc_spike_search *search, trc_curve before, double value) {
    const bool has_noise = search->curve.count >= LEAST_POINTS_WITH_NOISE;
    /* An epoch's last batch may be small, which raises the gradients' norm but not the loss. */
    const double least_factor = search->is_logarithmic ? 5 : 3;
    const double factor = has_noise && before.count >= FEW_POINTS / 2 ? least_factor : 10;
    double maximum = -HUGE_VAL;
    for (size_t i = 0; i < before.count; i++)
        maximum = fmax(maximum, before.values[i]);
    const double least = search->is_logarithmic ? maximum + log(factor) : maximum * factor;
    if (value <= least)
        return OUT_OF_REACH;
    const double median = trc_median(job, before);
    if (!search->is_logarithmic && median <= 0)
        return OUT_OF_REACH;
    const double margin = has_noise ? trc_number(job, "deviations") * noise_of_logarithms(job, search) : 0;
    const double above_noise = search->is_logarithmic ? median + margin : median * exp(margin);
    const double threshold =
        fmax(fmax(least, above_noise), search->floor_of(median, maximum, search->context));
    return (bar){median, threshold, fmax(maximum, median + (threshold - median) / 4)};
}

bool trc_next_spike(trc_job *job, trc_spike_search *search, trc_spike *spike) {
    const size_t window = trc_whole_number(job, "window");
    const size_t first = search->origin > 0 ? search->origin + 1 : 2;
    for (size_t at = search->cursor > first ? search->cursor : first; at < search->curve.count; at++) {
        const double value = search->curve.values[at];
        const size_t seen = at - search->origin;
        bar found = seen > window / 4 ? bar_of_window(job, search, points_before(search, at, window), value)
                                      : OUT_OF_REACH;
        /* A window that is not yet full still holds the high points of the start. */
        if (value <= found.threshold && seen < window)
            found = bar_of_few(job, search, points_before(search, at, FEW_POINTS), value);
        if (value > found.threshold) {
            *spike = (trc_spike){at, at, at, found.median, found.threshold};
            follow(search->curve, window, found.usual, spike, &search->cursor);
            return true;
        }
    }
    return false;
}

void trc_spike_search_restart(trc_spike_search *search, const trc_spike *spike) {
    search->origin = search->cursor = spike->first;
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
