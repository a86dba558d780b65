/* The runs that are known to differ by their seed alone. */
#ifndef TRC_SEEDS_H
#define TRC_SEEDS_H

#include "sweep/settings.h"

/* Adds a {label, runs} to `list` for each group of two or more. */
trc_status trc_seeds_add(trc_json *json, cJSON *list, const trc_settings *settings);

#endif
