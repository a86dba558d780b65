#include "catalog/metadata.h"

#include "base/secrets.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Under a longer key an object stays one value, or its members' keys could outgrow their file many times. */
enum { LONGEST_PREFIX = 256 };

/* Takes `value`, and puts it in the place of `old`, under the same key. */
static bool replace(cJSON *parent, cJSON *old, cJSON *value) {
    if (value == NULL)
        return false;
    value->string = old->string;
    value->type |= old->type & cJSON_StringIsConst;
    old->string = NULL;
    return cJSON_ReplaceItemViaPointer(parent, old, value);
}

static cJSON *create_json_text(const cJSON *value) {
    char *text = cJSON_PrintUnformatted(value);
    cJSON *created = text != NULL ? cJSON_CreateString(text) : NULL;
    cJSON_free(text);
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

static trc_status put(trc_metadata *metadata, const char *key, const cJSON *value) {
    trc_json *json = &metadata->hyperparameters;
    if (json->root == NULL)
        *json = trc_json_begin();
    uint32_t id = 0;
    TRC_TRY(
        TRC_NAMES_ADD_WITH_ITEM(&metadata->hyperparameter_keys, &metadata->hyperparameter_values, key, &id));
    cJSON **place = &metadata->hyperparameter_values.items[id];
    cJSON *plain = create_plain(value);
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
    if (!cJSON_IsObject(value) || value->child == NULL || path->count > LONGEST_PREFIX) {
        TRC_TRY(put(metadata, whole, value));
    } else {
        path->items[path->count - 1] = '.';
        for (const cJSON *member = value->child; member != NULL; member = member->next)
            TRC_TRY(set_within(metadata, path, member->string, member));
    }
    path->count = start;
    return TRC_OK;
}

/* Takes `copy`, which is NULL if it could not be made. */
static trc_status merge_copy(trc_metadata *metadata, cJSON *copy) {
    trc_bytes path = {0};
    trc_status status = copy != NULL ? trc_json_mask_secrets(copy) : TRC_NO_MEMORY;
    for (const cJSON *member = copy != NULL ? copy->child : NULL; status == TRC_OK && member != NULL;
         member = member->next)
        status = set_within(metadata, &path, member->string, member);
    trc_bytes_release(&path);
    cJSON_Delete(copy);
    return status;
}

trc_status trc_metadata_set_hyperparameter(trc_metadata *metadata, const char *key, const cJSON *value) {
    trc_json one = trc_json_begin();
    trc_json_add_named(&one, one.root, key, cJSON_Duplicate(value, true));
    if (one.failed)
        trc_json_discard(&one);
    return merge_copy(metadata, one.root);
}

trc_status trc_metadata_merge_hyperparameters(trc_metadata *metadata, const cJSON *object) {
    return cJSON_IsObject(object) ? merge_copy(metadata, cJSON_Duplicate(object, true)) : TRC_OK;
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
