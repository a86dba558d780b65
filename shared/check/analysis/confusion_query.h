/* One step's confusion matrix, for a host to show. */
#ifndef TRC_CONFUSION_QUERY_H
#define TRC_CONFUSION_QUERY_H

#include "base/json.h"
#include "catalog/lookup.h"
#include "fetch/query.h"

/* Of the last step within `filter` that stored the labels. The names must outlive the query; where one is
 * NULL, the tensor is found as the rules find it. It fails with TRC_NOT_FOUND unless both hold classes. NULL
 * when out of memory. */
trc_query *trc_confusion_query_new(trc_trial *trial, trc_filter filter, const char *labels,
                                   const char *predictions);

/* Adds "labels", "predictions", "step" (by the filter's mode) and "classes" to a document. Gives the counts,
 * by label and then prediction, which belong to the query. */
const double *trc_confusion_query_answer(const trc_query *query, trc_json *json, size_t *cell_count);

#endif
