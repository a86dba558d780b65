#include "catalog/metadata.h"

#include "base/secrets.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Under a longer key an object stays one value, or its members' keys could outgrow their file many times. */
enum { LONGEST_PREFIX = 256 };

/* Whether a token is set is no secret. */
static bool is_secret(const char *key, const cJSON *value) {
    const char *text = cJSON_GetStringValue(value);
    if (text != NULL && trc_holds_a_secret(text))
        return true;
    if (cJSON_IsBool(value) || cJSON_IsNull(value) || (text != NULL && (!*text || strcmp(text, "None") == 0)))
        return false;
    if (key == NULL || !trc_names_a_secret(key))
        return false;
    /* A password may be all digits, but d_token is a size. */
    return !cJSON_IsNumber(value) || !trc_text_has(key, "token");
}

/* Takes `value`, and puts it in the place of `old`, under the same key. */
static bool replace(cJSON *parent, cJSON *old, cJSON *value) {
    if (value == NULL)
        return false;
    value->string = old->string;
    value->type |= old->type & cJSON_StringIsConst;
    old->string = NULL;
    return cJSON_ReplaceItemViaPointer(parent, old, value);
}

static bool mask_within(cJSON *parent) { /* NOLINT(misc-no-recursion): parsers limit the depth */
    bool follows_option = false;
    for (cJSON *item = parent->child, *next = NULL; item != NULL; item = next) {
        next = item->next;
        const bool is_masked = follows_option || is_secret(item->string, item);
        const char *text = cJSON_IsArray(parent) ? cJSON_GetStringValue(item) : NULL;
        follows_option = !is_masked && text != NULL && text[0] == '-' && trc_names_a_secret(text);
        if (!(is_masked ? replace(parent, item, cJSON_CreateString(TRC_MASK)) : mask_within(item)))
            return false;
    }
    return true;
}

static cJSON *create_json_text(const cJSON *value) {
    cJSON *copy = cJSON_Duplicate(value, true);
    char *text = copy != NULL && mask_within(copy) ? cJSON_PrintUnformatted(copy) : NULL;
    cJSON *created = text != NULL ? cJSON_CreateString(text) : NULL;
    cJSON_free(text);
    cJSON_Delete(copy);
    return created;
}

static cJSON *create_plain(const cJSON *value) {
    const double number = value->valuedouble;
    if (cJSON_IsNumber(value))
        return isfinite(number) ? cJSON_CreateNumber(number)
                                : cJSON_CreateString(isnan(number) ? "nan"
                                                     : number > 0  ? "inf"
                                                                   : "-inf");
    if (cJSON_IsBool(value))
        return cJSON_CreateBool(cJSON_IsTrue(value));
    if (cJSON_IsNull(value))
        return cJSON_CreateString("None");
    return cJSON_IsString(value) ? cJSON_CreateString(value->valuestring) : create_json_text(value);
}

static trc_status put(trc_metadata *metadata, const char *key, const cJSON *value, bool is_masked) {
    trc_json *json = &metadata->hyperparameters;
    if (json->root == NULL)
        *json = trc_json_begin();
    uint32_t id = 0;
    TRC_TRY(
        TRC_NAMES_ADD_WITH_ITEM(&metadata->hyperparameter_keys, &metadata->hyperparameter_values, key, &id));
    cJSON **place = &metadata->hyperparameter_values.items[id];
    cJSON *plain = is_masked ? cJSON_CreateString(TRC_MASK) : create_plain(value);
    if (*place != NULL
            ? !replace(json->root, *place, plain)
            : !cJSON_AddItemToObjectCS(json->root, metadata->hyperparameter_keys.texts.items[id], plain)) {
        cJSON_Delete(plain);
        return TRC_NO_MEMORY;
    }
    *place = plain;
    return TRC_OK;
}

/* `path` holds the keys that lead to `key`, each with its dot. */
static trc_status set_within(trc_metadata *metadata, trc_bytes *path, /* NOLINT(misc-no-recursion) */
                             const char *key, const cJSON *value) {
    const size_t start = path->count;
    TRC_TRY(trc_bytes_append(path, key, strlen(key) + 1));
    const char *whole = (const char *)path->items;
    const bool is_masked = is_secret(whole, value);
    if (is_masked || !cJSON_IsObject(value) || value->child == NULL || path->count > LONGEST_PREFIX) {
        TRC_TRY(put(metadata, whole, value, is_masked));
    } else {
        path->items[path->count - 1] = '.';
        for (const cJSON *member = value->child; member != NULL; member = member->next)
            TRC_TRY(set_within(metadata, path, member->string, member));
    }
    path->count = start;
    return TRC_OK;
}

trc_status trc_metadata_set_hyperparameter(trc_metadata *metadata, const char *key, const cJSON *value) {
    trc_bytes path = {0};
    const trc_status status = set_within(metadata, &path, key, value);
    trc_bytes_release(&path);
    return status;
}

trc_status trc_metadata_merge_hyperparameters(trc_metadata *metadata, const cJSON *object) {
    for (const cJSON *member = cJSON_IsObject(object) ? object->child : NULL; member != NULL;
         member = member->next)
        TRC_TRY(trc_metadata_set_hyperparameter(metadata, member->string, member));
    return TRC_OK;
}

trc_status trc_metadata_note_unshown(trc_metadata *metadata, const char *kind, const char *name) {
    uint32_t id = 0;
    TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&metadata->unshown_kinds, &metadata->unshown, kind, &id));
    return trc_names_add(&metadata->unshown.items[id], name, NULL);
}

void trc_metadata_release(trc_metadata *metadata) {
    for (size_t i = 0; i < metadata->unshown.count; i++)
        trc_names_release(&metadata->unshown.items[i]);
    free(metadata->unshown.items);
    trc_names_release(&metadata->unshown_kinds);
    trc_json_discard(&metadata->hyperparameters);
    trc_names_release(&metadata->hyperparameter_keys);
    free(metadata->hyperparameter_values.items);
    trc_json_discard(&metadata->environment);
}
