#include "checks/chance.h"

enum { MOST_CLASSES = 1 << 20 };

/* Over the last quarter, as a share; NaN if none is logged. */
static trc_status need_accuracy(trc_job *job, double *accuracy) {
    *accuracy = TRC_UNSET;
    for (uint32_t tensor = 0; tensor < trc_tensor_count(job) && isnan(*accuracy); tensor++) {
        const char *name = trc_name(job, tensor);
        if (trc_role_of(job, tensor) != TRC_ROLE_METRIC ||
            !trc_name_has_any(name, " acc accuracy acc1 top1 ") ||
            trc_name_has_any(name, " top k 5 top5 best grad "))
            continue;
        trc_curve curve;
        TRC_TRY(trc_need_curve(job, trc_scope_of(job, tensor), trc_mean, &curve));
        const double median = trc_median(job, trc_curve_slice(curve, curve.count * 3 / 4, curve.count));
        *accuracy = median > 1 ? median / 100 : median;
    }
    return TRC_OK;
}

/* Whether the last output before the loss has that many columns, or one column for two classes. */
static trc_status need_fitting_output(trc_job *job, uint32_t loss, double classes, bool *fits) {
    uint32_t output = job->trial->catalog.is_of_log ? 0 : loss;
    while (output > 0 && trc_role_of(job, output - 1) != TRC_ROLE_ACTIVATION)
        output--;
    if (output-- == 0)
        return TRC_OK;
    const trc_value *type = NULL;
    TRC_TRY(trc_need_type(job, trc_scope_of(job, output), &type));
    const size_t rank = type->shape.rank;
    const double columns = rank > 1 ? (double)type->shape.sizes[rank == 4 ? 1 : rank - 1] : 0;
    *fits = columns > 0 && fabs(log(fmax(columns, 2)) / log(classes) - 1) < 0.005;
    return TRC_OK;
}

static bool is_near(double value, double chance, double below, double above) {
    return value >= chance * (1 - below) && value <= chance * (1 + above);
}

static double usual_classes_near(double loss) {
    static const double usual[] = {2, 10, 100, 1000};
    for (size_t i = 0; i < TRC_COUNT_OF(usual); i++)
        if (is_near(loss, log(usual[i]), 0.01, 0.02))
            return usual[i];
    return 0;
}

trc_status trc_need_chance(trc_job *job, uint32_t loss, trc_course course, double *classes) {
    const double usual = usual_classes_near(course.end);
    const double guess = usual > 0 ? usual : floor(exp(course.end) + 0.25);
    const double chance = log(guess);
    *classes = 0;
    if (!(guess >= 2 && guess <= MOST_CLASSES) || !is_near(course.end, chance, 0.01, 0.02))
        return TRC_OK;
    double accuracy = TRC_UNSET;
    TRC_TRY(need_accuracy(job, &accuracy));
    if (accuracy > 1 / guess + 0.1)
        return TRC_OK;
    bool is_known = fabs(accuracy * guess - 1) < 0.5;
    if (!is_known)
        TRC_TRY(need_fitting_output(job, loss, guess, &is_known));
    const bool never_left = is_near(course.start, chance, 0.02, 0.05);
    const bool has_settled =
        is_near(course.late, chance, 0.005, 0.01) && is_near(course.end, chance, 0.005, 0.01);
    const bool is_likely = usual > 0 ? never_left || (has_settled && course.start < 1.5 * chance)
                                     : guess < 10 && never_left && is_near(course.end, chance, 0.003, 0.015);
    if (is_likely || (is_known && (never_left || has_settled)))
        *classes = guess;
    return TRC_OK;
}
