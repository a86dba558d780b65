/* A run's check in brief: RunVerdict in wasm/src/sweep-types.ts. */
#ifndef TRC_VERDICT_H
#define TRC_VERDICT_H

#include "base/json.h"

/* Adds the members of a report's verdict to `object`, as copies. */
void trc_verdict_add(trc_json *json, cJSON *object, const cJSON *report);

/* The same, for a run that could not be checked. */
void trc_verdict_add_lack(trc_json *json, cJSON *object, const char *reason);

/* Whether this went wrong in the run, first or otherwise. */
bool trc_verdict_has_trouble(const cJSON *verdict, const char *trouble);

/* The two troubles that a blow-up may end in. */
const char *trc_trouble_of_divergence(void);
const char *trc_trouble_of_non_finite(void);

#endif
