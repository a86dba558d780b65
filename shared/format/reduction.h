/* Saved reductions: records named smdebug/reductions/[abs_]<operation>/<tensor>. */
#ifndef TRC_REDUCTION_H
#define TRC_REDUCTION_H

#include <stdbool.h>

typedef enum {
    TRC_REDUCE_MIN,
    TRC_REDUCE_MAX,
    TRC_REDUCE_MEAN,
    TRC_REDUCE_STD,
    TRC_REDUCE_VARIANCE,
    TRC_REDUCE_SUM,
    TRC_REDUCE_PROD,
    TRC_REDUCE_L1,
    TRC_REDUCE_L2,
    TRC_REDUCE_ABS_MIN,
    TRC_REDUCE_ABS_MAX,
    TRC_REDUCE_ABS_MEAN,
    TRC_REDUCE_ABS_STD,
    TRC_REDUCE_ABS_VARIANCE,
    TRC_REDUCE_ABS_SUM,
    TRC_REDUCE_ABS_PROD,
    TRC_REDUCE_ABS_L1,
    TRC_REDUCE_ABS_L2,
    TRC_REDUCTION_COUNT,
} trc_reduction;

/* Such as "abs_max". */
const char *trc_reduction_name(trc_reduction reduction);

/* True if it is finite for a healthy tensor. A product overflows as a rule, and the deviation of a sample of
 * one is NaN. */
bool trc_reduction_shows_health(trc_reduction reduction, bool of_several_elements);

/* If `record_name` is a reduction's, gives the tensor's name, which points into it. Otherwise NULL. */
const char *trc_reduction_parse(const char *record_name, trc_reduction *reduction);

#endif
