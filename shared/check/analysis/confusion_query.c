#include "check/analysis/confusion_query.h"

#include "check/analysis/classes.h"
#include "check/engine/lone_job.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    trc_lone_job lone;
    trc_filter filter;
    const char *labels, *predictions;
    int64_t step;
    size_t classes;
    double *counts;
} confusion_query;

static trc_status find(confusion_query *self, const char **name,
                       bool (*by_default)(const trc_job *, uint32_t), uint32_t *tensor) {
    if (*name != NULL)
        return trc_lookup_tensor(self->lone.query.trial, *name, tensor, &self->lone.query.error);
    *tensor = trc_find_classes(&self->lone.job, (trc_class_source){.by_default = by_default});
    if (*tensor == TRC_NO_ID)
        return TRC_FAIL(&self->lone.query.error, TRC_NOT_FOUND,
                        "The trial has no labels and predictions. Save those two collections.");
    *name = trc_name(&self->lone.job, *tensor);
    return TRC_OK;
}

static trc_status count(trc_job *job) {
    confusion_query *self = (confusion_query *)job->check->query;
    trc_error *error = &self->lone.query.error;
    uint32_t labels = TRC_NO_ID;
    uint32_t predictions = TRC_NO_ID;
    TRC_TRY(find(self, &self->labels, trc_is_labels, &labels));
    const bool has_predictions =
        trc_find_classes(job, (trc_class_source){.by_default = trc_is_predictions}) != TRC_NO_ID;
    TRC_TRY(
        find(self, &self->predictions, has_predictions ? trc_is_predictions : trc_is_scores, &predictions));
    trc_sample sample;
    TRC_TRY(trc_lookup_sample(job->trial, labels, self->filter, &sample, error));
    const int64_t last = sample.part->step.global;
    const trc_scope scope = {.tensor = labels,
                             .worker = sample.part->worker,
                             .mode = self->filter.mode,
                             .first_step = self->filter.step == TRC_ANY_STEP ? 0 : last,
                             .last_step = last};
    trc_confusion found;
    TRC_TRY(trc_need_confusion(job, scope, predictions, 1, &found));
    /* Only between two classes is a fraction a probability. Otherwise it is a regression's. */
    if (found.classes < 2 || (found.is_rounded && found.classes > 2))
        return TRC_FAIL(
            error, TRC_NOT_FOUND,
            "\"%s\" and \"%s\" are not stored there as classes from 0 to %d, of which there are two or more.",
            self->labels, self->predictions, TRC_MOST_CLASSES - 1);
    const size_t size_bytes = found.classes * found.classes * sizeof(double);
    self->counts = malloc(size_bytes);
    if (self->counts == NULL)
        return TRC_NO_MEMORY;
    memcpy(self->counts, found.counts, size_bytes);
    self->classes = found.classes;
    self->step = trc_step_number(found.last->step, self->filter.mode);
    return TRC_OK;
}

static void release(trc_query *query) {
    trc_lone_job_release(query);
    free(((confusion_query *)query)->counts);
}

trc_query *trc_confusion_query_new(trc_trial *trial, trc_filter filter, const char *labels,
                                   const char *predictions) {
    static const trc_rule counting = {.examine = count};
    confusion_query *self = trc_lone_job_new(trial, sizeof *self, &counting);
    if (self == NULL)
        return NULL;
    self->lone.query.release = release;
    self->filter = filter;
    self->labels = labels;
    self->predictions = predictions;
    return &self->lone.query;
}

const double *trc_confusion_query_answer(const trc_query *query, trc_json *json, size_t *cell_count) {
    const confusion_query *self = (const confusion_query *)query;
    trc_json_add_text(json, json->root, "labels", self->labels);
    trc_json_add_text(json, json->root, "predictions", self->predictions);
    trc_json_add_integer(json, json->root, "step", self->step);
    trc_json_add_integer(json, json->root, "classes", (int64_t)self->classes);
    *cell_count = self->classes * self->classes;
    return self->counts;
}
