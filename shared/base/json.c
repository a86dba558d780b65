#include "base/json.h"

#include "base/text.h"

#include <math.h>
#include <stdint.h>

static bool is_space(char character) {
    return character == ' ' || character == '\t' || character == '\r' || character == '\n';
}

trc_status trc_json_parse(const uint8_t *bytes, size_t size, cJSON **root, trc_error *error) {
    *root = NULL;
    if (size == 0)
        return TRC_FAIL(error, TRC_DAMAGED, "the file is empty");
    const char *text = (const char *)bytes;
    const char *end = text;
    cJSON *parsed = cJSON_ParseWithLengthOpts(text, size, &end, false);
    while (parsed != NULL && end < text + size && is_space(*end))
        end++;
    if (parsed == NULL || end != text + size) {
        cJSON_Delete(parsed);
        return TRC_FAIL(error, TRC_DAMAGED, "invalid JSON at byte %td of %zu", end - text, size);
    }
    if (!cJSON_IsObject(parsed)) {
        cJSON_Delete(parsed);
        return TRC_FAIL(error, TRC_DAMAGED, "the JSON is not an object");
    }
    *root = parsed;
    return TRC_OK;
}

const cJSON *trc_json_member(const cJSON *object, const char *key) {
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

const char *trc_json_member_text(const cJSON *object, const char *key) {
    return cJSON_GetStringValue(trc_json_member(object, key));
}

double trc_json_member_number(const cJSON *object, const char *key) {
    const cJSON *member = trc_json_member(object, key);
    return cJSON_IsNumber(member) ? member->valuedouble : (double)NAN;
}

bool trc_json_member_is_true(const cJSON *object, const char *key) {
    return cJSON_IsTrue(trc_json_member(object, key));
}

const cJSON *trc_json_first(const cJSON *object, const char *key) {
    const cJSON *member = trc_json_member(object, key);
    return member != NULL ? member->child : NULL;
}

bool trc_json_read_integer(const cJSON *item, int64_t *number) {
    /* valueint saturates at 2^31. */
    if (!cJSON_IsNumber(item) || !(item->valuedouble >= 0 && item->valuedouble <= (double)TRC_MAX_INTEGER))
        return false;
    *number = (int64_t)item->valuedouble;
    return (double)*number == item->valuedouble;
}

trc_json trc_json_begin(void) {
    cJSON *root = cJSON_CreateObject();
    return (trc_json){.root = root, .failed = root == NULL};
}

static cJSON *attach(trc_json *json, cJSON *parent, const char *key, cJSON *item) {
    if (key != NULL ? cJSON_AddItemToObjectCS(parent, key, item) : cJSON_AddItemToArray(parent, item))
        return item;
    cJSON_Delete(item);
    json->failed = true;
    return NULL;
}

cJSON *trc_json_add_object(trc_json *json, cJSON *parent, const char *key) {
    return attach(json, parent, key, cJSON_CreateObject());
}

cJSON *trc_json_add_array(trc_json *json, cJSON *parent, const char *key) {
    return attach(json, parent, key, cJSON_CreateArray());
}

void trc_json_add_text(trc_json *json, cJSON *parent, const char *key, const char *text) {
    attach(json, parent, key, text != NULL ? cJSON_CreateStringReference(text) : cJSON_CreateNull());
}

void trc_json_add_texts(trc_json *json, cJSON *parent, const char *key, const trc_texts *texts) {
    cJSON *array = trc_json_add_array(json, parent, key);
    for (size_t i = 0; i < texts->count; i++)
        trc_json_add_text(json, array, NULL, texts->items[i]);
}

void trc_json_add_names(trc_json *json, cJSON *parent, const char *key, const trc_names *names) {
    cJSON *array = trc_json_add_array(json, parent, key);
    for (size_t id = 0; id < names->texts.count; id++)
        trc_json_add_text(json, array, NULL, names->texts.items[id]);
}

void trc_json_add_integer(trc_json *json, cJSON *parent, const char *key, int64_t number) {
    /* cJSON would print a large number as 1e+15, which Python reads as a float. */
    char digits[24];
    char *first = &digits[sizeof digits - 1];
    *first = '\0';
    /* By hand, since an index has two for each tensor, and snprintf would take as long as their statistics.
     */
    for (uint64_t rest = number < 0 ? 0 - (uint64_t)number : (uint64_t)number; rest > 0 || *first == '\0';
         rest /= 10)
        *--first = (char)('0' + rest % 10);
    if (number < 0)
        *--first = '-';
    attach(json, parent, key, cJSON_CreateRaw(first));
}

void trc_json_add_number(trc_json *json, cJSON *parent, const char *key, double number) {
    if (isfinite(number))
        attach(json, parent, key, cJSON_CreateNumber(number));
    else
        trc_json_add_text(json, parent, key, isnan(number) ? "nan" : number > 0 ? "inf" : "-inf");
}

void trc_json_add_text_copy(trc_json *json, cJSON *parent, const char *key, const char *text) {
    attach(json, parent, key, text != NULL ? cJSON_CreateString(text) : cJSON_CreateNull());
}

cJSON *trc_json_add_copy(trc_json *json, cJSON *parent, const char *key, const cJSON *item) {
    return attach(json, parent, key, cJSON_Duplicate(item, true));
}

void trc_json_add_bool(trc_json *json, cJSON *parent, const char *key, bool truth) {
    attach(json, parent, key, cJSON_CreateBool(truth));
}

trc_status trc_json_finish(trc_json *json, char **text) {
    *text = json->failed ? NULL : cJSON_PrintUnformatted(json->root);
    trc_json_discard(json);
    return *text != NULL ? TRC_OK : TRC_NO_MEMORY;
}

void trc_json_discard(trc_json *json) {
    cJSON_Delete(json->root);
    json->root = NULL;
}
