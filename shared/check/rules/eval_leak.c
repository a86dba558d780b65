#include "base/text.h"
#include "check/observed/observations.h"

enum { LEAST_KNOWN = 4, LEAST_DISTINCT = 48, LEAST_PASSES = 5, REAL_VARIETY = 32 };

typedef enum {
    UNTOLD,
    CLEAN,   /* a true validation */
    PARTIAL, /* some of it was trained on */
    LIKELY,  /* the same, unless it is a pass over the training set that came within the first epoch */
    WHOLE,   /* it lies within the training set, or holds that, which may be meant */
} overlap_kind;

typedef struct {
    overlap_kind kind;
    const trc_observation *part;
    double known, examples;
    bool is_by_index;
} overlap;

typedef struct {
    double examples, known, batches;
    bool has_mixed_batch, has_clean_batch;
} tally;

static tally tally_of(const trc_observation *part) {
    tally sum = {0};
    const cJSON *known = trc_json_first(part->facts, "known");
    for (const cJSON *each = trc_json_first(part->facts, "examples"); each != NULL && known != NULL;
         each = each->next, known = known->next) {
        sum.examples += each->valuedouble;
        sum.known += known->valuedouble;
        sum.batches++;
        sum.has_clean_batch |= known->valuedouble == 0 && each->valuedouble >= LEAST_KNOWN;
        sum.has_mixed_batch |= known->valuedouble > 0 && known->valuedouble < 0.8 * each->valuedouble;
    }
    return sum;
}

static double of_training(const trc_observation *part, const char *key) {
    return trc_json_member_number(trc_json_member(part->facts, "training"), key);
}

/* Where training's own examples often coincide, as in a small table or a task with few cases, so do any. Real
 * measurements coincide only if they were copied. */
static bool can_examples_tell(const trc_observation *part) {
    const bool is_measured = trc_json_member_is_true(trc_json_member(part->facts, "training"), "isReal") &&
                             of_training(part, "variety") >= REAL_VARIETY;
    const double distinct = of_training(part, "distinct");
    return distinct >= LEAST_DISTINCT &&
           of_training(part, "earlyRepeats") <= distinct * (is_measured ? 0.5 : 0.005) &&
           (is_measured || of_training(part, "familiar") < 0.05 || of_training(part, "familiar") > 0.95);
}

/* The share of the training set that had been read; NaN if that is not known. */
static double coverage_of(const trc_observation *part) {
    const double dataset = of_training(part, "dataset");
    if (dataset > 0)
        return fmin(of_training(part, "examples") / dataset, 1);
    if (trc_json_member_is_true(trc_json_member(part->facts, "training"), "isOneBatch"))
        return 1;
    return of_training(part, "familiar") > 0 ? of_training(part, "familiar") : TRC_UNSET;
}

static overlap by_index(const trc_observation *part) {
    overlap found = {UNTOLD, part, trc_fact(part, "shared"), trc_fact(part, "dataset"), true};
    const bool is_whole = found.known >= found.examples || found.known >= of_training(part, "dataset");
    if (found.known > 0 && found.examples > 0)
        found.kind = is_whole ? WHOLE : PARTIAL;
    return found;
}

static overlap by_fingerprint(const trc_job *job, const trc_observation *part) {
    const tally sum = tally_of(part);
    const double coverage = coverage_of(part);
    const double expected = sum.examples * (isnan(coverage) ? 1 : coverage); /* of a pass over training's */
    const bool has_loader = trc_fact(part, "dataset") > 0;
    overlap found = {UNTOLD, part, sum.known, sum.examples, false};
    if (sum.known < fmax(LEAST_KNOWN, expected * trc_number(job, "threshold"))) {
        found.kind = sum.examples > 0 ? CLEAN : UNTOLD;
        return found;
    }
    if (!can_examples_tell(part))
        return found;
    const double least_of_whole = coverage >= 0.99 ? 0.93 * expected : 0.7 * expected - 2 * sqrt(expected);
    const bool is_whole = sum.known >= least_of_whole || sum.known >= 0.9 * of_training(part, "distinct") ||
                          trc_fact(part, "dataset") == of_training(part, "dataset");
    if (has_loader && !isnan(coverage))
        found.kind = is_whole ? WHOLE : PARTIAL;
    /* With no loader, one loop may go through both splits, and then only a batch that mixes them tells. */
    else if (!is_whole && sum.has_mixed_batch && !(coverage < 0.99))
        found.kind = isnan(coverage) ? LIKELY : PARTIAL;
    else if (sum.has_clean_batch)
        found.kind = CLEAN;
    else if (sum.known >= 0.93 * sum.examples)
        found.kind = WHOLE;
    return found;
}

