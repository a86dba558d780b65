#include "check/analysis/curve.h"
#include "check/analysis/formats.h"

enum { SAMPLED_STEPS = 8 };

static bool suits(const trc_job *job, uint32_t tensor) {
    return trc_role_of(job, tensor) == TRC_ROLE_GRADIENT && !trc_has_trait(job, tensor, TRC_OF_BIAS);
}

typedef struct {
    double least;
    const trc_history *scales; /* or NULL */
} target;

static double percent_lost(const trc_intervals *bins, const trc_step_part *part, const void *context) {
    const target *to = context;
    const size_t row = to->scales != NULL ? trc_history_row(to->scales, part->step.global) : SIZE_MAX;
    const double limit =
        to->least / 2 / (row != SIZE_MAX ? trc_figure_at(to->scales, TRC_STAT_MEAN, row) : 1);
    const double zeros = trc_count_between(bins, 0, 0);
    return 100 * (trc_count_between(bins, -limit, limit) - zeros) /
           (trc_count_between(bins, -HUGE_VAL, HUGE_VAL) - zeros);
}

static trc_status examine(trc_job *job) {
    trc_scope scope = job->scope;
    const trc_narrow_format *format =
        trc_narrow_format_of(job, &(trc_value){.has_dtype = true, .dtype = TRC_FLOAT16});
    target to = {format->least, NULL};
    trc_scope of_scale = scope;
    of_scale.tensor = trc_first_with_role(job, TRC_ROLE_LOSS_SCALE);
    if (of_scale.tensor != TRC_NO_ID && trc_role_of(job, scope.tensor) == TRC_ROLE_GRADIENT)
        TRC_TRY(trc_need_history(job, of_scale, &to.scales));
    scope.most_steps = SAMPLED_STEPS;
    trc_curve curve;
    TRC_TRY(trc_need_histogram_curve(job, scope, percent_lost, &to, &curve));
    const double threshold = trc_number(job, "threshold");
    const trc_curve streak = trc_find_streak(job, curve, -HUGE_VAL, threshold);
    const double typical = trc_median(job, streak);
    if (streak.count > 0)
        trc_fire(job, TRC_FINDING(scope.tensor, streak.parts[0], typical, threshold),
                 "%s%% of the non-zero elements of %s would round to zero in %s, %s.",
                 trc_shown(typical).text, trc_name(job, scope.tensor), trc_dtype_name(format->dtype),
                 trc_during(job, streak).text);
    return curve.count > 0 ? TRC_OK : trc_skip(job);
}

const trc_rule trc_rule_underflow = {
    .name = "Underflow",
    .trouble = "had gradients that would underflow",
    .summary = "many elements of a gradient would round to zero in float16, or in another narrow format",
    .why = "It tells you, from a float32 run, whether lower precision would lose gradients.",
    .condition = "More than `threshold` percent of the non-zero elements, after any loss scale, would be "
                 "zero in `format` for `patience` steps.",
    .needs = "Record the gradients' values or statistics, in a run that is wider than that format.",
    .advice = "In that format, scale the loss; or use bfloat16.",
    .occasion = TRC_ON_REQUEST,
    .parameters = (const trc_parameter[]){{"format", TRC_WORD, TRC_UNSET, "The format, if not float16",
                                           trc_narrow_format_names},
                                          {"threshold", TRC_NUMBER, 5, "The greatest percentage", NULL},
                                          TRC_PATIENCE,
                                          {0}},
    .suits = suits,
    .is_by_tensor = true,
    .examine = examine,
};
