#include "check/analysis/classes.h"

enum { MOST_STEPS = 256 };

bool trc_is_labels(const trc_job *job, uint32_t tensor) {
    const trc_role role = trc_role_of(job, tensor);
    return trc_has_trait(job, tensor, TRC_LABELS) ||
           ((role == TRC_ROLE_INPUT || role == TRC_ROLE_OTHER || role == TRC_ROLE_METRIC) &&
            trc_is_in_collection(job, "labels", tensor));
}

bool trc_is_predictions(const trc_job *job, uint32_t tensor) {
    return trc_has_trait(job, tensor, TRC_PREDICTIONS) || trc_is_in_collection(job, "predictions", tensor);
}

bool trc_is_scores(const trc_job *job, uint32_t tensor) {
    return trc_has_trait(job, tensor, TRC_ENTERS_LOSS);
}

uint32_t trc_find_classes(const trc_job *job, trc_class_source source) {
    if (source.name != NULL && trc_is_given(job, source.name))
        return trc_names_find(&job->trial->catalog.tensor_names, trc_word(job, source.name));
    const char *collection = source.collection != NULL ? trc_word(job, source.collection) : NULL;
    const bool has_patterns = source.patterns != NULL && trc_is_given(job, source.patterns);
    for (uint32_t tensor = 0; tensor < trc_tensor_count(job); tensor++)
        if (has_patterns         ? trc_is_found_by(job, source.patterns, tensor)
            : collection != NULL ? trc_is_in_collection(job, collection, tensor)
                                 : source.by_default(job, tensor) && trc_is_selected(job, tensor))
            return tensor;
    return TRC_NO_ID;
}

/* Each sample has `width` scores, which lie `stride` elements apart. */
typedef struct {
    size_t width, stride;
} layout;

/* The place of the sample's highest score; or its one number. */
static double class_of(const trc_value *value, size_t sample, layout scores) {
    const size_t first = (sample / scores.stride * scores.width * scores.stride) + (sample % scores.stride);
    size_t best = 0;
    for (size_t at = 1; at < scores.width; at++)
        if (trc_value_at(value, first + (at * scores.stride)) >
            trc_value_at(value, first + (best * scores.stride)))
            best = at;
    return scores.width > 1 ? (double)best : trc_value_at(value, first);
}

/* Whether the scores have the labels' shape, with one more axis in this place. */
static bool has_classes_along(size_t axis, const trc_shape *scores, const trc_shape *labels) {
    bool fits = scores->rank == labels->rank + 1 && axis < scores->rank;
    for (size_t at = 0; fits && at < labels->rank; at++)
        fits = labels->sizes[at] == scores->sizes[at < axis ? at : at + 1];
    return fits;
}

/* Of the predictions for `count` samples. Its width is 0 if they do not go with the labels. */
static layout layout_of(const trc_value *predictions, const trc_value *labels, size_t count,
                        bool enters_loss) {
    const size_t size = trc_value_count(predictions);
    const layout last = {size % count == 0 ? size / count : 0, 1};
    const trc_shape *shape = &predictions->shape;
    if (last.width < 2 || shape->rank <= 2)
        return last;
    const bool may_be_last = has_classes_along(shape->rank - 1, shape, &labels->shape);
    if (has_classes_along(1, shape, &labels->shape) && (enters_loss || !may_be_last))
        return (layout){last.width, count / (size_t)shape->sizes[0]};
    return may_be_last || !enters_loss ? last : (layout){0, 1};
}

/* The length of a row, if they are one-hot, and otherwise 1. */
static size_t width_of_labels(const trc_value *labels) {
    const size_t width = labels->shape.rank == 2 ? (size_t)labels->shape.sizes[1] : 0;
    size_t ones = 0;
    for (size_t at = 0; width > 1 && at < trc_value_count(labels); at++) {
        const double element = trc_value_at(labels, at);
        ones += element == 1;
        if ((element != 0 && element != 1) || (at % width == width - 1 && ones != at / width + 1))
            return 1;
    }
    return width > 1 ? width : 1;
}

