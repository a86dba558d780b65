/* The value that a text stands for. Each function gives a new item, or NULL when out of memory. */
#ifndef TRC_SETTINGS_SCALARS_H
#define TRC_SETTINGS_SCALARS_H

#include "base/json.h"

/* Undoes Python's str(), for numbers and booleans. What a number would not keep stays text, as "007" and
 * "3.10" do. */
cJSON *trc_value_of_text(const char *text);

/* Of a YAML scalar without quotes. Unlike PyYAML it takes 1e-5 for a number, as OmegaConf does. */
cJSON *trc_value_of_plain_yaml(const char *text);

/* One that is not finite becomes "nan", "inf" or "-inf". */
cJSON *trc_value_of_number(double number);

#endif
