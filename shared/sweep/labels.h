/* What a summary says of each tensor. The logs of a sweep mostly have the same tags, and guessing what those
 * mean takes a good part of the time that a small log does, so the labels of one are kept for the next. */
#ifndef TRC_LABELS_H
#define TRC_LABELS_H

#include "catalog/goal.h"

typedef struct {
    trc_role role;
    trc_goal goal;
    bool is_bookkeeping;
    bool is_about_the_run; /* and not about one of its layers or trees */
} trc_metric_label;

/* All zeros is empty. */
typedef struct {
    TRC_ARRAY(trc_metric_label) tensors;
    trc_bytes grounds; /* all that they were guessed from; empty unless they are a log's */
} trc_metric_labels;

/* Makes them the trial's. */
trc_status trc_metric_labels_find(trc_metric_labels *labels, const trc_trial *trial);

void trc_metric_labels_release(trc_metric_labels *labels);

#endif
