#include "load/tensorboard/one_column.h"

#include "base/prose.h"
#include "base/text.h"
#include "format/settings/scalars.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_NESTED_SETTINGS = 256, LONGEST_HOLDER = 256 };

trc_status trc_columns_flatten(trc_metadata *flat, const cJSON *object) {
    for (const cJSON *member = object != NULL ? object->child : NULL; member != NULL; member = member->next) {
        const size_t count = cJSON_IsObject(member) ? (size_t)cJSON_GetArraySize(member) : 0;
        trc_phrase size = trc_counted(count, "item");
        const cJSON in_brief = {.type = cJSON_String, .valuestring = size.text};
        TRC_TRY(trc_metadata_set_hyperparameter(flat, member->string,
                                                count > MOST_NESTED_SETTINGS ? &in_brief : member));
    }
    return TRC_OK;
}

static const cJSON *first_of(const trc_metadata *source) {
    return source->hyperparameters.root != NULL ? source->hyperparameters.root->child : NULL;
}

static trc_status set_typed(trc_columns *self, const char *key, const cJSON *value) {
    if (!cJSON_IsString(value))
        return trc_metadata_set_hyperparameter(self->metadata, key, value);
    cJSON *typed = trc_value_of_text(value->valuestring);
    const trc_status status =
        typed != NULL ? trc_metadata_set_hyperparameter(self->metadata, key, typed) : TRC_NO_MEMORY;
    cJSON_Delete(typed);
    return status;
}

/* It lasts until the next call. NULL when out of memory. */
static char *path_of(trc_columns *self, const char *key) {
    self->path.count = 0;
    if (trc_bytes_append(&self->path, key, strlen(key) + 1) != TRC_OK)
        return NULL;
    char *path = (char *)self->path.items;
    for (char *slash = path; (slash = strchr(slash, '/')) != NULL;)
        *slash = '.';
    return path;
}

/* The id of the key that has this path, or TRC_NO_ID. */
static uint32_t key_at(const trc_columns *self, const char *path) {
    const uint32_t id = trc_names_find(&self->paths, path);
    return id != TRC_NO_ID && self->keys.items[id] > 0 ? self->keys.items[id] - 1 : TRC_NO_ID;
}

static trc_status add_column(trc_columns *self, const cJSON *value, char *path) {
    TRC_TRY(set_typed(self, value->string, value));
    uint32_t id = 0;
    for (size_t at = 0; path[at] != '\0' && at < LONGEST_HOLDER; at++) {
        if (path[at] != '.')
            continue;
        path[at] = '\0';
        TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&self->paths, &self->keys, path, &id));
        path[at] = '.';
    }
    TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&self->paths, &self->keys, path, &id));
    self->keys.items[id] = trc_names_find(&self->metadata->hyperparameter_keys, value->string) + 1;
    return TRC_OK;
}

static bool repeats_lightning(const trc_columns *self, const char *path, size_t earlier_count) {
    static const char *const HOLDERS[] = {"model.", "model.init_args.", "data.", "data.init_args."};
    for (size_t i = 0; self->is_of_lightning && i < TRC_COUNT_OF(HOLDERS); i++) {
        const char *rest = trc_text_after(path, HOLDERS[i]);
        if (rest != NULL && key_at(self, rest) < earlier_count)
            return true;
    }
    return false;
}

trc_status trc_columns_add(trc_columns *columns, const trc_metadata *source) {
    const size_t earlier_count = columns->metadata->hyperparameter_keys.texts.count;
    for (const cJSON *value = first_of(source); value != NULL; value = value->next) {
        char *path = path_of(columns, value->string);
        if (path == NULL)
            return TRC_NO_MEMORY;
        if (key_at(columns, path) >= earlier_count && !repeats_lightning(columns, path, earlier_count))
            TRC_TRY(add_column(columns, value, path));
    }
    return TRC_OK;
}

static bool starts_with_any(const cJSON *value, const char *letters) {
    return cJSON_IsString(value) && value->valuestring[0] != '\0' &&
           strchr(letters, value->valuestring[0]) != NULL;
}

/* Lightning logs a list of dictionaries as "stages/0/depth". */
static bool is_within_list(const trc_columns *self, char *path) {
    bool is_within = false;
    for (size_t at = 0; !is_within && path[at] != '\0' && at < LONGEST_HOLDER; at++) {
        if (path[at] != '.')
            continue;
        path[at] = '\0';
        const uint32_t key = key_at(self, path);
        path[at] = '.';
        is_within =
            key != TRC_NO_ID && starts_with_any(self->metadata->hyperparameter_values.items[key], "[");
    }
    return is_within;
}

static trc_status update(trc_columns *self, uint32_t id, const cJSON *logged) {
    const char *key = self->metadata->hyperparameter_keys.texts.items[id];
    const cJSON *known = self->metadata->hyperparameter_values.items[id];
    if (starts_with_any(logged, "[({<")) /* as Python prints it, perhaps with an address */
        return TRC_OK;
    /* PyTorch logs a boolean as a number. */
    const bool is_flag = cJSON_IsBool(known) && cJSON_IsNumber(logged) &&
                         (logged->valuedouble == 0 || logged->valuedouble == 1);
    const cJSON flag = {.type = logged->valuedouble != 0 ? cJSON_True : cJSON_False};
    return set_typed(self, key, is_flag ? &flag : logged);
}

trc_status trc_columns_add_logged(trc_columns *columns, const trc_metadata *logged) {
    for (const cJSON *value = first_of(logged); value != NULL; value = value->next) {
        char *path = path_of(columns, value->string);
        if (path == NULL)
            return TRC_NO_MEMORY;
        const uint32_t key = key_at(columns, path);
        const bool is_printed_object = trc_names_find(&columns->paths, path) != TRC_NO_ID &&
                                       cJSON_IsString(value) && strpbrk(value->valuestring, "({<") != NULL;
        if (key != TRC_NO_ID)
            TRC_TRY(update(columns, key, value));
        else if (!is_printed_object && !is_within_list(columns, path))
            TRC_TRY(set_typed(columns, value->string, value));
    }
    return TRC_OK;
}

void trc_columns_release(trc_columns *columns) {
    trc_names_release(&columns->paths);
    free(columns->keys.items);
    trc_bytes_release(&columns->path);
}
