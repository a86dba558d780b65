/* A run in brief: its hyperparameters, and the last, least and greatest value of each scalar in each mode. */
#ifndef TRC_RUN_SUMMARY_H
#define TRC_RUN_SUMMARY_H

#include "fetch/query.h"
#include "sweep/labels.h"

/* `labels` may be NULL, or be shared with other runs' queries. NULL when out of memory. */
trc_query *trc_summary_query_new(trc_trial *trial, trc_metric_labels *labels);

/* Adds the members of a RunSummary (wasm/src/sweep-types.ts) but for its name and path. They borrow from the
 * trial. A number that is not finite is "nan", "inf" or "-inf". */
void trc_summary_query_answer(const trc_query *query, trc_json *json);

/* The metrics of many runs, whose JSON would take nearly as long as reading a small log. All zeros is empty.
 */
typedef struct {
    trc_names lists;           /* as JSON, of metrics without their numbers; most runs share one */
    TRC_ARRAY(double) numbers; /* each metric's count, last, min and max */
} trc_shared_metrics;

/* The same answer, but "metrics" is the id of a list, and the place of the first number. */
void trc_summary_query_share(const trc_query *query, trc_shared_metrics *shared, trc_json *json);

/* The same members, for a run that could not be read. They borrow `message`. */
void trc_summary_add_failure(trc_json *json, const char *format, const char *message);

#endif
