/* JSON as Python writes it, with NaN and Infinity. */
#ifndef TRC_PYTHON_JSON_H
#define TRC_PYTHON_JSON_H

#include "base/json.h"

/* As trc_json_parse. Those numbers become "nan", "inf" and "-inf", and bytes that are not UTF-8 become '?'.
 */
trc_status trc_python_json_parse(trc_span text, cJSON **root, trc_error *error);

#endif
