#include "check/analysis/curve.h"
#include "check/analysis/formats.h"

#define LEAST_LARGEST 448.0

/* A scaler takes gradients to the brink on purpose. */
static bool suits(const trc_job *job, uint32_t tensor) {
    const trc_role role = trc_role_of(job, tensor);
    return role <= TRC_ROLE_LOSS ||
           (role == TRC_ROLE_GRADIENT && trc_first_with_role(job, TRC_ROLE_LOSS_SCALE) == TRC_NO_ID);
}

/* A mask is made of the format's lowest number, and a mask plus scores is near it. */
static double magnitude_beside_masks(const trc_figures *figures) {
    const double min = figures->of[TRC_STAT_MIN];
    return min <= -65000 && min >= -65504 ? fabs(figures->of[TRC_STAT_MAX]) : trc_magnitude(figures);
}

/* Its largest number has a bin to itself. */
static double percent_clipped(const trc_intervals *bins, const trc_step_part *part, const void *context) {
    (void)part;
    const double largest = *(const double *)context;
    double clipped = 0;
    for (size_t i = 0; i < bins->count; i++)
        clipped += bins->items[i].lower >= largest || bins->items[i].upper <= -largest
                       ? (double)bins->items[i].count
                       : 0;
    return 100 * clipped / trc_count_between(bins, -HUGE_VAL, HUGE_VAL);
}

static trc_status examine_limit(trc_job *job, const trc_narrow_format *format, bool is_clipped) {
    const double threshold =
        is_clipped ? trc_number(job, "clipped_percent") : trc_number(job, "ratio") * format->largest;
    trc_curve curve;
    TRC_TRY(is_clipped ? trc_need_histogram_curve(job, job->scope, percent_clipped, &format->largest, &curve)
                       : trc_need_curve(job, job->scope, magnitude_beside_masks, &curve));
    size_t at = 0;
    while (at < curve.count && curve.values[at] <= threshold)
        at++;
    if (at == curve.count)
        return TRC_OK;
    const trc_finding finding = TRC_FINDING(job->scope.tensor, curve.parts[at], curve.values[at], threshold);
    trc_fire(job, finding, "%s %s %s%s at %s, and %s ends at %s.", trc_name(job, job->scope.tensor),
             is_clipped ? "is clipped in" : "reaches", trc_shown(curve.values[at]).text,
             is_clipped ? "% of its elements" : "", trc_when(job, curve.parts[at]).text,
             trc_dtype_name(format->dtype), trc_shown(format->largest).text);
    return TRC_OK;
}

static trc_status examine(trc_job *job) {
    trc_bounds bounds;
    TRC_TRY(trc_need_bounds(job, job->scope, &bounds));
    const double most = fmax(trc_magnitude(&bounds.low), trc_magnitude(&bounds.high));
    if (isnan(most))
        return trc_skip(job);
    if (most <= trc_number(job, "ratio") * LEAST_LARGEST && most < LEAST_LARGEST)
        return TRC_OK;
    const trc_value *type = NULL;
    TRC_TRY(trc_need_type(job, job->scope, &type));
    const trc_narrow_format *format = trc_narrow_format_of(job, type);
    const bool is_float = type->dtype == TRC_FLOAT32 || type->dtype == TRC_FLOAT64 || !type->has_dtype ||
                          trc_dtype_is_narrow_float(type->dtype);
    if (format == NULL || !is_float || most <= fmin(trc_number(job, "ratio"), 0.99) * format->largest)
        return TRC_OK;
    /* A mask of bfloat16's or float32's lowest number */
    if (bounds.low.of[TRC_STAT_MIN] < -1e38 &&
        bounds.high.of[TRC_STAT_MAX] <= trc_number(job, "ratio") * format->largest)
        return TRC_OK;
    return examine_limit(job, format,
                         type->has_dtype && type->dtype == format->dtype && trc_dtype_size(type->dtype) == 1);
}

const trc_rule trc_rule_overflow_risk = {
    .name = "OverflowRisk",
    .trouble = "came near overflow",
    .summary = "a float16 or bfloat16 tensor comes near its format's largest number, or an fp8 tensor is "
               "clipped at it",
    .why = "A little more growth turns the values into infinities.",
    .condition =
        "A magnitude exceeds `ratio` times the format's largest number. In fp8, more than `clipped_percent` "
        "of the elements are at that number. Masks are ignored, and so are gradients under a loss scaler.",
    .needs = "Record the tensors' values or statistics, or their extremes.",
    .advice = "Run that layer in float32 or bfloat16, or scale or normalise what goes into it.",
    .parameters =
        (const trc_parameter[]){
            {"format", TRC_WORD, TRC_UNSET, "A format to judge all tensors by, in place of their own",
             trc_narrow_format_names},
            {"ratio", TRC_NUMBER, 0.5, "The greatest share of the format's largest number", NULL},
            {"clipped_percent", TRC_NUMBER, 0.1, "The greatest percentage of an fp8 tensor that is clipped",
             NULL},
            {0}},
    .suits = suits,
    .is_by_tensor = true,
    .examine = examine,
};
