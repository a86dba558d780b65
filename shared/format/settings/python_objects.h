/* What PyYAML makes of Python's objects, turned into the setting that each one stands for. Nothing is run. */
#ifndef TRC_PYTHON_OBJECTS_H
#define TRC_PYTHON_OBJECTS_H

#include "base/json.h"

/* These give a new item, or NULL when out of memory. `kind` is what follows "python/" in the tag. */

cJSON *trc_python_scalar(const char *kind, const char *text);

/* Takes `node`, which is a list or an object. */
cJSON *trc_python_collection(const char *kind, cJSON *node);

/* Of a "binary" scalar. Only as many bytes as a number has are kept. */
cJSON *trc_python_bytes(const char *base64);

/* Adds a dictionary's item to an object, and takes `value`. A key may be a number or a tuple too. */
trc_status trc_python_add_item(cJSON *object, const cJSON *key, cJSON *value);

#endif
