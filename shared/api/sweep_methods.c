/* Methods for summaries of runs. All but the first are for a trial that has not been loaded, and each needs
 * the trial to itself. */
#include "api/methods.h"

#include "sweep/summary.h"
#include "sweep/sweep.h"

#include <stdlib.h>

/* summary {} */

static trc_status start_summary(trc_call *call) {
    return trc_call_set_query(call, trc_summary_query_new(call->trial, NULL));
}

static trc_status answer_summary(trc_call *call, trc_json *json) {
    trc_summary_query_answer(call->query, json);
    return TRC_OK;
}

/* searchRuns {}: all the "paths" in natural order, and those that have "changed" since their last summary */

static trc_status start_search(trc_call *call) {
    return trc_call_set_query(call, trc_sweep_search_new(call->trial));
}

static trc_status answer_search(trc_call *call, trc_json *json) {
    const trc_sweep *sweep = call->trial->sweep;
    trc_json_add_text(json, json->root, "location", call->trial->location);
    if (sweep->warning.message[0] != '\0')
        trc_json_add_text(json, json->root, "warning", sweep->warning.message);
    trc_json_add_names(json, json->root, "paths", &sweep->paths);
    cJSON *changed = trc_json_add_array(json, json->root, "changed");
    for (size_t i = 0; i < sweep->runs.count; i++)
        if (!sweep->runs.items[i].is_summarised)
            trc_json_add_text(json, changed, NULL, sweep->paths.texts.items[i]);
    return TRC_OK;
}

/* summariseRuns {paths}, of the last search */

static trc_status list_runs(trc_call *call, trc_ids *runs) {
    const trc_sweep *sweep = call->trial->sweep;
    for (const cJSON *path = trc_json_first(call->arguments, "paths"); path != NULL; path = path->next) {
        const uint32_t id = sweep != NULL && cJSON_IsString(path)
                                ? trc_names_find(&sweep->paths, path->valuestring)
                                : TRC_NO_ID;
        if (id == TRC_NO_ID)
            return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "paths must be among those of the last search.");
        TRC_TRY(TRC_ARRAY_ADD(runs, id));
    }
    return TRC_OK;
}

static trc_status start_reading(trc_call *call) {
    trc_ids runs = {0};
    const trc_status status = list_runs(call, &runs);
    if (status == TRC_OK)
        return trc_call_set_query(call, trc_sweep_reading_new(call->trial, runs));
    free(runs.items);
    return status;
}

static trc_status answer_reading(trc_call *call, trc_json *json) {
    const trc_span numbers = trc_sweep_reading_answer(call->query, json);
    call->answer_bytes = numbers.bytes;
    call->answer_size = numbers.size;
    return TRC_OK;
}

const trc_method trc_sweep_methods[] = {
    {"summary", start_summary, answer_summary},
    {"searchRuns", start_search, answer_search},
    {"summariseRuns", start_reading, answer_reading},
    {NULL, NULL, NULL},
};
