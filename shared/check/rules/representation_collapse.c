#include "check/analysis/losses.h"
#include "check/observed/samples.h"

enum {
    LEAST_SAMPLES = 3,
    LEAST_WIDTH = 8,
    FALL_FACTOR = 10,
    TURN_FACTOR = 5,
    STRICTNESS = 80,
    NEAR_LOSSES = 5
};

/* Rounding alone makes this much of a difference. */
static const double NO_SPREAD = 1e-6;

/* A loss that compares two views can be won by a constant. It then ends near zero, or below. */
static bool is_loss_won(trc_job *job, trc_curve loss, const trc_step_part *part) {
    size_t at = 0;
    TRC_SEEK(at, loss.count, loss.parts[at]->step.global <= part->step.global);
    const double level =
        trc_median(job, trc_curve_slice(loss, at > NEAR_LOSSES ? at - NEAR_LOSSES : 0, NEAR_LOSSES));
    return at > 0 && level < fmax(loss.values[0] / FALL_FACTOR, 0);
}

static bool is_embedding(const trc_observation *sample) {
    const cJSON *batch = trc_json_first(sample->facts, "shape");
    const cJSON *width = batch != NULL ? batch->next : NULL;
    return width != NULL && width->next == NULL && cJSON_GetNumberValue(width) >= LEAST_WIDTH;
}

static double share_of(const trc_observation *sample) {
    return trc_fact(sample, "spread") / trc_fact(sample, "size");
}

/* 1 where it has collapsed. A model's best guess at noise is nearly constant too, as are many models at
 * first. So the spread must have fallen, and be minute unless the loss rewards that. */
static trc_status mark_collapse(trc_job *job, trc_site_samples samples, trc_curve loss, trc_curve *marks) {
    TRC_TRY(trc_curve_new(job, samples.count, marks));
    const double threshold = trc_number(job, "threshold") / 100;
    double most_share = 0;
    double most_spread = 0;
    double most_turn = 0;
    for (size_t at = 0; at < samples.count; at++) {
        const trc_observation *sample = samples.items[at];
        const double share = share_of(sample);
        const double spread = trc_fact(sample, "spread");
        const double turn = trc_fact(sample, "turn");
        const bool is_won = is_embedding(sample) && is_loss_won(job, loss, sample->part);
        const bool is_level =
            share < NO_SPREAD || share < fmin(threshold / STRICTNESS, most_share / FALL_FACTOR);
        const bool is_aligned = is_won && turn < fmin(threshold, most_turn / TURN_FACTOR);
        const bool has_shrunk = is_won && spread < most_spread * threshold / FALL_FACTOR;
        trc_curve_add(marks, sample->part,
                      (is_level || is_aligned || has_shrunk) && trc_fact_is_true(sample, "inputsDiffer"));
        most_share = fmax(most_share, share);
        most_spread = fmax(most_spread, spread);
        most_turn = fmax(most_turn, turn);
    }
    return TRC_OK;
}

/* Whether nearly all of some layer's units were dead at that step. */
static trc_status need_dead_layer(trc_job *job, const trc_step_part *part, bool *is_dead) {
    trc_scope scope = job->scope;
    scope.first_step = scope.last_step = part->step.global;
    for (scope.tensor = 0; scope.tensor < trc_tensor_count(job); scope.tensor++) {
        trc_curve shares = {0};
        if (trc_role_of(job, scope.tensor) == TRC_ROLE_DEAD_UNITS)
            TRC_GATHER(trc_need_curve(job, scope, trc_mean, &shares));
        *is_dead |= shares.count > 0 && shares.values[0] > 0.9;
    }
    return trc_job_wait(job);
}

