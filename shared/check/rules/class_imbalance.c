#include "check/analysis/classes.h"

#include <stdlib.h>

/* With fewer samples to a class than this, chance alone makes some look rare. */
enum { LEAST_SAMPLES_PER_CLASS = 30, MOST_STEPS = 256 };

typedef struct {
    double most, least, total; /* of a class's samples */
    double commonest, rarest, classes;
} census;

static void count_class(census *found, double label, double samples) {
    if (samples > found->most) {
        found->most = samples;
        found->commonest = label;
    }
    if (samples > 0 && (found->least == 0 || samples < found->least)) {
        found->least = samples;
        found->rarest = label;
    }
    found->classes += samples > 0;
    found->total += samples;
}

/* Labels up to 7 have a bin each. Later ones share theirs, and count as even within it, which can only hide
 * an imbalance. */
static trc_status count_bins(const trc_history *history, census *found) {
    trc_histogram merged = {0};
    trc_intervals bins = {0};
    trc_status status = TRC_OK;
    for (size_t row = 0; status == TRC_OK && row < history->series.histogram_count; row++)
        status = trc_histogram_merge(&merged, &history->series.histograms[row]);
    if (status == TRC_OK)
        status = trc_histogram_intervals(&merged, &bins);
    for (size_t i = 0; i < bins.count; i++) {
        const trc_interval bin = bins.items[i];
        const size_t first = (size_t)fmin(fmax(ceil(bin.lower), 0), TRC_MOST_CLASSES);
        const size_t end = (size_t)fmin(
            fmax(i + 1 == bins.count || bin.upper == 0 ? floor(bin.upper) + 1 : ceil(bin.upper), 0),
            TRC_MOST_CLASSES);
        for (size_t label = first; bin.lower >= 0 && label < end; label++)
            count_class(found, (double)label, (double)bin.count / (double)(end - first));
    }
    free(merged.bins.items);
    free(bins.items);
    return status;
}

static void examine_predictions(trc_job *job, uint32_t labels, const trc_confusion *confusion) {
    const double threshold = trc_number(job, "threshold_misprediction");
    for (size_t label = 0; label < confusion->classes; label++) {
        const double missed =
            1 - confusion->counts[label * confusion->classes + label] / confusion->totals[label];
        if (missed > threshold && confusion->totals[label] >= 5)
            trc_fire(job, TRC_FINDING(labels, confusion->last, missed, threshold),
                     "%s%% of the %s samples of class %zu are mispredicted, up to %s.",
                     trc_shown(100 * missed).text, trc_shown(confusion->totals[label]).text, label,
                     trc_when(job, confusion->last).text);
    }
}

static bool are_whole_numbers(const trc_value *type) {
    const trc_dtype dtype = type->dtype;
    return type->has_dtype && (dtype == TRC_INT64 || dtype == TRC_INT32 || dtype == TRC_INT16 ||
                               dtype == TRC_INT8 || dtype == TRC_UINT8 || dtype == TRC_BOOL);
}

static trc_status take_census(trc_job *job, trc_scope scope, const trc_value *type, size_t samples,
                              census *found) {
    trc_confusion confusion;
    TRC_TRY(trc_need_confusion(job, trc_scope_of(job, scope.tensor), TRC_NO_ID, samples, &confusion));
    for (size_t label = 0; label < confusion.classes; label++)
        count_class(found, (double)label, confusion.totals[label]);
    if (found->total >= (double)samples || !are_whole_numbers(type))
        return TRC_OK;
    *found = (census){0};
    scope.with_histograms = true;
    scope.most_steps = MOST_STEPS;
    const trc_history *history = NULL;
    TRC_TRY(trc_need_history(job, scope, &history));
    return count_bins(history, found);
}

static trc_status examine(trc_job *job) {
    const uint32_t labels =
        trc_find_classes(job, (trc_class_source){NULL, "labels_regex", NULL, trc_is_labels});
    if (labels == TRC_NO_ID)
        return trc_skip(job);
    const trc_scope scope = trc_scope_of(job, labels);
    const size_t samples = trc_whole_number(job, "samples");
    const trc_value *type = NULL;
    TRC_TRY(trc_need_type(job, scope, &type));
    if (type->shape.rank > 1 && type->shape.sizes[1] > 1 && !trc_is_given(job, "labels_regex"))
        return trc_abstain(job, "The labels are tokens or pixels, which are uneven by nature. To judge them, "
                                "name them in labels_regex.");
    census found = {0};
    trc_parts parts;
    TRC_TRY(take_census(job, scope, type, samples, &found));
    TRC_TRY(trc_parts_in(job, scope, &parts));
    if (found.classes == 0)
        return trc_skip(job);
    if (found.total < fmax((double)samples, found.classes * LEAST_SAMPLES_PER_CLASS))
        return trc_abstain(job,
                           "%s labels of %s classes were seen, which are too few. Record them more often, or "
                           "change samples.",
                           trc_shown(found.total).text, trc_shown(found.classes).text);
    const double threshold = trc_number(job, "threshold_imbalance");
    if (found.most / found.least > threshold)
        trc_fire(job, TRC_FINDING(labels, parts.items[parts.count - 1], found.most / found.least, threshold),
                 "Class %.0f is %s times as common as class %.0f, among %s labels in %s.", found.commonest,
                 trc_shown(found.most / found.least).text, found.rarest, trc_shown(found.total).text,
                 trc_name(job, labels));
    const uint32_t predictions =
        trc_find_classes(job, (trc_class_source){NULL, "predictions_regex", NULL, trc_is_predictions});
    trc_confusion confusion = {0};
    if (predictions != TRC_NO_ID)
        TRC_TRY(trc_need_confusion(job, trc_scope_of(job, labels), predictions, samples, &confusion));
    examine_predictions(job, labels, &confusion);
    return TRC_OK;
}

const trc_rule trc_rule_class_imbalance = {
    .name = "ClassImbalance",
    .trouble = "had unbalanced classes",
    .summary = "one class far outnumbers another, or most of one class's latest samples are mispredicted",
    .why = "A model can reach a low loss while it ignores a rare class.",
    .condition = "One class is more than `threshold_imbalance` times as common as another. Or, if "
                 "predictions are stored, more than `threshold_misprediction` of a class is mispredicted. "
                 "The rule needs `samples` labels, and 30 per class on average. Without stored labels, "
                 "classes above 7 are counted in groups, which can hide an imbalance.",
    .needs = "Record the class labels, as with run.log(labels=labels), run.set_batch, or a registered loss's "
             "inputs.",
    .advice = "Weight the loss or resample, and judge the model by a metric for each class.",
    .parameters =
        (const trc_parameter[]){
            {"threshold_imbalance", TRC_NUMBER, 10, "The greatest ratio of two classes' samples", NULL},
            {"threshold_misprediction", TRC_NUMBER, 0.7, "The greatest share of a class that is mispredicted",
             NULL},
            {"samples", TRC_POSITIVE_WHOLE_NUMBER, 500, "How many labels it needs", NULL},
            {"argmax", TRC_FLAG, 0, "SageMaker's, with no effect", NULL},
            {"labels_regex", TRC_PATTERNS, TRC_UNSET, "Finds the labels", NULL},
            {"predictions_regex", TRC_PATTERNS, TRC_UNSET,
             "Finds the predictions, whose values must be stored", NULL},
            {0}},
    .examine = examine,
};
