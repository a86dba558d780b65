#include "check/analysis/annealing.h"

enum { RECENT_POINTS = 8, MOST_STRETCHES = 10, LEAST_STRETCHES = 4 };

typedef struct {
    bool changes, rises;
    double greatest;
} schedule;

/* A schedule changes by half or more, and seldom turns; a measured number turns all the time. */
static schedule schedule_of(trc_curve weight) {
    double least = HUGE_VAL;
    double greatest = 0;
    double direction = 0;
    size_t turns = 0;
    bool rises = false;
    for (size_t at = 0; at < weight.count; at++) {
        least = fmin(least, weight.values[at]);
        greatest = fmax(greatest, weight.values[at]);
        rises |= weight.values[at] > 1.5 * least;
        const double change = at > 0 ? weight.values[at] - weight.values[at - 1] : 0;
        turns += change * direction < 0;
        direction = change != 0 ? change : direction;
    }
    const bool changes = least >= 0 && greatest > 1.5 * least && 2 * turns < weight.count;
    return (schedule){changes, changes && rises, greatest};
}

static void multiply(const trc_job *job, uint32_t tensor, trc_curve curve, uint32_t of_weight,
                     trc_curve weight, double greatest, double *weights) {
    const trc_pairing pairing = trc_pair_curves(job, tensor, curve, of_weight, weight);
    for (size_t at = 0, latest = 0; at < curve.count; at++) {
        const double place = trc_place_of(pairing, tensor, curve.parts[at]);
        /* By the clock, a weight that is logged just after each loss would come a point late. */
        const bool is_in_step = pairing.goes_by_time && weight.count == curve.count;
        latest = is_in_step ? at : latest;
        while (!is_in_step && latest + 1 < weight.count &&
               trc_place_of(pairing, of_weight, weight.parts[latest + 1]) <= place)
            latest++;
        weights[at] *= weight.values[latest] / greatest;
    }
}

/* Whether the curve, from its lowest stretch on, climbs in proportion to what the weights lose. */
static bool climbs_in_step(trc_job *job, trc_curve curve, trc_curve weights) {
    const size_t stretches = curve.count < MOST_STRETCHES ? curve.count : MOST_STRETCHES;
    double heights[MOST_STRETCHES] = {0};
    double shares[MOST_STRETCHES] = {0};
    size_t lowest = 0;
    for (size_t i = 0; i < stretches; i++) {
        const size_t first = curve.count * i / stretches;
        const size_t count = curve.count * (i + 1) / stretches - first;
        heights[i] = trc_median(job, trc_curve_slice(curve, first, count));
        shares[i] = trc_median(job, trc_curve_slice(weights, first, count));
        lowest = heights[i] < heights[lowest] ? i : lowest;
    }
    if (stretches - lowest < LEAST_STRETCHES)
        return false;
    const double rise = heights[stretches - 1] - heights[lowest];
    const double drop = shares[lowest] - shares[stretches - 1];
    bool is_in_step = rise > 0 && drop > 0.1;
    for (size_t i = lowest; is_in_step && i < stretches; i++)
        is_in_step = fabs((heights[i] - heights[lowest]) / rise - (shares[lowest] - shares[i]) / drop) < 0.25;
    return is_in_step;
}

static double *new_ones(trc_job *job, size_t count) {
    double *ones = trc_job_allocate(job, count, sizeof *ones);
    for (size_t at = 0; ones != NULL && at < count; at++)
        ones[at] = 1;
    return ones;
}

static trc_status keep_steady(trc_job *job, trc_curve curve, trc_annealing *annealing) {
    double greatest = 0;
    for (size_t at = 0; at < curve.count; at++)
        greatest = fmax(greatest, annealing->weights[at]);
    TRC_TRY(trc_curve_new(job, curve.count, &annealing->steady));
    for (size_t at = 0; at < curve.count; at++)
        if (annealing->weights[at] >= 0.98 * greatest)
            trc_curve_add(&annealing->steady, curve.parts[at], curve.values[at]);
    return TRC_OK;
}

trc_status trc_need_annealing(trc_job *job, uint32_t tensor, trc_curve curve, trc_annealing *annealing) {
    *annealing = (trc_annealing){.tensor = TRC_NO_ID, .steady = curve};
    for (uint32_t each = 0, count = 0; curve.count > 0 && each < trc_tensor_count(job); each++) {
        if (trc_meaning_of(job, each)->loss_kind != TRC_LOSS_WEIGHT || each == tensor ||
            ++count > TRC_MOST_LOSS_WEIGHTS)
            continue;
        trc_curve weight;
        TRC_TRY(trc_need_curve(job, trc_scope_of(job, each), trc_mean, &weight));
        const schedule found = schedule_of(weight);
        if (!found.changes || (!found.rises && (annealing->rises || annealing->lifts_as_it_falls)))
            continue;
        if (!annealing->rises) {
            annealing->tensor = each;
            annealing->weights = new_ones(job, curve.count);
            if (annealing->weights == NULL)
                return TRC_NO_MEMORY;
        }
        annealing->rises = found.rises;
        multiply(job, tensor, curve, each, weight, found.greatest, annealing->weights);
        annealing->lifts_as_it_falls =
            !found.rises &&
            climbs_in_step(job, curve, (trc_curve){curve.parts, annealing->weights, curve.count});
    }
    return annealing->rises ? keep_steady(job, curve, annealing) : TRC_OK;
}

bool trc_annealing_explains(const trc_annealing *annealing, trc_curve curve, const trc_spike *spike,
                            double factor) {
    if (!annealing->rises)
        return false;
    const size_t at = spike->first;
    const double now = annealing->weights[at];
    if (spike->recovery < curve.count && spike->recovery <= at + 2 &&
        annealing->weights[spike->recovery] >= now)
        return false; /* it was over at once, and the weight had stayed */
    for (size_t back = 1; back <= at && back <= RECENT_POINTS; back++) {
        const double before = annealing->weights[at - back];
        /* From zero it could be any factor, but a term that is a hundred times the rest is no plan. */
        if (now > 1.1 * before && factor <= fmin(1.5 * now / before, 100))
            return true;
    }
    return false;
}
