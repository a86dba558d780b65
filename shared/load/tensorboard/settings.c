#include "load/tensorboard/settings.h"

#include "base/json_text.h"
#include "base/text.h"
#include "format/settings/markdown_table.h"
#include "format/settings/python_json.h"
#include "load/tensorboard/one_column.h"

trc_status trc_log_settings_read(trc_log_settings *settings, const trc_log_tree *tree, uint32_t base,
                                 trc_query *load) {
    const trc_reply top = trc_log_tree_listing(tree, 0);
    const trc_reply below = trc_log_tree_listing(tree, base);
    const trc_listed_files listed = {trc_log_tree_path(tree, base), trc_side_files_listed(&below),
                                     base > 0 ? trc_side_files_listed(&top) : 0};
    if (trc_ray_results_are_listed(&below))
        TRC_TRY(trc_ray_results_read(&settings->ray, listed.folder, load));
    else if (base > 0 && trc_ray_results_are_listed(&top)) /* where a packed copy has them */
        TRC_TRY(trc_ray_results_read(&settings->ray, "", load));
    else
        trc_ray_results_release(&settings->ray);
    return trc_side_files_read(&settings->files, listed, load);
}

/* Markdown may put a fence or a tag around it. */
static trc_span within_braces(trc_span text) {
    while (text.size > 0 && text.bytes[0] != '{')
        text = (trc_span){text.bytes + 1, text.size - 1};
    while (text.size > 0 && text.bytes[text.size - 1] != '}')
        text.size--;
    return text;
}

trc_status trc_log_settings_take_text(trc_log_settings *settings, const char *tag, trc_span text) {
    cJSON *object = NULL;
    trc_error unused;
    trc_status status = trc_markdown_table_parse(text, &object);
    if (status == TRC_OK && object == NULL)
        status = trc_python_json_parse(within_braces(text), &object, &unused);
    if (status == TRC_OK)
        status = trc_columns_flatten(
            trc_text_after(tag, "model_") != NULL ? &settings->told_of_model : &settings->told, object);
    cJSON_Delete(object);
    return status == TRC_DAMAGED ? TRC_OK : status; /* it is still shown as text */
}

static trc_status add_files(trc_columns *columns, const trc_side_file *file, const trc_side_file *end) {
    trc_status status = TRC_OK;
    for (; file < end && status == TRC_OK; file++) {
        trc_metadata flat = {0};
        status = trc_columns_flatten(&flat, file->settings);
        if (status == TRC_OK)
            status = trc_columns_add(columns, &flat);
        trc_metadata_release(&flat);
    }
    return status;
}

static trc_status add_all(const trc_log_settings *settings, trc_columns *columns) {
    const trc_side_file *files = settings->files.items;
    if (files[TRC_PACKED_FILE].settings != NULL)
        return trc_metadata_merge_hyperparameters(columns->metadata, files[TRC_PACKED_FILE].settings);
    TRC_TRY(add_files(columns, files, files + TRC_FIRST_GENERIC_FILE));
    TRC_TRY(trc_columns_add(columns, &settings->told));
    TRC_TRY(trc_columns_add(columns, &settings->told_of_model));
    columns->is_of_lightning = files[TRC_LIGHTNING_FILE].settings != NULL;
    TRC_TRY(add_files(columns, files + TRC_FIRST_GENERIC_FILE, files + TRC_SIDE_FILE_COUNT));
    return trc_columns_add_logged(columns, &settings->logged);
}

trc_status trc_log_settings_settle(const trc_log_settings *settings, trc_metadata *metadata) {
    trc_json_discard(&metadata->hyperparameters);
    trc_names_release(&metadata->hyperparameter_keys);
    metadata->hyperparameter_keys = (trc_names){0};
    metadata->hyperparameter_values.count = 0;
    trc_columns columns = {.metadata = metadata};
    const trc_status status = add_all(settings, &columns);
    trc_columns_release(&columns);
    return status;
}

uint32_t trc_log_settings_fingerprint(const trc_log_settings *settings) {
    uint32_t sum = settings->ray.nan.name != NULL ? (uint32_t)settings->ray.nan.step + 1 : 0;
    for (uint32_t i = 0; i < TRC_SIDE_FILE_COUNT; i++)
        sum += (2 * i + 1) * (settings->files.items[i].crc + (settings->files.items[i].fault != NULL));
    return sum;
}

void trc_log_settings_release(trc_log_settings *settings) {
    trc_metadata_release(&settings->logged);
    trc_metadata_release(&settings->told);
    trc_metadata_release(&settings->told_of_model);
    trc_side_files_release(&settings->files);
    trc_ray_results_release(&settings->ray);
}

/* Releases `text`. */
static trc_status write_file(trc_store *store, const char *path, trc_prose *text, trc_error *error) {
    const trc_status status =
        text->failed ? TRC_NO_MEMORY : store->append(store, path, trc_span_of(&text->bytes), error);
    trc_prose_release(text);
    return status;
}

trc_status trc_log_settings_copy(const trc_log_settings *settings, const cJSON *values, trc_store *store,
                                 trc_error *error) {
    if (settings->ray.nan.name != NULL) {
        trc_prose result = {0};
        trc_ray_result_write(&settings->ray.nan, &result);
        TRC_TRY(write_file(store, TRC_RAY_RESULTS, &result, error));
    } else if (values == NULL) {
        return TRC_OK;
    }
    trc_prose json = {0};
    if (values != NULL)
        trc_prose_add_json(&json, values, false);
    else
        trc_prose_add(&json, "{}");
    return write_file(store, TRC_PACKED_HYPERPARAMETERS, &json, error);
}
