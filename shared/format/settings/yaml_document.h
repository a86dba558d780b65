/* A YAML file as JSON, by way of libyaml's parser. */
#ifndef TRC_YAML_DOCUMENT_H
#define TRC_YAML_DOCUMENT_H

#include "base/json.h"

/* Gives the first document, which must be a mapping or empty, as an object that the caller releases. Aliases
 * and merge keys are expanded, and Python's tags are read as format/settings/python_objects.h says. */
trc_status trc_yaml_parse(trc_span text, cJSON **root, trc_error *error);

#endif
