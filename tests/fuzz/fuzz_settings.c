/* Files and texts of settings. What is accepted must be flat, and the same when it is merged again. */
#include "folder.h"
#include "format/settings/markdown_table.h"
#include "format/settings/python_json.h"
#include "format/settings/yaml_document.h"
#include "load/tensorboard/one_column.h"

/* Takes `settings`. */
static void try_columns(cJSON *settings) {
    trc_metadata flat = {0};
    trc_metadata settled = {0};
    trc_metadata again = {0};
    trc_columns columns = {.metadata = &settled, .is_of_lightning = true};
    REQUIRE(trc_columns_flatten(&flat, settings) == TRC_OK);
    REQUIRE(trc_columns_add(&columns, &flat) == TRC_OK);
    REQUIRE(trc_columns_add_logged(&columns, &flat) == TRC_OK);
    REQUIRE(trc_metadata_merge_hyperparameters(&again, settled.hyperparameters.root) == TRC_OK);
    REQUIRE(again.hyperparameter_values.count == settled.hyperparameter_values.count);
    for (size_t i = 0; i < settled.hyperparameter_values.count; i++) {
        const cJSON *value = settled.hyperparameter_values.items[i];
        REQUIRE(cJSON_IsString(value) || cJSON_IsNumber(value) || cJSON_IsBool(value));
        REQUIRE(cJSON_Compare(value, again.hyperparameter_values.items[i], true));
    }
    trc_columns_release(&columns);
    trc_metadata_release(&flat);
    trc_metadata_release(&settled);
    trc_metadata_release(&again);
    cJSON_Delete(settings);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const trc_span text = {data, size};
    cJSON *settings = NULL;
    trc_error error;
    trc_status status = trc_yaml_parse(text, &settings, &error);
    REQUIRE(status == (settings != NULL ? TRC_OK : TRC_DAMAGED));
    try_columns(settings);
    status = trc_python_json_parse(text, &settings, &error);
    REQUIRE(status == (settings != NULL ? TRC_OK : TRC_DAMAGED));
    try_columns(settings);
    REQUIRE(trc_markdown_table_parse(text, &settings) == TRC_OK);
    try_columns(settings);
    return 0;
}
