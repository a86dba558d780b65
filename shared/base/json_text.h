/* JSON as JavaScript's JSON.stringify writes it: cJSON's own layout and digits differ. */
#ifndef TRC_JSON_TEXT_H
#define TRC_JSON_TEXT_H

#include "base/json.h"
#include "base/prose.h"

/* Indented by two spaces, or with no space at all. */
void trc_prose_add_json(trc_prose *prose, const cJSON *json, bool is_indented);

/* One string, in quotes. It may hold NULs. */
void trc_prose_add_json_text(trc_prose *prose, const char *text, size_t size);

#endif