/* Sets `classes` high enough; or, once there is room, counts. False if these are no classes. */
static bool tally(trc_confusion *confusion, const trc_value *labels, const trc_value *predictions,
                  bool enters_loss, bool are_logits) {
    const size_t width = labels != NULL ? width_of_labels(labels) : 1;
    const size_t count = labels != NULL ? trc_value_count(labels) / width : 0;
    if (count == 0 || predictions == NULL)
        return false;
    const layout scores = layout_of(predictions, labels, count, enters_loss);
    if (scores.width == 0 || (enters_loss && scores.width > TRC_MOST_CLASSES))
        return false;
    if (enters_loss && scores.width > confusion->classes && confusion->counts == NULL)
        confusion->classes = scores.width; /* one batch may lack some */
    for (size_t sample = 0; sample < count; sample++) {
        const double label = class_of(labels, sample, (layout){width, 1});
        const double number = class_of(predictions, sample, scores);
        const double predicted = are_logits && scores.width == 1 ? (double)(number > 0) : number;
        const double guess = fmax(round(predicted), 0);
        confusion->is_rounded |= predicted != round(predicted);
        if (label != floor(label) || fmax(label, guess) >= TRC_MOST_CLASSES)
            return false;
        if (label >= 0 && confusion->counts == NULL)
            confusion->classes = (size_t)fmax((double)confusion->classes, fmax(label, guess) + 1);
        if (label >= 0 && confusion->counts != NULL) {
            confusion->counts[(size_t)label * confusion->classes + (size_t)guess]++;
            confusion->totals[(size_t)label]++;
        }
    }
    return true;
}

trc_status trc_need_confusion(trc_job *job, trc_scope labels, uint32_t predictions, size_t samples,
                              trc_confusion *confusion) {
    *confusion = (trc_confusion){0};
    labels.only_stored = true;
    trc_parts parts;
    const trc_value *type = NULL;
    uint64_t size = 0;
    TRC_TRY(trc_parts_in(job, labels, &parts));
    TRC_TRY(trc_need_type(job, labels, &type));
    if (parts.count == 0 || !trc_shape_count(&type->shape, &size) || size == 0)
        return TRC_OK;
    const size_t steps =
        (size_t)fmin(ceil((double)samples / (double)size), fmin((double)parts.count, MOST_STEPS));
    const trc_value *values[MOST_STEPS][2] = {0};
    for (size_t i = 0; i < steps; i++) {
        const trc_step_part *part = parts.items[parts.count - 1 - i];
        TRC_GATHER(trc_need_value(job, labels.tensor, part, &values[i][0]));
        TRC_GATHER(
            trc_need_value(job, predictions != TRC_NO_ID ? predictions : labels.tensor, part, &values[i][1]));
    }
    TRC_TRY(trc_job_wait(job));
    const bool enters_loss = predictions != TRC_NO_ID && trc_is_scores(job, predictions);
    const bool are_logits = predictions != TRC_NO_ID && trc_has_trait(job, predictions, TRC_LOGITS);
    trc_confusion found = {.last = parts.items[parts.count - 1]};
    for (size_t i = 0; i < steps; i++)
        if (!tally(&found, values[i][0], values[i][1], enters_loss, are_logits))
            return TRC_OK;
    found.counts = trc_job_allocate(job, found.classes * found.classes, sizeof(double));
    found.totals = trc_job_allocate(job, found.classes, sizeof(double));
    if (found.counts == NULL || found.totals == NULL)
        return TRC_NO_MEMORY;
    for (size_t i = 0; i < steps; i++)
        (void)tally(&found, values[i][0], values[i][1], enters_loss, are_logits);
    *confusion = found;
    return TRC_OK;
}
