#include "check/analysis/chance.h"

enum { MOST_CLASSES = 1 << 20 };

static bool is_chance_share(double accuracy, double classes) {
    return fabs(accuracy * classes - 1) < 0.5;
}

/* Over the last quarter, as a share; NaN if none is logged, or if it may be chance in percent. */
static trc_status need_accuracy(trc_job *job, double classes, double *accuracy) {
    *accuracy = TRC_UNSET;
    for (uint32_t tensor = 0; tensor < trc_tensor_count(job) && isnan(*accuracy); tensor++) {
        if (!trc_has_trait(job, tensor, TRC_ACCURACY))
            continue;
        trc_curve curve;
        TRC_TRY(trc_need_curve(job, trc_scope_of(job, tensor), trc_mean, &curve));
        const double median = trc_median(job, trc_curve_slice(curve, curve.count * 3 / 4, curve.count));
        bool is_percent = false;
        for (size_t at = 0; at < curve.count; at++)
            is_percent |= curve.values[at] > 1.001;
        if (is_percent || !is_chance_share(median / 100, classes))
            *accuracy = is_percent ? median / 100 : median;
    }
    return TRC_OK;
}

/* The columns of the last output before the loss, where one stands for two classes; or 0. */
static trc_status need_output_width(trc_job *job, uint32_t loss, double *width) {
    uint32_t output = job->trial->traits->observes_passes ? loss : 0;
    while (output > 0 && trc_role_of(job, output - 1) != TRC_ROLE_ACTIVATION)
        output--;
    if (output-- == 0)
        return TRC_OK;
    const trc_value *type = NULL;
    TRC_TRY(trc_need_type(job, trc_scope_of(job, output), &type));
    const size_t rank = type->shape.rank;
    const double columns = rank > 1 ? (double)type->shape.sizes[rank == 4 ? 1 : rank - 1] : 0;
    *width = columns == 1 ? 2 : columns;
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
    if (trc_has_trait(job, loss, TRC_NO_CROSS_ENTROPY))
        return TRC_OK;
    double accuracy = TRC_UNSET;
    double width = 0;
    TRC_TRY(need_accuracy(job, guess, &accuracy));
    TRC_TRY(need_output_width(job, loss, &width));
    const bool fits = width > 0 && fabs(log(width) / chance - 1) < 0.005;
    /* It began at another number's chance, and has left that. */
    const double other = width > 0 ? width : usual_classes_near(course.start);
    const bool has_left = other > guess && is_near(course.start, log(other), 0.02, 0.05);
    if (accuracy > 1 / guess + 0.1 || (has_left && !fits))
        return TRC_OK;
    const bool is_known = fits || is_chance_share(accuracy, guess);
    const bool never_left = is_near(course.start, chance, 0.02, 0.05);
    const bool has_settled =
        is_near(course.late, chance, 0.005, 0.01) && is_near(course.end, chance, 0.005, 0.01);
    /* One that glides down to ln K has learnt something; one that drops there at once has only lost its bias.
     */
    const bool learnt_little = course.start < 1.15 * chance || is_near(course.early, chance, 0.005, 0.01);
    const bool is_likely =
        usual > 0 ? never_left || (has_settled && learnt_little)
                  : width == 0 && guess < 10 && never_left && is_near(course.end, chance, 0.003, 0.015);
    if (is_likely || (is_known && (never_left || has_settled)))
        *classes = guess;
    return TRC_OK;
}
