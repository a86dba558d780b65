/* The "checksum" in an index's or a collections file's meta object. It is of the content, so it outlasts a
 * change of spacing or of the keys' order. smdebug ignores it, and writes none. */
#ifndef TRC_JSON_CHECKSUM_H
#define TRC_JSON_CHECKSUM_H

#include "base/json.h"

/* Comes after all else has been added. */
void trc_json_add_checksum(trc_json *json, cJSON *meta);

/* TRC_DAMAGED if the document has one, and does not match it. */
trc_status trc_json_verify_checksum(const cJSON *root, const cJSON *meta, trc_error *error);

#endif
