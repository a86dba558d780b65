#include "check/observed/experiments.h"
#include "check/observed/streaks.h"

#include <stdio.h>
#include <string.h>

enum { LEAST_UPDATES = 2, LEAST_PLAIN_UPDATES = 3, LEAST_UNSCORED = 3, MOST_MODELS = 16 };

static const char *text_of(const trc_observation *observation, const char *key) {
    const char *text = trc_json_member_text(observation->facts, key);
    return text != NULL ? text : "?";
}

static trc_phrase layers_of(const trc_observation *observation) {
    const size_t dropouts = trc_observed_count(observation, "dropouts");
    const size_t norms = trc_observed_count(observation, "norms");
    trc_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.60s%s%.60s",
             dropouts > 0 ? trc_counted(dropouts, "dropout layer").text : "",
             dropouts > 0 && norms > 0 ? " and " : "",
             norms > 0 ? trc_counted(norms, "norm layer").text : "");
    return phrase;
}

typedef enum { NONE, TRAINS_IN_EVAL, EVALUATES_IN_TRAINING, IGNORES_MODE } fault_kind;

typedef struct {
    fault_kind kind;
    bool is_certain;
    const trc_observation *seen, *score;
} fault;

/* The first that is certain, or else the first. */
static void keep(fault *kept, fault found) {
    if (kept->kind == NONE || (found.is_certain && !kept->is_certain))
        *kept = found;
}

/* Training in eval mode */

typedef struct {
    const char *name;
    trc_streak in_eval;
    bool was_trained, was_evaluated; /* the former in training mode, and the latter since */
    bool has_eval_call;              /* with gradients, since its last update */
} model;

/* NULL if there is no room. */
static model *model_of(model *models, const trc_observation *observation) {
    const char *name = text_of(observation, "module");
    for (model *each = models; each < models + MOST_MODELS; each++)
        if (each->name == NULL || strcmp(each->name, name) == 0) {
            each->name = name;
            return each;
        }
    return NULL;
}

static void add_call(model *its, const trc_observation *call) {
    if (trc_fact_is_true(call, "isTraining"))
        return;
    /* An evaluation with gradients shows as more calls than a step takes. */
    its->was_evaluated |=
        !trc_fact_is_true(call, "tracksGradients") || its->has_eval_call || trc_times(call) > 1;
    its->has_eval_call = true;
}

static void add_training(model *its, const trc_observation *trained, fault *kept) {
    const bool has_dropouts = trc_observed_count(trained, "dropouts") > 0;
    const bool is_whole = !trc_fact_is_true(trained, "isTraining");
    const bool is_left = is_whole && its->was_trained && its->was_evaluated;
    /* Norm layers are often frozen on purpose, but hardly before they have any statistics. */
    const bool has_norms = trc_observed_count(trained, "norms") > 0 && is_whole &&
                           (is_left || !trc_fact_is_true(trained, "hasStatistics"));
    if (trc_streak_add(&its->in_eval, trained, has_dropouts || has_norms) >= LEAST_UPDATES)
        keep(kept, (fault){TRAINS_IN_EVAL, is_left, its->in_eval.first, NULL});
    if (!is_whole) {
        its->was_trained = true;
        its->was_evaluated = false;
    }
    its->has_eval_call = false;
}

static void report_training(trc_job *job, fault found) {
    const trc_observation *seen = found.seen;
    trc_fire(job, TRC_OBSERVED(seen), "%s%s was trained with %s in eval mode, at step %lld.",
             found.is_certain ? "After an evaluation, " : "", text_of(seen, "module"), layers_of(seen).text,
             (long long)trc_step_number(seen->part->step, seen->part->step.mode));
    trc_blame_observed(job, seen, seen->facts);
    if (trc_fact_is_true(seen, "isTraining"))
        trc_detail(job, "The model itself is in training mode, but not its part with %s.",
                   text_of(seen, "example"));
    trc_advise(job, found.is_certain
                        ? "Call model.train() after each evaluation."
                        : "Call model.train() before training: from_pretrained, for one, leaves a "
                          "model in eval mode. To train with no dropout, set its probability to 0.");
}

/* What happens between two updates */

