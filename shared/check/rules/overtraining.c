#include "check/analysis/losses.h"

enum { MOST_STRETCHES = 20, LEAST_POINTS = 5 };

static void examine_curve(trc_job *job, uint32_t tensor, trc_curve curve, size_t patience, const char *kind,
                          const char *unit) {
    const double delta = trc_number(job, "delta");
    size_t best = 0;
    for (size_t at = 0; at < curve.count; at++)
        best = curve.values[at] < curve.values[best] - delta ? at : best;
    if (curve.count > best + 1 + patience)
        trc_fire(job, TRC_FINDING(tensor, curve.parts[best], curve.values[best], delta),
                 "The %s loss reached %s at %s, and has not beaten that by %s in the %s since.", kind,
                 trc_shown(curve.values[best]).text, trc_when(job, curve.parts[best]).text,
                 trc_shown(delta).text, trc_counted(curve.count - 1 - best, unit).text);
}

static size_t fitted_patience(const trc_job *job, const char *parameter, trc_curve curve) {
    const size_t wanted = trc_whole_number(job, parameter);
    const bool is_short = !trc_is_running(job) && !trc_is_given(job, parameter) &&
                          curve.count >= LEAST_POINTS && curve.count <= wanted + 1;
    return is_short ? curve.count / 2 : wanted;
}

static trc_status examine(trc_job *job) {
    uint32_t validation = TRC_NO_ID;
    trc_curve batches;
    trc_curve training;
    trc_curve evaluations;
    TRC_TRY(trc_need_curve(job, job->scope, trc_mean, &batches));
    TRC_TRY(trc_need_evaluations(job, job->scope.tensor, &validation, &evaluations));
    /* Single batches are too noisy to have a best. */
    const size_t stretch = batches.count / MOST_STRETCHES + 1;
    TRC_TRY(trc_curve_new(job, MOST_STRETCHES, &training));
    for (size_t at = 0; at + stretch <= batches.count; at += stretch)
        trc_curve_add(&training, batches.parts[at + stretch - 1],
                      trc_median(job, trc_curve_slice(batches, at, stretch)));
    const size_t patience[] = {fitted_patience(job, "patience_train", training),
                               fitted_patience(job, "patience_validation", evaluations)};
    if (training.count <= patience[0] + 1 && evaluations.count <= patience[1] + 1)
        return trc_abstain(job,
                           "The loss has fewer points than the rule has patience. Record it more often.");
    examine_curve(job, job->scope.tensor, training, patience[0], "training", "point");
    examine_curve(job, validation, evaluations, patience[1], "validation", "evaluation");
    return TRC_OK;
}

const trc_rule trc_rule_overtraining = {
    .name = "Overtraining",
    .trouble = "stopped improving",
    .summary = "the loss has gone too long without beating its best",
    .why = "Further training costs time and gains nothing.",
    .condition = "The loss has not improved on its best value by `delta` for more than `patience_validation` "
                 "evaluations, or for more than `patience_train` twentieths of the run.",
    .needs = TRC_NEEDS_MAIN_LOSS,
    .advice = "Stop earlier, or lower the learning rate when the loss levels off.",
    .occasion = TRC_ON_REQUEST,
    .parameters =
        (const trc_parameter[]){
            {"patience_train", TRC_WHOLE_NUMBER, 5, "How many twentieths of the run to wait", NULL},
            {"patience_validation", TRC_WHOLE_NUMBER, 10, "How many evaluations to wait", NULL},
            {"delta", TRC_NUMBER, 0.01, "The least gain that counts", NULL},
            {0}},
    .suits = trc_is_main_loss,
    .is_by_tensor = true,
    .examine = examine,
};
