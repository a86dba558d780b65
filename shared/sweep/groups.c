#include "sweep/groups.h"

#include "base/scoped.h"
#include "base/text.h"
#include "sweep/seeds.h"
#include "sweep/troubles.h"

static trc_status add_differing(trc_json *json, cJSON *list, const trc_settings *settings) {
    trc_texts names = {0};
    const trc_status status = trc_names_sorted(&settings->names, &names);
    for (size_t i = 0; i < names.count; i++)
        if (settings->columns.items[trc_names_find(&settings->names, names.items[i])].differs)
            trc_json_add_text_copy(json, list, NULL, names.items[i]);
    trc_texts_release(&names);
    return status;
}

trc_status trc_groups_add(trc_json *json, cJSON *object, const cJSON *runs) {
    TRC_SCOPED(trc_settings) settings = {0};
    TRC_TRY(trc_settings_gather(&settings, runs, json, trc_json_add_array(json, object, "named")));
    TRC_TRY(add_differing(json, trc_json_add_array(json, object, "differing"), &settings));
    TRC_TRY(trc_seeds_add(json, trc_json_add_array(json, object, "seeds"), &settings));
    TRC_TRY(trc_troubles_add(json, trc_json_add_array(json, object, "troubles"), &settings));
    return json->failed ? TRC_NO_MEMORY : TRC_OK;
}
