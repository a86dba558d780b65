#include "check/analysis/classes.h"

static void examine_row(trc_job *job, uint32_t tensor, const trc_confusion *confusion, size_t label) {
    const double *row = &confusion->counts[label * confusion->classes];
    size_t worst = label == 0 ? 1 : 0;
    for (size_t other = 0; other < confusion->classes; other++)
        worst = other != label && row[other] > row[worst] ? other : worst;
    const double right = row[label] / confusion->totals[label];
    const double wrong = row[worst] / confusion->totals[label];
    const bool is_weak = right < trc_number(job, "min_diag");
    if (is_weak || wrong > trc_number(job, "max_off_diag"))
        trc_fire(job,
                 TRC_FINDING(tensor, confusion->last, is_weak ? right : wrong,
                             trc_number(job, is_weak ? "min_diag" : "max_off_diag")),
                 "Of class %zu, %s%% is predicted rightly and %s%% as class %zu, at %s.", label,
                 trc_shown(100 * right).text, trc_shown(100 * wrong).text, worst,
                 trc_when(job, confusion->last).text);
}

static trc_status examine(trc_job *job) {
    const uint32_t labels =
        trc_find_classes(job, (trc_class_source){"labels", NULL, "labels_collection", trc_is_labels});
    const uint32_t predictions = trc_find_classes(
        job, (trc_class_source){"predictions", NULL, "predictions_collection", trc_is_predictions});
    if (labels == TRC_NO_ID || predictions == TRC_NO_ID)
        return trc_skip(job);
    trc_confusion confusion;
    TRC_TRY(trc_need_confusion(job, trc_scope_of(job, labels), predictions, 1, &confusion));
    if (confusion.classes < 2)
        return trc_abstain(
            job, "%s and %s are not stored as classes from 0 to %d, of which there are two or more.",
            trc_name(job, labels), trc_name(job, predictions), TRC_MOST_CLASSES - 1);
    if ((double)confusion.classes > trc_number(job, "category_no"))
        return trc_abstain(job, "There are %zu classes, which is more than category_no.", confusion.classes);
    for (size_t label = 0; label < confusion.classes; label++)
        examine_row(job, predictions, &confusion, label);
    return TRC_OK;
}

const trc_rule trc_rule_confusion = {
    .name = "Confusion",
    .trouble = "confused classes",
    .summary = "a class is often predicted wrongly at the last step",
    .why = "Good overall accuracy can hide one class that fails.",
    .condition = "Less than `min_diag` of a class's samples are predicted correctly, or more than "
                 "`max_off_diag` of them are taken for one other class.",
    .needs = "Store the labels and the predictions.",
    .advice = "Look at the samples of those two classes, for wrong labels or for a feature that would tell "
              "them apart.",
    .occasion = TRC_ON_REQUEST,
    .parameters =
        (const trc_parameter[]){
            {"category_no", TRC_POSITIVE_WHOLE_NUMBER, TRC_UNSET, "How many classes there are", NULL},
            {"labels", TRC_WORD, TRC_UNSET, "The labels' name", NULL},
            {"predictions", TRC_WORD, TRC_UNSET, "The predictions' name", NULL},
            {"labels_collection", TRC_WORD, TRC_UNSET, "Or else the labels' collection", NULL},
            {"predictions_collection", TRC_WORD, TRC_UNSET, "Or else the predictions' collection", NULL},
            {"min_diag", TRC_NUMBER, 0.9, "The least share of correct predictions", NULL},
            {"max_off_diag", TRC_NUMBER, 0.1, "The greatest share of one wrong prediction", NULL},
            {0}},
    .examine = examine,
};
