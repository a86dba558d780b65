/* Runs some of a plan's rules on a trial. */
#ifndef TRC_CHECK_H
#define TRC_CHECK_H

#include "fetch/query.h"

/* `request` must outlive the query. It has "rules" from the plan, and "matches": the names in which the host
 * found each of the plan's patterns. It may have "follows" and "hasGrown"; "now" and "lastGrowth", in seconds
 * since 1970; and a "baseline", whose rows are `payload` (see baseline.h), which is copied. NULL when out of
 * memory. */
trc_query *trc_check_query_new(trc_trial *trial, const cJSON *request, trc_span payload);

/* Adds "results", in the rules' order, to a document. The query has finished. */
void trc_check_query_answer(trc_query *query, trc_json *json);

#endif