typedef struct {
    const trc_observation *first, *score, *dropout;
    size_t calls, of_other_loader, dropouts;
    size_t plain_updates; /* since the last inference */
    fault lone;           /* that inference, if it was scored and the steps before it had none */
    bool is_read, is_intended, is_sampling;
} interval;

static void add_inference(interval *self, const trc_observation *inference) {
    self->first = self->first != NULL ? self->first : inference;
    self->calls += trc_times(inference);
    self->of_other_loader += trc_fact_is_true(inference, "isOfOtherLoader") ? trc_times(inference) : 0;
    self->is_intended |= trc_fact_is_true(inference, "isRepeat") ||
                         trc_fact_is_true(inference, "hasTrainedInput") ||
                         trc_fact_is_true(inference, "isAveraging");
}

static void add_use(interval *self, const trc_observation *use) {
    const char *how = text_of(use, "use");
    self->is_intended |= strcmp(how, "trained_on") == 0;
    self->is_read |= strcmp(how, "read") == 0;
    if (self->score == NULL && strcmp(how, "scored") == 0)
        self->score = use;
}

static void add_dropout(interval *self, const trc_observation *dropout) {
    self->dropout = self->dropout != NULL ? self->dropout : dropout;
    self->dropouts += trc_times(dropout);
    self->is_sampling |= self->dropouts <= 2 && trc_fact_is_true(dropout, "isRepeat");
}

static bool has_word(const trc_observation *dropout, const char *word) {
    const char *text = trc_observed_line(dropout, dropout->facts, "source").text;
    return text != NULL && strstr(text, word) != NULL;
}

static bool is_attention(const trc_observation *dropout) {
    return strstr(text_of(dropout, "op"), "attention") != NULL;
}

/* Only a line of the user's own that shows the call whole can show that it says nothing of the mode. */
static void judge_dropout(const trc_observation *dropout, fault *kept) {
    const bool is_stray = trc_fact_is_true(dropout, "isOfStrayLayer");
    const bool is_told_true = has_word(dropout, "True");
    const bool has_switch = !is_told_true && (has_word(dropout, "training") || has_word(dropout, " if "));
    const bool is_own = trc_json_member(dropout->facts, "library") == NULL && has_word(dropout, ")");
    if (is_stray || !has_switch)
        keep(kept, (fault){IGNORES_MODE, is_stray || (is_own && !is_told_true), dropout, NULL});
}

/* One that goes on needs a second call, which may yet repeat the first's input as Monte Carlo dropout does.
 */
static void judge_interval(interval *self, bool is_over, fault *kept) {
    const size_t least = is_over ? 1 : 2;
    const bool is_held_out = self->of_other_loader >= (self->score != NULL ? 2 : LEAST_UNSCORED);
    const bool is_scored = self->score != NULL;
    interval next = {0};
    if (self->first == NULL) {
        next.plain_updates = self->plain_updates;
        next.lone = self->lone;
    } else if (self->calls >= least && !self->is_intended && (is_scored || (is_held_out && self->is_read))) {
        keep(kept, (fault){EVALUATES_IN_TRAINING, is_held_out && is_scored, self->first, self->score});
        if (is_scored && self->plain_updates >= LEAST_PLAIN_UPDATES)
            next.lone = (fault){EVALUATES_IN_TRAINING, true, self->first, self->score};
    }
    if (self->dropout != NULL && self->dropouts >= least && !self->is_sampling)
        judge_dropout(self->dropout, kept);
    *self = next;
}

static void report_evaluation(trc_job *job, fault found) {
    const trc_observation *seen = found.seen;
    trc_fire(job, TRC_OBSERVED(seen), "%s was %s in training mode, with %s on, at %s.",
             text_of(seen, "module"), found.score != NULL ? "evaluated" : "run on another loader's batches",
             layers_of(seen).text, trc_when(job, seen->part).text);
    trc_blame_observed(job, seen, seen->facts);
    if (found.score != NULL)
        trc_detail_observed(job, "Its output was not trained on, and was scored at", found.score,
                            found.score->facts);
    if (trc_observed_count(seen, "norms") > 0)
        trc_detail(job, "Such a call also moves the running statistics, even under no_grad.");
    trc_advise(job, "Call model.eval() before the evaluation, and model.train() after it.");
}