static trc_status examine_output(trc_job *job, trc_site_samples samples, trc_curve loss) {
    trc_curve marks;
    TRC_TRY(mark_collapse(job, samples, loss, &marks));
    const trc_curve streak = trc_find_streak(job, marks, -HUGE_VAL, 0);
    if (streak.count < LEAST_SAMPLES)
        return TRC_OK;
    const size_t first = (size_t)(streak.values - marks.values);
    const trc_observation *last = samples.items[first + streak.count - 1];
    const bool is_won = is_loss_won(job, loss, last->part);
    bool is_dead = false;
    if (!is_won)
        TRC_TRY(need_dead_layer(job, last->part, &is_dead));
    if (is_dead) /* which is DeadRelu's to tell */
        return TRC_OK;
    const trc_observation *widest = samples.items[0];
    for (size_t at = 1; at < first; at++)
        widest = share_of(samples.items[at]) > share_of(widest) ? samples.items[at] : widest;
    const char *name = trc_json_member_text(last->facts, "tensor");
    const uint32_t tensor =
        name != NULL ? trc_names_find(&job->trial->catalog.tensor_names, name) : TRC_NO_ID;
    trc_fire(job, TRC_FINDING(tensor, streak.parts[0], 100 * share_of(last), trc_number(job, "threshold")),
             "%s is nearly the same for every example, %s: it varies across the batch by %s at a size of %s, "
             "and its direction by %s%%.",
             name != NULL ? name : "The output", trc_during(job, streak).text,
             trc_shown(trc_fact(last, "spread")).text, trc_shown(trc_fact(last, "size")).text,
             trc_shown(100 * trc_fact(last, "turn")).text);
    trc_blame_observed(job, last, last->facts);
    if (first > 0)
        trc_detail(job, "At %s it varied by %s at a size of %s, and its direction by %s%%.",
                   trc_when(job, widest->part).text, trc_shown(trc_fact(widest, "spread")).text,
                   trc_shown(trc_fact(widest, "size")).text, trc_shown(100 * trc_fact(widest, "turn")).text);
    if (!is_won)
        trc_advise(job, "Find the first layer whose output no longer depends on the input. Saturated "
                        "units and too high a learning rate are common causes.");
    return TRC_OK;
}

static trc_status examine(trc_job *job) {
    trc_sites outputs;
    TRC_TRY(trc_need_samples(job, "spread", &outputs));
    if (outputs.count == 0)
        return trc_skip(job);
    trc_curve loss = {0};
    if (job->check->main_loss != TRC_NO_ID)
        TRC_TRY(trc_need_loss(job, job->check->main_loss, &loss));
    for (size_t site = 0; site < outputs.count; site++)
        TRC_TRY(examine_output(job, outputs.items[site], loss));
    return TRC_OK;
}

const trc_rule trc_rule_representation_collapse = {
    .name = "RepresentationCollapse",
    .trouble = "gave every example the same output",
    .summary = "the model gives every example nearly the same output",
    .why = "Such a model is useless, though a self-supervised loss may look perfect.",
    .condition =
        "The inputs differ, and the model's first output varies little across the batch. That holds in three "
        "samples or more, for `patience` steps or for most of a shorter run. Little is one of these:\n"
        "- Not at all, though the output is not zero.\n"
        "- Under an eightieth of `threshold` percent of the output's size, after ten times as much.\n"
        "- For a vector of 8 features or more, once the loss is negative or a tenth of its start: its "
        "direction varies by under `threshold` percent, after five times as much; or it varies by under a "
        "tenth of `threshold` percent of the most that it has.",
    .needs = TRC_NEEDS_OBSERVATIONS,
    .advice = "Keep a constant from minimising the loss: detach() the target branch and give the other a "
              "predictor, or add negatives or a variance term.",
    .is_announced = true,
    .symptoms = TRC_SYMPTOMS(TRC_POOR_LEARNING, "TensorVariance", "DeadRelu"),
    .parameters =
        (const trc_parameter[]){{"threshold", TRC_NON_NEGATIVE_NUMBER, 8,
                                 "The least spread across the batch, as a percentage of the output's size",
                                 NULL},
                                TRC_PATIENCE,
                                {0}},
    .examine = examine,
};
