#include "check/analysis/curve.h"

/* Within this root mean square, as from 0 to 1, inputs are taken to be scaled by design. */
#define MOST_SCALED 3.0
/* Times, angles and a table's columns are often left in their own units, which does no harm up to this. */
#define MOST_FEATURE 30.0

enum { MOST_STEPS = 256, LEAST_PIXELS = 64, LEAST_SHRINKING = 4 };

/* Only what comes before any activation is the model's own input. */
static bool suits(const trc_job *job, uint32_t tensor) {
    return tensor == trc_first_with_role(job, TRC_ROLE_INPUT) &&
           tensor < trc_first_with_role(job, TRC_ROLE_ACTIVATION) && !trc_has_trait(job, tensor, TRC_MASK);
}

static bool could_be_measurements(const trc_value *type) {
    const trc_dtype dtype = type->dtype;
    return type->has_dtype && type->shape.rank > 1 &&
           (dtype == TRC_FLOAT32 || dtype == TRC_FLOAT64 || dtype == TRC_UINT8 ||
            trc_dtype_is_narrow_float(dtype));
}

static bool could_be_images(const trc_value *type) {
    return type->shape.rank > 3 ||
           (type->shape.rank > 1 && type->shape.sizes[type->shape.rank - 1] >= LEAST_PIXELS);
}

/* Of the channel whose mean is furthest from zero, in the last step's stored value. NaN if there is none. */
static trc_status furthest_channel_mean(trc_job *job, const trc_step_part *part, double *mean) {
    const trc_value *value = NULL;
    TRC_TRY(trc_need_value(job, job->scope.tensor, part, &value));
    const size_t axis = trc_whole_number(job, "channel");
    const size_t count =
        value != NULL && value->shape.rank > 2 && axis < value->shape.rank ? trc_value_count(value) : 0;
    const size_t channels = count > 0 ? (size_t)value->shape.sizes[axis] : 0;
    double *sums = trc_job_allocate(job, channels, sizeof *sums);
    if (sums == NULL)
        return TRC_NO_MEMORY;
    size_t run = 1;
    for (size_t later = axis + 1; count > 0 && later < value->shape.rank; later++)
        run *= (size_t)value->shape.sizes[later];
    for (size_t at = 0; channels > 0 && at < count; at++)
        sums[at / run % channels] += trc_value_at(value, at) * (double)channels / (double)count;
    for (size_t channel = 0; channel < channels; channel++)
        *mean = fabs(sums[channel]) > fabs(*mean) ? sums[channel] : *mean;
    return TRC_OK;
}

/* Of the first layer's output. NaN if that is not known. */
static trc_status need_first_output(trc_job *job, trc_scope scope, double *root_mean_square) {
    scope.tensor = trc_first_with_role(job, TRC_ROLE_ACTIVATION);
    trc_curve sizes = {0};
    if (scope.tensor != TRC_NO_ID)
        TRC_TRY(trc_need_curve(job, scope, trc_root_mean_square, &sizes));
    *root_mean_square = sizes.count > 0 ? sizes.values[0] : TRC_UNSET;
    return TRC_OK;
}

static trc_status examine(trc_job *job) {
    trc_scope scope = job->scope;
    const trc_value *type = NULL;
    trc_parts parts;
    TRC_TRY(trc_need_type(job, scope, &type));
    TRC_TRY(trc_parts_in(job, scope, &parts));
    if (parts.count == 0 || (!job->is_chosen && !could_be_measurements(type)))
        return trc_skip(job);
    const double batch = type->shape.rank > 0 ? fmax((double)type->shape.sizes[0], 1) : 1;
    const size_t steps = (size_t)fmin(ceil(trc_number(job, "threshold_samples") / batch),
                                      fmin((double)parts.count, MOST_STEPS));
    scope.last_step = parts.items[steps - 1]->step.global;
    const trc_history *history = NULL;
    TRC_TRY(trc_need_history(job, scope, &history));
    double mean = 0;
    double square = 0;
    for (size_t row = 0; row < steps; row++) {
        const double own = trc_figure_at(history, TRC_STAT_MEAN, row);
        const double std = fmax(trc_figure_at(history, TRC_STAT_STD, row), 0);
        mean += own / (double)steps;
        square += (own * own + std * std) / (double)steps;
    }
    if (isnan(mean))
        return trc_skip(job);
    if (!job->is_chosen && !trc_is_given(job, "threshold_mean")) {
        if (sqrt(square) <= (could_be_images(type) ? MOST_SCALED : MOST_FEATURE))
            return TRC_OK;
        double output = 0;
        TRC_TRY(need_first_output(job, scope, &output));
        if (output > 0 && output <= fmin(MOST_SCALED, sqrt(square) / LEAST_SHRINKING))
            return TRC_OK; /* the model scales them itself */
    }
    const double threshold = trc_number(job, "threshold_mean");
    const bool is_overall = fabs(mean) > threshold;
    if (!is_overall)
        TRC_TRY(furthest_channel_mean(job, parts.items[steps - 1], &mean));
    if (fabs(mean) > threshold)
        trc_fire(job, TRC_FINDING(scope.tensor, parts.items[0], mean, threshold),
                 "%s is not normalised: %s mean is %s, and its root mean square %s, from %s on.",
                 trc_name(job, scope.tensor), is_overall ? "its" : "one channel's", trc_shown(mean).text,
                 trc_shown(sqrt(square)).text, trc_when(job, parts.items[0]).text);
    return TRC_OK;
}

const trc_rule trc_rule_check_input_images = {
    .name = "CheckInputImages",
    .trouble = "had inputs that were not normalised",
    .summary = "the model's inputs are large, and their mean is far from zero",
    .why = "Inputs that are not normalised make training slow and unstable.",
    .condition = "The mean of the first `threshold_samples` inputs, or of one channel, is more than "
                 "`threshold_mean` from zero. Unless you set `threshold_mean`, inputs pass with a root mean "
                 "square of 3 or less; or of 30, if they have under four axes and the last is shorter than "
                 "64, and so are no images. They also pass if the model scales them itself, so that its "
                 "first layer's output is within 3 and under a quarter of their size.",
    .needs = "Record the model's inputs.",
    .advice = "Subtract the training set's mean from the inputs, and divide by its deviation.",
    .parameters =
        (const trc_parameter[]){
            {"threshold_mean", TRC_NUMBER, 0.2, "How far from zero the mean may be", NULL},
            {"threshold_samples", TRC_POSITIVE_WHOLE_NUMBER, 500, "How many of the first samples to average",
             NULL},
            {"regex", TRC_PATTERNS, TRC_UNSET, "The same as tensor_regex", NULL},
            {"channel", TRC_WHOLE_NUMBER, 1, "The channels' axis, in a stored value", NULL},
            {0}},
    .suits = suits,
    .pattern_parameter = "regex",
    .is_by_tensor = true,
    .examine = examine,
};
