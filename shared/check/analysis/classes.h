/* A classifier's labels and predictions. */
#ifndef TRC_CLASSES_H
#define TRC_CLASSES_H

#include "check/engine/job.h"

enum { TRC_MOST_CLASSES = 1024 };

/* By its traits, or by the patterns of smdebug's collection. */
bool trc_is_labels(const trc_job *job, uint32_t tensor);
bool trc_is_predictions(const trc_job *job, uint32_t tensor);

/* The scores that a loss was given, which stand in where no predictions were saved as such. */
bool trc_is_scores(const trc_job *job, uint32_t tensor);

/* Where to look for one of the two: any of these parameters may be NULL. */
typedef struct {
    const char *name, *patterns, *collection;
    bool (*by_default)(const trc_job *job, uint32_t tensor);
} trc_class_source;

/* The first such tensor, or TRC_NO_ID. */
uint32_t trc_find_classes(const trc_job *job, trc_class_source source);

/* It belongs to the job. */
typedef struct {
    size_t classes; /* 0 if the values are no classes, or were not stored */
    double *counts; /* by label, then prediction */
    double *totals; /* by label */
    const trc_step_part *last;
    bool is_rounded; /* some prediction was a single number, and not a whole one */
} trc_confusion;

/* Of the scope's last steps that stored the labels, until there are this many. Without predictions, each
 * label is its own. Those with a further axis are scores, logits go by their sign, and others are rounded.
 * Labels may be one-hot. Negative ones are ignored. */
trc_status trc_need_confusion(trc_job *job, trc_scope labels, uint32_t predictions, size_t samples,
                              trc_confusion *confusion);

#endif
