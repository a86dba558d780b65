/* cJSON, with exact 64-bit integers and one allocation check per document. */
#ifndef TRC_JSON_H
#define TRC_JSON_H

#include "base/names.h"

#include <cJSON.h>
#include <stdbool.h>

/* Parses any value, which the caller releases with cJSON_Delete. With TRC_DAMAGED, or TRC_TOO_LARGE for one
 * that is nested too deep, comes no message but the offset of the fault. */
trc_status trc_json_parse_value(trc_span text, cJSON **root, size_t *fault);

/* The same for a file, which must hold an object. */
trc_status trc_json_parse(const uint8_t *bytes, size_t size, cJSON **root, trc_error *error);

/* These accept NULL for `object`, and give NULL for a member that is absent or of another type. */
const cJSON *trc_json_member(const cJSON *object, const char *key);
const char *trc_json_member_text(const cJSON *object, const char *key);
double trc_json_member_number(const cJSON *object, const char *key); /* or NaN */
bool trc_json_member_is_true(const cJSON *object, const char *key);

/* The first item of an array or an object, from which `next` leads on; or NULL. */
const cJSON *trc_json_first(const cJSON *object, const char *key);

/* False unless `item` is a whole number from 0 to TRC_MAX_INTEGER. */
bool trc_json_read_integer(const cJSON *item, int64_t *number);

/* Builds a document. A failed allocation is remembered, and reported by trc_json_finish.
 * `key` is NULL inside an array. Keys and texts are borrowed until the document is finished. */
typedef struct {
    cJSON *root;
    bool failed;
} trc_json;

trc_json trc_json_begin(void);
cJSON *trc_json_add_object(trc_json *json, cJSON *parent, const char *key);
cJSON *trc_json_add_array(trc_json *json, cJSON *parent, const char *key);
void trc_json_add_text(trc_json *json, cJSON *parent, const char *key, const char *text); /* NULL is null */
void trc_json_add_texts(trc_json *json, cJSON *parent, const char *key, const trc_texts *texts);
void trc_json_add_names(trc_json *json, cJSON *parent, const char *key, const trc_names *names);
void trc_json_add_integer(trc_json *json, cJSON *parent, const char *key, int64_t number);
void trc_json_add_number(trc_json *json, cJSON *parent, const char *key, double number); /* or "nan", "inf" */
void trc_json_add_text_copy(trc_json *json, cJSON *parent, const char *key, const char *text);
cJSON *trc_json_add_copy(trc_json *json, cJSON *parent, const char *key, const cJSON *item);
void trc_json_add_members(trc_json *json, cJSON *object, const cJSON *from); /* copies of all */
void trc_json_add_bool(trc_json *json, cJSON *parent, const char *key, bool truth);

/* Copies `key`, and takes ownership of `item`, which may be NULL. */
cJSON *trc_json_add_named(trc_json *json, cJSON *object, const char *key, cJSON *item);

/* Releases the document and gives its text, which the caller frees with cJSON_free. */
trc_status trc_json_finish(trc_json *json, char **text);
void trc_json_discard(trc_json *json);

static inline void trc_json_release(trc_json *json) {
    trc_json_discard(json);
}

#endif