static void report_dropout(trc_job *job, const trc_observation *seen) {
    trc_fire(job, TRC_OBSERVED(seen), "%s is in eval mode, but %s still drops values with probability %s.",
             text_of(seen, "module"), text_of(seen, "op"), trc_shown(trc_fact(seen, "probability")).text);
    trc_blame_observed(job, seen, seen->facts);
    trc_advise(job,
               trc_fact_is_true(seen, "isOfStrayLayer")
                   ? "eval() does not reach this layer. Make it an attribute of the model in __init__, or "
                     "keep it in an nn.ModuleList."
               : is_attention(seen) ? "Pass dropout_p=p if self.training else 0.0."
                                    : "Pass training=self.training, or use nn.Dropout.");
}

static fault find_fault(const trc_job *job, trc_observations all) {
    model models[MOST_MODELS] = {0};
    interval present = {0};
    fault kept = {0};
    for (size_t at = 0; at < all.count; at++) {
        const trc_observation *each = &all.items[at];
        model *its =
            trc_is_kind(each, "call") || trc_is_kind(each, "trained") ? model_of(models, each) : NULL;
        if (its != NULL && trc_is_kind(each, "call"))
            add_call(its, each);
        else if (its != NULL)
            add_training(its, each, &kept);
        if (trc_is_kind(each, "inference"))
            add_inference(&present, each);
        else if (trc_is_kind(each, "output_use"))
            add_use(&present, each);
        else if (trc_is_kind(each, "dropout"))
            add_dropout(&present, each);
        else if (trc_is_kind(each, "trained") || trc_is_kind(each, "look") ||
                 (trc_is_kind(each, "update") && present.dropouts > 0))
            judge_interval(&present, true, &kept);
        /* What a method of training scores, such as candidates for a batch, it scores at the next step too.
         */
        if (trc_is_kind(each, "trained") && ++present.plain_updates == LEAST_UPDATES)
            keep(&kept, present.lone);
    }
    judge_interval(&present, !trc_is_running(job), &kept);
    if (present.plain_updates == 0 && !trc_is_running(job))
        keep(&kept, present.lone);
    return kept;
}

static trc_status examine(trc_job *job) {
    trc_observations all;
    TRC_TRY(trc_need_observations(job, job->scope, &all));
    if (all.items == NULL ||
        (trc_next_of_kind(all, 0, "call") == NULL && trc_next_of_kind(all, 0, "trained") == NULL))
        return trc_skip(job);
    const fault found = find_fault(job, all);
    job->outcome.is_uncertain = found.kind != NONE && !found.is_certain;
    if (found.kind == TRAINS_IN_EVAL)
        report_training(job, found);
    else if (found.kind == EVALUATES_IN_TRAINING)
        report_evaluation(job, found);
    else if (found.kind == IGNORES_MODE)
        report_dropout(job, found.seen);
    else
        trc_judge_repeated_evaluation(job, all);
    return TRC_OK;
}

const trc_rule trc_rule_wrong_mode = {
    .name = "WrongMode",
    .trouble = "ran in the wrong mode",
    .summary = "a model is trained in eval mode, or evaluated in training mode",
    .why = "Dropout and norm layers then act otherwise than was meant, and the metrics mislead.",
    .condition =
        "One of these is seen of a model with such layers:\n"
        "Two updates in a row train it in eval mode. It is an error if an evaluation has left it so. "
        "Otherwise it only warns, and lets frozen parts and frozen norm layers pass.\n"
        "An output from training mode is scored against labels, and not trained on. It is an error if "
        "several batches came from another loader, or if the steps around it had no such call. Otherwise it "
        "only warns. Calls that repeat an input, as Monte Carlo dropout does, do not count.\n"
        "A function drops out while the model is in eval mode. It only warns if its line passes True.\n"
        "Under preflight, two calls in eval mode differ through dropout. If a buffer has changed, it warns.",
    .needs = TRC_NEEDS_OBSERVATIONS,
    .advice = "Call model.train() before training, and model.eval() before evaluating.",
    .is_fact = true,
    .is_announced = true,
    .symptoms = TRC_SYMPTOMS("Overfit", "Overtraining", "LossSpike", "GradNormSpike"),
    .examine = examine,
};