/* A rollout, a target or a pseudo-label is inferred between any two updates, and never twice alike. */
static bool is_evaluation(const trc_observation *part, const trc_observation *earlier) {
    const tally sum = tally_of(part);
    if (trc_fact(part, "dataset") > 0)
        return sum.batches > 1 || sum.examples >= 0.5 * trc_fact(part, "dataset");
    return (sum.batches > 0 && trc_share_fact(part, earlier, "fingerprint")) ||
           (!trc_fact_is_true(part, "isTraining") && trc_fact(part, "passes") >= LEAST_PASSES &&
            of_training(part, "examples") > 0 && trc_fact(part, "evaluation") == 0);
}

static overlap overlap_of(const trc_job *job, const trc_observation *part, const trc_observation *earlier) {
    const overlap indexed = by_index(part);
    overlap found = indexed.kind != UNTOLD ? indexed : by_fingerprint(job, part);
    if (found.kind != CLEAN && !is_evaluation(part, earlier))
        found.kind = UNTOLD;
    return found;
}

/* A number that the user logs as a validation's; or TRC_NO_ID. */
static uint32_t validation_metric(const trc_job *job) {
    for (uint32_t tensor = 0; tensor < trc_tensor_count(job); tensor++) {
        const trc_role role = trc_role_of(job, tensor);
        if ((role == TRC_ROLE_LOSS || role == TRC_ROLE_METRIC) &&
            trc_has_trait(job, tensor, TRC_OF_EVALUATION))
            return tensor;
    }
    return TRC_NO_ID;
}

static void report(trc_job *job, overlap found) {
    const trc_finding finding =
        TRC_FINDING(TRC_NO_ID, found.part->part, found.known / found.examples, trc_number(job, "threshold"));
    const trc_phrase when = trc_when(job, found.part->part);
    if (found.is_by_index)
        trc_fire(job, finding,
                 "%.0f of an evaluation's %.0f examples are in the training subset too, as of %s.",
                 found.known, found.examples, when.text);
    else
        trc_fire(job, finding, "%.0f of %.0f examples from an evaluation had been trained on, as of %s.",
                 found.known, found.examples, when.text);
    trc_blame_observed(job, found.part, found.part->facts);
    if (!found.is_by_index && coverage_of(found.part) < 0.9)
        trc_detail(job, "Only %s%% of the training set was compared, so the overlap is likely to be greater.",
                   trc_shown_to(100 * coverage_of(found.part), 2).text);
}

/* A bare "val" would also find "eval", and "loss_val" for a value. */
static bool names_validation(const trc_observation *observation, const char *key) {
    static const char *const marks[] = {" val_",     "(val_",    "x_val",      "_val)",
                                        "valid_",    "x_test",   "validation", "valloader",
                                        " in valid", " in val:", "test_loader"};
    const char *text = trc_observed_line(observation, observation->facts, key).text;
    for (size_t i = 0; text != NULL && i < TRC_COUNT_OF(marks); i++)
        if (trc_text_has(text, marks[i]))
            return true;
    return text != NULL && trc_text_after(text, "val_") != NULL;
}

static bool is_called_validation(trc_observations all, const trc_observation *part) {
    for (size_t at = 0; at < all.count; at++) {
        const trc_observation *each = &all.items[at];
        if (trc_is_kind(each, "loaded") && trc_share_fact(each, part, "loader") &&
            names_validation(each, "source"))
            return true;
    }
    return names_validation(part, "source") || names_validation(part, "caller");
}

