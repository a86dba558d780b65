#include "base/json.h"

#include "base/text.h"

#include <errno.h>
#include <math.h>
#include <stdint.h>

static bool is_space(char character) {
    return character == ' ' || character == '\t' || character == '\r' || character == '\n';
}

/* The offset of the first bracket past the limit, or the size. cJSON's own limit is more than hosts can
 * parse. */
static size_t find_excess_depth(trc_span text) {
    ptrdiff_t depth = 0;
    for (size_t at = 0; at < text.size; at++) {
        const uint8_t byte = text.bytes[at];
        if (byte == '"')
            for (at++; at < text.size && text.bytes[at] != '"';)
                at += text.bytes[at] == '\\' ? 2 : 1;
        depth += (byte == '[' || byte == '{') - (byte == ']' || byte == '}');
        if (depth > TRC_MAX_JSON_DEPTH)
            return at;
    }
    return text.size;
}

trc_status trc_json_parse_value(trc_span text, cJSON **root, size_t *fault) {
    *root = NULL;
    *fault = find_excess_depth(text);
    if (*fault < text.size)
        return TRC_TOO_LARGE;
    const char *start = (const char *)text.bytes;
    const char *end = start;
    errno = 0; /* the only sign of a failed allocation, short of hooks that are global */
    cJSON *parsed = cJSON_ParseWithLengthOpts(start, text.size, &end, false);
    if (parsed == NULL && errno == ENOMEM)
        return TRC_NO_MEMORY;
    for (*fault = (size_t)(end - start); parsed != NULL && *fault < text.size && is_space(start[*fault]);)
        ++*fault;
    if (parsed == NULL || *fault < text.size) {
        cJSON_Delete(parsed);
        return TRC_DAMAGED;
    }
    *root = parsed;
    return TRC_OK;
}

trc_status trc_json_parse(const uint8_t *bytes, size_t size, cJSON **root, trc_error *error) {
    *root = NULL;
    if (size == 0)
        return TRC_FAIL(error, TRC_DAMAGED, "the file is empty");
    size_t fault = 0;
    const trc_status status = trc_json_parse_value((trc_span){bytes, size}, root, &fault);
    if (status == TRC_TOO_LARGE)
        return TRC_FAIL(error, TRC_DAMAGED, "the JSON is nested over the limit of %d levels",
                        TRC_MAX_JSON_DEPTH);
    if (status == TRC_DAMAGED && size > 1 && (bytes[0] >= 0xFE || (bytes[0] == '{' && bytes[1] == '\0')))
        return TRC_FAIL(error, status, "it has been saved as UTF-16, and must be UTF-8");
    if (status != TRC_OK)
        return TRC_FAIL(error, status, "invalid JSON at byte %zu of %zu", fault, size);
    if (cJSON_IsObject(*root))
        return TRC_OK;
    cJSON_Delete(*root);
    *root = NULL;
    return TRC_FAIL(error, TRC_DAMAGED, "the JSON is not an object");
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

cJSON *trc_json_add_named(trc_json *json, cJSON *object, const char *key, cJSON *item) {
    if (cJSON_AddItemToObject(object, key, item))
        return item;
    cJSON_Delete(item);
    json->failed = true;
    return NULL;
}

void trc_json_add_members(trc_json *json, cJSON *object, const cJSON *from) {
    for (const cJSON *member = from != NULL ? from->child : NULL; member != NULL; member = member->next)
        trc_json_add_named(json, object, member->string, cJSON_Duplicate(member, true));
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
