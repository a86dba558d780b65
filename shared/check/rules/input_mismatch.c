#include "check/observed/observations.h"
#include "tensor/dtype.h"

enum { TRAINING_STEPS = 64, EVALUATION_STEPS = 16, LEAST_EXAMPLES = 16, LEAST_ELEMENTS = 96 };

/* Of some steps together, and how far single steps lie apart. */
typedef struct {
    double elements, mean, std, min, max;
    double least_std, most_std;
} pooled;

static bool suits(const trc_job *job, uint32_t tensor) {
    return !trc_has_trait(job, tensor, TRC_MASK) && !trc_has_trait(job, tensor, TRC_TOKEN_IDS) &&
           !trc_has_trait(job, tensor, TRC_LABELS) && tensor == trc_first_with_role(job, TRC_ROLE_INPUT);
}

static bool could_be_measurements(const trc_value *type) {
    const trc_dtype dtype = type->dtype;
    return type->has_dtype && type->shape.rank > 1 &&
           (dtype == TRC_FLOAT32 || dtype == TRC_FLOAT64 || trc_dtype_is_narrow_float(dtype));
}

static pooled pool(const trc_history *history) {
    pooled all = {.min = INFINITY, .max = -INFINITY, .least_std = INFINITY};
    double deviations = 0;
    for (size_t row = 0; row < history->series.row_count; row++) {
        const trc_figures figures = trc_figures_at(history, row);
        const double count = figures.of[TRC_STAT_COUNT];
        const double std = figures.of[TRC_STAT_STD];
        const double gap = figures.of[TRC_STAT_MEAN] - all.mean;
        if (!(count > 0) || !isfinite(std) || !isfinite(gap))
            continue;
        deviations += count * std * std + gap * gap * count * all.elements / (all.elements + count);
        all.elements += count;
        all.mean += gap * count / all.elements;
        all.min = fmin(all.min, figures.of[TRC_STAT_MIN]);
        all.max = fmax(all.max, figures.of[TRC_STAT_MAX]);
        all.least_std = fmin(all.least_std, std);
        all.most_std = fmax(all.most_std, std);
    }
    all.std = sqrt(deviations / all.elements);
    return all;
}

static bool is_centred(const pooled *inputs) {
    return inputs->min < 0 && fabs(inputs->mean) < 0.4 * inputs->std;
}

static bool is_standardised(const pooled *inputs) {
    return is_centred(inputs) && inputs->std > 0.7 && inputs->std < 1.5;
}

static bool is_from_zero_to(const pooled *inputs, double top) {
    return inputs->min >= 0 && inputs->max <= top * 1.001 && inputs->max > top / 2;
}

static bool is_scaled(const pooled *inputs) {
    return is_standardised(inputs) || (inputs->min >= -1.001 && inputs->max <= 1.001 && inputs->max > 0.5);
}

/* Pixels as they come, against what the usual transforms make of them. Noise that is added to pixels makes
 * some negative too, but leaves their mean. */
static bool is_raw_form_of(const pooled *raw, const pooled *other) {
    if (is_from_zero_to(raw, 255))
        return other->max < 8 && raw->std > 20 * other->std;
    return is_from_zero_to(raw, 1) && other->min < -0.2 && other->std > 1.7 * raw->std &&
           fabs(raw->mean - other->mean) > 0.25 * raw->std;
}

static bool differs_in_scale(const pooled *training, const pooled *evaluation, double least_ratio) {
    const bool is_wider = evaluation->std > training->std;
    const pooled *wide = is_wider ? evaluation : training;
    const pooled *narrow = is_wider ? training : evaluation;
    const bool has_shifted = fabs(training->mean - evaluation->mean) > narrow->std;
    /* Augmentation can only widen training's. */
    const double limit = is_wider || has_shifted ? least_ratio : 3 * least_ratio;
    return wide->std > limit * narrow->std && wide->least_std > narrow->most_std;
}

static bool differs_in_centre(const pooled *centred, const pooled *other) {
    return is_centred(centred) && fabs(other->mean) > 1.5 * centred->std && fabs(other->mean) > other->std;
}

static trc_status need_pooled(trc_job *job, trc_scope scope, trc_parts parts, size_t first, size_t end,
                              pooled *inputs) {
    const trc_history *history = NULL;
    scope.first_step = parts.items[first]->step.global;
    scope.last_step = parts.items[end - 1]->step.global;
    TRC_TRY(trc_need_history(job, scope, &history));
    *inputs = pool(history);
    return TRC_OK;
}

static void blame_evaluation(trc_job *job, trc_observations all) {
    for (size_t at = 0; at < all.count; at++) {
        const trc_observation *each = &all.items[at];
        if (trc_is_kind(each, "call") && cJSON_IsFalse(trc_json_member(each->facts, "isTraining"))) {
            trc_blame_observed(job, each, each->facts);
            return;
        }
    }
}

