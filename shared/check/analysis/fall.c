#include "check/analysis/fall.h"

#include "check/analysis/losses.h"
#include "tensor/dtype.h"

enum { MANY_POINTS = 100, LEAST_NOISE_POINTS = 32 };

/* As shares of the loss's start: a fall that is slight, and one that noise must not be able to hide. */
static const double SLIGHT_FALL = 0.03, HIDDEN_FALL = 0.15;

static double error_of_median(double noise, size_t count) {
    return noise * (count > 2 ? 1.2533 : 1) / sqrt((double)count);
}

/* A quick fall shows in the first point alone, and a slow one only in the first quarter. */
static void compare_with_starts(trc_job *job, trc_fall *fall, size_t window, double noise) {
    const struct {
        size_t count;
        double errors;
    } starts[] = {{window, 2}, {fall->last.count, 2.5}, {1, 4}};
    const double share = trc_number(job, "diff_percent") / 100;
    const bool is_exact = trc_is_given(job, "num_steps");
    bool is_sure = is_exact || fall->curve.count >= MANY_POINTS;
    fall->kind = TRC_FALL_NONE;
    for (size_t i = 0; i < (is_exact ? 1 : TRC_COUNT_OF(starts)); i++) {
        const double start = trc_median(job, trc_curve_slice(fall->curve, 0, starts[i].count));
        const double error = trc_hypot(error_of_median(noise, starts[i].count), fall->error);
        const double goal = start - fmax(share * fabs(start), starts[i].errors * error);
        const bool has_fallen = fall->course.end < goal;
        if (i == 0 || (has_fallen && (fall->kind == TRC_FALL_NONE || start > fall->course.start))) {
            fall->course.start = start;
            fall->goal = goal;
        }
        fall->kind = has_fallen ? TRC_FALL_CLEAR : fall->kind;
        is_sure |= i == 0 && start - fall->course.end + 2.5 * error <= HIDDEN_FALL * fabs(start);
    }
    fall->kind = fall->kind == TRC_FALL_NONE && !is_sure ? TRC_FALL_UNKNOWN : fall->kind;
}

static bool is_slight_and_over(const trc_fall *fall) {
    const trc_course course = fall->course;
    const double drop = course.start - course.end;
    return drop < SLIGHT_FALL * fabs(course.start) && course.late - course.end + 2 * fall->error < drop / 8;
}

trc_status trc_need_fall(trc_job *job, uint32_t tensor, trc_curve loss, trc_fall *fall) {
    const size_t wanted = trc_whole_number(job, "num_steps");
    const bool is_exact = trc_is_given(job, "num_steps");
    const size_t window = is_exact || wanted <= loss.count / 5 ? wanted : (loss.count + 2) / 5;
    *fall = (trc_fall){.kind = TRC_FALL_UNKNOWN, .tensor = tensor, .curve = loss};
    if (loss.count < (is_exact ? 2 * window : TRC_LEAST_TREND_POINTS))
        return TRC_OK;
    const size_t quarter = loss.count / 4 > window ? loss.count / 4 : window;
    fall->last = trc_curve_slice(loss, loss.count - quarter, quarter);
    fall->course.end = trc_median(job, fall->last);
    fall->course.early = trc_median(job, trc_curve_slice(loss, 1, quarter));
    fall->course.late = trc_median(job, trc_curve_slice(loss, loss.count - 2 * quarter, quarter));
    const size_t skipped = loss.count >= LEAST_NOISE_POINTS ? loss.count / 2 : 0;
    const double noise = trc_noise(job, trc_curve_slice(loss, skipped, loss.count));
    fall->error = error_of_median(noise, quarter);
    compare_with_starts(job, fall, window, noise);
    if (trc_is_given(job, "diff_percent"))
        return TRC_OK; /* the user has said what a fall is */
    if (fall->error <= SLIGHT_FALL * fabs(fall->course.end))
        TRC_TRY(trc_need_chance(job, tensor, fall->course, &fall->classes));
    if (fall->classes > 0)
        fall->kind = TRC_FALL_TO_CHANCE;
    else if (fall->kind == TRC_FALL_CLEAR && is_slight_and_over(fall))
        fall->kind = TRC_FALL_SLIGHT;
    return TRC_OK;
}

double trc_best_quarter(trc_job *job, const trc_fall *fall) {
    const size_t quarter = fall->last.count;
    double best = fall->course.end;
    for (size_t at = 0; quarter > 0 && at + quarter <= fall->curve.count; at += quarter)
        best = fmin(best, trc_median(job, trc_curve_slice(fall->curve, at, quarter)));
    return best;
}

bool trc_has_dipped(trc_job *job, const trc_fall *fall) {
    if (fall->last.count == 0)
        return false;
    const trc_curve loss = fall->curve;
    const double margin =
        fmax(SLIGHT_FALL * fabs(fall->course.start), 4 * fall->error * sqrt((double)fall->last.count));
    return trc_least_median(job, loss) < loss.values[0] - margin ||
           trc_least_median(job, trc_curve_slice(loss, loss.count / 5, loss.count)) <
               fall->course.start - margin;
}
