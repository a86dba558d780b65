#include "check/analysis/losses.h"

enum { LEAST_TRAINING_POINTS = 20 };

typedef struct {
    trc_pairing pairing;
    uint32_t training, validation;
    bool evaluates_by_batch;
} losses;

/* The mean of the training losses since the last evaluation, or of a few more if those are noisy. */
static double training_loss_before(const losses *both, trc_curve training, const trc_step_part *previous,
                                   const trc_step_part *evaluation) {
    size_t end = 0;
    const double since = trc_place_of(both->pairing, both->validation, previous);
    const double until = trc_place_of(both->pairing, both->validation, evaluation);
    TRC_SEEK(end, training.count, trc_place_of(both->pairing, both->training, training.parts[end]) <= until);
    const bool is_by_batch = evaluation->step.mode == TRC_EVAL && both->evaluates_by_batch;
    double sum = 0;
    size_t count = 0;
    while (count < end &&
           (trc_place_of(both->pairing, both->training, training.parts[end - 1 - count]) > since ||
            (is_by_batch && count < LEAST_TRAINING_POINTS)))
        sum += training.values[end - ++count];
    return sum / (double)count;
}

static trc_status examine(trc_job *job) {
    uint32_t validation = TRC_NO_ID;
    trc_curve training;
    trc_curve evaluations;
    TRC_TRY(trc_need_curve(job, job->scope, trc_mean, &training));
    TRC_TRY(trc_need_evaluations(job, job->scope.tensor, &validation, &evaluations));
    if (evaluations.count < 3)
        return trc_skip(job);
    const losses both = {trc_pair_curves(job, job->scope.tensor, training, validation, evaluations),
                         job->scope.tensor, validation, job->trial->traits->evaluates_by_batch};
    const double ratio = trc_number(job, "ratio_threshold");
    const size_t patience = trc_whole_number(job, "patience");
    size_t best = 0;
    for (size_t at = 0; at < evaluations.count; at++)
        best = evaluations.values[at] < evaluations.values[best] ? at : best;
    /* A gap alone is usual late in training. It must be that validation has got worse while training got
     * better, and by more than a tenth of the ground that it had gained. */
    const double least = evaluations.values[best];
    const double gained = fmax(evaluations.values[0], training.count > 0 ? training.values[0] : 0) - least;
    const double limit =
        least + fmax(ratio * fmax(fabs(least), gained),
                     3 * trc_median_error(job, evaluations) * sqrt((double)evaluations.count) / 1.2533);
    const double trained_then = training_loss_before(
        &both, training, evaluations.parts[best > 0 ? best - 1 : 0], evaluations.parts[best]);
    size_t worse = 0;
    double trained = 0;
    for (size_t at = best + 1; at < evaluations.count; at++) {
        trained = training_loss_before(&both, training, evaluations.parts[at - 1], evaluations.parts[at]);
        const bool has_gap = evaluations.values[at] - trained > ratio * fabs(trained);
        worse = has_gap && evaluations.values[at] > limit && !(trained >= trained_then) ? worse + 1 : 0;
    }
    const double latest = evaluations.values[evaluations.count - 1];
    if (worse > patience)
        trc_fire(job, TRC_FINDING(validation, evaluations.parts[evaluations.count - worse], latest, limit),
                 "The validation loss was lowest, at %s, at %s. It has since risen to %s, while the training "
                 "loss fell to %s.",
                 trc_shown(least).text, trc_when(job, evaluations.parts[best]).text, trc_shown(latest).text,
                 trc_shown(trained).text);
    return TRC_OK;
}

const trc_rule trc_rule_overfit = {
    .name = "Overfit",
    .trouble = "overfitted",
    .summary = "the validation loss rises while the training loss goes on falling",
    .why = "The model is memorising the training set.",
    .condition = "In more than `patience` evaluations in a row, up to the last one, the validation loss "
                 "exceeds the training loss by `ratio_threshold`. It also exceeds its own best value by that "
                 "share of the best value or of its fall, whichever is greater, and by more than its noise. "
                 "A validation loss that only levels off does not count.",
    .needs = "Record the loss in TRAIN and in EVAL mode, or a validation loss by name, over three "
             "evaluations or more.",
    .advice = "Keep the checkpoint with the lowest validation loss. To go lower, add data, augmentation, "
              "dropout or weight decay.",
    .parameters =
        (const trc_parameter[]){{"patience", TRC_WHOLE_NUMBER, 1, "How many such evaluations to allow", NULL},
                                {"ratio_threshold", TRC_NUMBER, 0.1, "The greatest excess, as a share", NULL},
                                {0}},
    .suits = trc_is_main_loss,
    .is_by_tensor = true,
    .examine = examine,
};
