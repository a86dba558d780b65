/* What sets runs apart, and what they have in common: RunGroups in wasm/src/sweep-types.ts. */
#ifndef TRC_GROUPS_H
#define TRC_GROUPS_H

#include "base/json.h"

/* Adds the members to `object`, as copies. `runs` is a list, each with a "name", and maybe "hyperparameters",
 * "environment" and a "verdict". */
trc_status trc_groups_add(trc_json *json, cJSON *object, const cJSON *runs);

#endif
