#include "format/collections.h"

#include "format/json_checksum.h"

#include <stdlib.h>

static const char *const setting_keys[] = {"reduction_config", "save_config", "save_histogram"};

trc_status trc_collections_get(trc_collections *collections, const char *name, trc_collection **collection) {
    uint32_t id = 0;
    TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&collections->names, &collections->members, name, &id));
    *collection = &collections->members.items[id];
    return TRC_OK;
}

bool trc_collections_lists(const trc_collections *collections, const char *collection, const char *tensor) {
    const uint32_t id = trc_names_find(&collections->names, collection);
    return id != TRC_NO_ID && trc_names_find(&collections->members.items[id].tensors, tensor) != TRC_NO_ID;
}

void trc_collection_add_settings(trc_json *json, cJSON *object, const trc_collection *collection) {
    for (size_t i = 0; i < TRC_COUNT_OF(setting_keys); i++) {
        cJSON *setting = cJSON_GetObjectItemCaseSensitive(collection->settings, setting_keys[i]);
        if (setting != NULL)
            trc_json_add_copy(json, object, setting_keys[i], setting);
        else if (i + 1 < TRC_COUNT_OF(setting_keys))
            trc_json_add_text(json, object, setting_keys[i], NULL);
        else
            trc_json_add_bool(json, object, setting_keys[i], true);
    }
}

trc_status trc_collections_encode(const trc_collections *collections, char **text) {
    trc_json json = trc_json_begin();
    cJSON *all = trc_json_add_object(&json, json.root, "collections");
    for (size_t id = 0; id < collections->names.texts.count; id++) {
        const char *name = collections->names.texts.items[id];
        cJSON *entry = trc_json_add_object(&json, all, name);
        trc_json_add_text(&json, entry, "name", name);
        trc_json_add_names(&json, entry, "include_regex", &collections->members.items[id].patterns);
        trc_json_add_names(&json, entry, "tensor_names", &collections->members.items[id].tensors);
        trc_collection_add_settings(&json, entry, &collections->members.items[id]);
    }
    cJSON *meta = trc_json_add_object(&json, json.root, "_meta");
    trc_json_add_integer(&json, meta, "num_workers", collections->worker_count);
    if (collections->omissions.texts.count > 0)
        trc_json_add_names(&json, meta, "omissions", &collections->omissions);
    trc_settings_encode(&collections->job_settings, &json, meta);
    trc_json_add_checksum(&json, meta);
    return trc_json_finish(&json, text);
}

static trc_status decode_names(const cJSON *entry, const char *key, trc_names *names, trc_error *error) {
    const cJSON *list = trc_json_member(entry, key);
    if (list == NULL || cJSON_IsNull(list))
        return TRC_OK;
    bool valid = cJSON_IsArray(list);
    for (const cJSON *item = list->child; valid && item != NULL; item = item->next) {
        valid = cJSON_IsString(item);
        if (valid)
            TRC_TRY(trc_names_add(names, item->valuestring, NULL));
    }
    return valid ? TRC_OK
                 : TRC_FAIL(error, TRC_DAMAGED, "%s of \"%s\" is not a list of strings", key, entry->string);
}

/* Takes them out of `entry`. */
static trc_status take_settings(cJSON *entry, trc_collection *collection) {
    cJSON_Delete(collection->settings);
    collection->settings = cJSON_CreateObject();
    if (collection->settings == NULL)
        return TRC_NO_MEMORY;
    for (size_t i = 0; i < TRC_COUNT_OF(setting_keys); i++)
        cJSON_AddItemToObjectCS(collection->settings, setting_keys[i],
                                cJSON_DetachItemFromObjectCaseSensitive(entry, setting_keys[i]));
    return TRC_OK;
}

static trc_status decode_document(cJSON *root, trc_collections *collections, trc_error *error) {
    cJSON *all = cJSON_GetObjectItemCaseSensitive(root, "collections");
    if (!cJSON_IsObject(all))
        return TRC_FAIL(error, TRC_DAMAGED, "it has no \"collections\" object");
    for (cJSON *entry = all->child; entry != NULL; entry = entry->next) {
        trc_collection *collection = NULL;
        TRC_TRY(trc_collections_get(collections, entry->string, &collection));
        TRC_TRY(decode_names(entry, "tensor_names", &collection->tensors, error));
        TRC_TRY(decode_names(entry, "include_regex", &collection->patterns, error));
        TRC_TRY(take_settings(entry, collection));
    }
    const cJSON *meta = trc_json_member(root, "_meta");
    const cJSON *stated = trc_json_member(meta, "num_workers");
    int64_t worker_count = 0;
    if (stated != NULL && !trc_json_read_integer(stated, &worker_count))
        return TRC_FAIL(error, TRC_DAMAGED, "_meta.num_workers is not a whole number");
    if (worker_count > collections->worker_count)
        collections->worker_count = worker_count;
    TRC_TRY(trc_settings_decode(meta, &collections->job_settings, error));
    return decode_names(meta, "omissions", &collections->omissions, error);
}

static trc_status decode(trc_span text, bool verifies, trc_collections *collections, trc_error *error) {
    cJSON *root = NULL;
    TRC_TRY(trc_json_parse(text.bytes, text.size, &root, error));
    const trc_status verdict =
        verifies ? trc_json_verify_checksum(root, trc_json_member(root, "_meta"), error) : TRC_OK;
    const trc_status status = decode_document(root, collections, error);
    cJSON_Delete(root);
    return status != TRC_OK ? status : verdict;
}

trc_status trc_collections_decode(const uint8_t *bytes, size_t size, trc_collections *collections,
                                  trc_error *error) {
    return decode((trc_span){bytes, size}, false, collections, error);
}

trc_status trc_collections_read_file(trc_span file, trc_collections *collections, trc_error *error) {
    return decode(file, true, collections, error);
}

void trc_collections_release(trc_collections *collections) {
    for (size_t id = 0; id < collections->members.count; id++) {
        trc_names_release(&collections->members.items[id].tensors);
        trc_names_release(&collections->members.items[id].patterns);
        cJSON_Delete(collections->members.items[id].settings);
    }
    free(collections->members.items);
    trc_names_release(&collections->names);
    trc_names_release(&collections->omissions);
    trc_settings_list_release(&collections->job_settings);
    *collections = (trc_collections){0};
}