static trc_status judge(trc_job *job, const pooled *training, const pooled *evaluation,
                        const trc_step_part *part) {
    const bool is_raw = is_raw_form_of(training, evaluation) || is_raw_form_of(evaluation, training);
    const bool differs = differs_in_scale(training, evaluation, trc_number(job, "threshold")) ||
                         differs_in_centre(training, evaluation) || differs_in_centre(evaluation, training);
    if (!is_raw && !(differs && (is_scaled(training) || is_scaled(evaluation))))
        return TRC_OK;
    trc_observations all;
    TRC_TRY(trc_need_observations(job, job->scope, &all));
    /* A test of extrapolation differs too, but not so far. */
    const double reach =
        fmax(trc_hypot(training->mean, training->std), trc_hypot(evaluation->mean, evaluation->std));
    job->outcome.is_uncertain = !is_raw && reach < 10 * fmin(training->std, evaluation->std);
    trc_fire(
        job, TRC_FINDING(job->scope.tensor, part, evaluation->std, training->std),
        "%s has a mean of %s and a deviation of %s in training, but %s and %s in evaluation, from %s on.",
        trc_name(job, job->scope.tensor), trc_shown(training->mean).text, trc_shown(training->std).text,
        trc_shown(evaluation->mean).text, trc_shown(evaluation->std).text, trc_when(job, part).text);
    trc_detail(job, "It ranges from %s to %s in training, and from %s to %s in evaluation.",
               trc_shown(training->min).text, trc_shown(training->max).text, trc_shown(evaluation->min).text,
               trc_shown(evaluation->max).text);
    blame_evaluation(job, all);
    return TRC_OK;
}

static trc_status examine(trc_job *job) {
    trc_scope trained = job->scope;
    trc_scope evaluated = job->scope;
    trained.mode = TRC_TRAIN;
    evaluated.mode = TRC_EVAL;
    trc_parts training_steps;
    trc_parts evaluation_steps;
    TRC_TRY(trc_parts_in(job, trained, &training_steps));
    TRC_TRY(trc_parts_in(job, evaluated, &evaluation_steps));
    if (training_steps.count == 0 || evaluation_steps.count == 0 || job->check->meanings.is_nonstationary)
        return trc_skip(job);
    const trc_value *type = NULL;
    TRC_TRY(trc_need_type(job, trained, &type));
    if (!could_be_measurements(type) && !job->is_chosen)
        return trc_skip(job);
    /* The steps around the first evaluation, since inputs may drift. */
    const trc_step_part *part = evaluation_steps.items[0];
    size_t before = 0;
    TRC_SEEK(before, training_steps.count, training_steps.items[before]->step.global < part->step.global);
    const size_t first = before > TRAINING_STEPS ? before - TRAINING_STEPS : 0;
    const size_t end = (size_t)fmin((double)(first + TRAINING_STEPS), (double)training_steps.count);
    pooled training;
    pooled evaluation;
    TRC_TRY(need_pooled(job, trained, training_steps, first, end, &training));
    TRC_TRY(need_pooled(job, evaluated, evaluation_steps, 0,
                        (size_t)fmin(EVALUATION_STEPS, (double)evaluation_steps.count), &evaluation));
    double example = 1;
    for (size_t axis = 1; axis < type->shape.rank; axis++)
        example *= (double)type->shape.sizes[axis];
    /* A lone example may be a dummy, by which the model is summarised or exported. */
    const double least = fmax(LEAST_ELEMENTS, LEAST_EXAMPLES * example);
    if (!(training.elements >= least && evaluation.elements >= least && training.std > 0 &&
          evaluation.std > 0))
        return trc_skip(job);
    return judge(job, &training, &evaluation, part);
}

const trc_rule trc_rule_input_mismatch = {
    .name = "InputMismatch",
    .trouble = "scaled inputs differently in evaluation",
    .summary = "the model's inputs are scaled one way in training and another in evaluation",
    .why = "The model is judged on inputs unlike any that it has learnt from.",
    .condition = "The first input's statistics in the first 16 EVAL steps are compared with those of 64 "
                 "TRAIN steps around them. It fires in either case:\n"
                 "- One has raw pixels, from 0 to 1 or to 255, and the other has them rescaled.\n"
                 "- One is standardised or lies within 1 of zero, and their deviations differ by a factor of "
                 "`threshold`, or their means by 1.5 deviations. The factor is tripled where noise in "
                 "training would explain it. Under a factor of 10, it only warns.",
    .needs = "Record the model's floating-point inputs in TRAIN and EVAL steps, with 16 examples of each.",
    .advice =
        "Give validation the same scaling and normalisation as training, with the training set's statistics.",
    .is_fact = true,
    .is_announced = true,
    .symptoms = TRC_SYMPTOMS("Overfit", "Overtraining", "CheckInputImages", "Confusion"),
    .parameters =
        (const trc_parameter[]){
            {"threshold", TRC_NON_NEGATIVE_NUMBER, 2, "The greatest ratio of the two deviations", NULL}, {0}},
    .suits = suits,
    .is_by_tensor = true,
    .examine = examine,
};
