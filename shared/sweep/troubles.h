/* Runs, grouped by what went wrong: Trouble in wasm/src/sweep-types.ts. */
#ifndef TRC_TROUBLES_H
#define TRC_TROUBLES_H

#include "sweep/settings.h"

/* Each run may have a "verdict". */
trc_status trc_troubles_add(trc_json *json, cJSON *list, const trc_settings *settings);

#endif