/* A true validation may be yet to come, unless the user takes this one for it. */
static void report_whole(trc_job *job, trc_observations all, overlap found, size_t times) {
    const bool is_in_eval_mode = !trc_json_member_is_true(found.part->facts, "isTraining");
    const uint32_t metric = is_in_eval_mode ? validation_metric(job) : TRC_NO_ID;
    const bool is_meant = metric != TRC_NO_ID || is_called_validation(all, found.part);
    const bool is_plain = found.known >= 0.9 * of_training(found.part, "distinct") && !found.is_by_index &&
                          !(trc_fact(found.part, "dataset") > 0);
    const bool is_training_loader = trc_fact(found.part, "loader") == of_training(found.part, "loader");
    if (!is_meant && (trc_is_running(job) || times < 2 || is_plain || is_training_loader))
        return;
    report(job, found);
    job->outcome.is_uncertain = !is_meant;
    if (metric != TRC_NO_ID)
        trc_detail(job, "No other data was evaluated, yet %s is logged.", trc_name(job, metric));
    else
        trc_detail(job, "No other data was evaluated%s.",
                   is_meant ? ", and the code calls this a validation" : "");
    trc_advise(
        job, "Validate on examples that are held out: check which loader or tensor the evaluation is given.");
}

/* What the parts of one evaluation showed: the last of each kind, and how many there were. */
typedef struct {
    overlap of_kind[WHOLE + 1];
    size_t counts[WHOLE + 1];
    const trc_observation *next; /* the first part of the next evaluation; or NULL */
} evaluation;

static evaluation read_evaluation(const trc_job *job, trc_observations all, const trc_observation *first,
                                  const trc_observation *earlier) {
    evaluation self = {.next = first};
    do {
        const overlap found = overlap_of(job, self.next, earlier);
        self.of_kind[found.kind] = found;
        self.counts[found.kind]++;
        self.next = trc_next_of_kind(all, (size_t)(self.next - all.items) + 1, "evaluated");
    } while (self.next != NULL && trc_share_fact(self.next, first, "evaluation"));
    return self;
}

static trc_status examine(trc_job *job) {
    trc_observations all;
    TRC_TRY(trc_need_observations(job, job->scope, &all));
    const trc_observation *first = trc_next_of_kind(all, 0, "evaluated");
    if (first == NULL || job->check->meanings.is_nonstationary)
        return trc_skip(job);
    evaluation latest = {0};
    overlap whole = {0};
    size_t wholes = 0;
    bool has_clean = false;
    for (const trc_observation *earlier = NULL; first != NULL; earlier = first, first = latest.next) {
        latest = read_evaluation(job, all, first, earlier);
        const overlap partial = latest.of_kind[PARTIAL];
        const bool is_clean = latest.counts[CLEAN] > 0;
        /* Beside a clean part, it may be a pass over the training set without its augmentation. */
        if (partial.part != NULL && (partial.is_by_index || !is_clean)) {
            report(job, partial);
            return TRC_OK;
        }
        /* Later ones may be of other folds. */
        if (is_clean && coverage_of(first) >= 0.99)
            return TRC_OK;
        has_clean |= is_clean;
        whole = wholes == 0 ? latest.of_kind[WHOLE] : whole;
        wholes += latest.counts[WHOLE];
    }
    if (!has_clean && whole.part != NULL) {
        report_whole(job, all, whole, wholes);
    } else if (!has_clean && latest.of_kind[LIKELY].part != NULL && !trc_is_running(job)) {
        job->outcome.is_uncertain = true;
        report(job, latest.of_kind[LIKELY]);
    }
    return TRC_OK;
}

const trc_rule trc_rule_eval_leak = {
    .name = "EvalLeak",
    .trouble = "validated on training data",
    .summary = "the model is validated on examples that it was trained on",
    .why = "The validation score then overstates how well it does on new data.",
    .condition =
        "The first evaluations are compared with the first 40 training batches, up to 4,096 examples, by "
        "fingerprint. A model of a million parameters gets eight times that. Subsets of one dataset are "
        "compared by index. Data whose examples often coincide by nature passes. It fires in either case:\n"
        "- Part of an evaluation was trained on: any index, or more than `threshold` of the fingerprints.\n"
        "- All of it was, and no other data is evaluated. Unless the code or a logged number calls it a "
        "validation, this only warns, of a second loader or a subset that is evaluated twice, and only when "
        "the run has ended. Scoring the training loader itself passes.",
    .needs = "Record a PyTorch model with watch, leave trace on, and evaluate it.",
    .advice =
        "Split once, into parts that share nothing, and only then oversample or augment the training part.",
    .is_fact = true,
    .is_announced = true,
    .parameters = (const trc_parameter[]){{"threshold", TRC_NON_NEGATIVE_NUMBER, 0.04,
                                           "The greatest share of natural duplicates", NULL},
                                          {0}},
    .examine = examine,
};
