/* What a run's name says of its settings, as "adam/lr=0.01,seed3" does. */
#ifndef TRC_RUN_NAMES_H
#define TRC_RUN_NAMES_H

#include "base/json.h"
#include "base/prose.h"

/* Adds them to `object`. A bare number counts only after a word such as "lr": "trial_3" has none. */
void trc_run_name_add_settings(trc_json *json, cJSON *object, const char *name);

/* Adds the name without its seed and its dates. Gives false if it has no seed. */
bool trc_run_name_add_stem(trc_prose *stem, const char *name);

/* Adds the words of a stem that have no digit, and so cannot be a counter or an id. */
void trc_run_name_add_words(trc_prose *words, const char *stem);

/* As "lr" is of "optimizer.lr". */
const char *trc_setting_last_part(const char *key);

bool trc_setting_is_seed(const char *key);

#endif
