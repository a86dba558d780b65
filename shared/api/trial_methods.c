/* Methods about the trial as a whole. */
#include "api/methods.h"

#include "trial/file_sizes.h"
#include "trial/smdebug_loader.h"
#include "trial/steps.h"

#include <inttypes.h>
#include <stdlib.h>

/* Takes ownership of the list, and passes on the status of making it. */
static trc_status add_list(trc_json *json, const char *key, trc_texts *texts, trc_status status) {
    trc_json_add_texts(json, json->root, key, texts);
    free(texts->items);
    return status;
}

/* refresh {} */

static trc_status start_refresh(trc_call *call) {
    return trc_call_set_query(call, trc_smdebug_loader_new(call->trial));
}

static trc_status answer_nothing(trc_call *call, trc_json *json) {
    (void)call;
    (void)json;
    return TRC_OK;
}

/* info {checkFiles} */

static trc_status start_info(trc_call *call) {
    return trc_call_flag(call, "checkFiles") ? trc_call_set_query(call, trc_file_sizes_query_new(call->trial))
                                             : TRC_OK;
}

static trc_status answer_info(trc_call *call, trc_json *json) {
    const trc_trial *trial = call->trial;
    trc_json_add_text(json, json->root, "format", "smdebug");
    trc_json_add_bool(json, json->root, "ended", trial->ended);
    trc_texts workers = {0};
    TRC_TRY(add_list(json, "workers", &workers, trc_names_sorted(&trial->catalog.workers, &workers)));

    cJSON *modes = trc_json_add_array(json, json->root, "modes");
    for (trc_mode mode = TRC_TRAIN; mode < TRC_GLOBAL; mode++)
        if (trc_steps_have_mode(trial, mode))
            trc_json_add_text(json, modes, NULL, trc_mode_name(mode));

    cJSON *problems = trc_json_add_array(json, json->root, "problems");
    for (size_t i = 0; i < trial->problems.list.count; i++) {
        const trc_problem *problem = &trial->problems.list.items[i];
        if (problem->cause == NULL)
            continue;
        cJSON *entry = trc_json_add_object(json, problems, NULL);
        trc_json_add_text(json, entry, "file", problem->file);
        trc_json_add_text(json, entry, "cause", problem->cause);
        trc_json_add_text(json, entry, "remedy", problem->remedy);
    }
    return TRC_OK;
}

/* steps {mode, incomplete} */

static trc_status answer_steps(trc_call *call, trc_json *json) {
    trc_step_numbers numbers = {0};
    const trc_status status =
        trc_steps_numbers(call->trial, call->filter.mode, trc_call_flag(call, "incomplete"), &numbers);
    double *column = trc_call_open_columns(call, json, (const char *[]){"step"}, 1, numbers.count);
    for (size_t row = 0; column != NULL && row < numbers.count; row++)
        column[row] = (double)numbers.items[row];
    free(numbers.items);
    return column != NULL ? status : TRC_NO_MEMORY;
}

/* timeline {worker}; a mode is its place in "modes" */

static trc_status answer_timeline(trc_call *call, trc_json *json) {
    cJSON *modes = trc_json_add_array(json, json->root, "modes");
    for (trc_mode mode = TRC_TRAIN; mode <= TRC_GLOBAL; mode++)
        trc_json_add_text(json, modes, NULL, trc_mode_name(mode));

    trc_timeline timeline = {0};
    const trc_status status = trc_steps_timeline(call->trial, call->filter.worker, &timeline);
    const char *names[] = {"step", "mode", "modeStep", "complete"};
    const size_t rows = timeline.count;
    double *columns =
        trc_call_open_columns(call, json, names, TRC_COUNT_OF(names), TRC_COUNT_OF(names) * rows);
    for (size_t row = 0; columns != NULL && row < rows; row++) {
        const trc_step step = timeline.items[row].step;
        columns[row] = (double)step.global;
        columns[rows + row] = step.mode - TRC_TRAIN;
        columns[2 * rows + row] = (double)step.in_mode;
        columns[3 * rows + row] = timeline.items[row].complete;
    }
    free(timeline.items);
    return columns != NULL ? status : TRC_NO_MEMORY;
}

/* stepMode {step} */

static trc_status answer_step_mode(trc_call *call, trc_json *json) {
    trc_step step;
    if (!trc_steps_find(call->trial, TRC_GLOBAL, call->filter.step, &step))
        return TRC_FAIL(&call->error, TRC_NOT_FOUND,
                        "%s has no global step %" PRId64 ". List its steps to see which were saved.",
                        call->trial->location, call->filter.step);
    trc_json_add_text(json, json->root, "mode", trc_mode_name(step.mode));
    trc_json_add_integer(json, json->root, "modeStep", step.in_mode);
    return TRC_OK;
}

/* collections {}: each one's names and patterns, for the host to match */

static trc_status answer_collections(trc_call *call, trc_json *json) {
    const trc_collections *collections = &call->trial->collections;
    cJSON *list = trc_json_add_array(json, json->root, "collections");
    trc_texts names = {0};
    const trc_status status = trc_names_sorted(&collections->names, &names);
    for (size_t i = 0; i < names.count; i++) {
        const trc_collection *collection =
            &collections->members.items[trc_names_find(&collections->names, names.items[i])];
        cJSON *entry = trc_json_add_object(json, list, NULL);
        trc_json_add_text(json, entry, "name", names.items[i]);
        trc_json_add_names(json, entry, "tensors", &collection->tensors);
        trc_json_add_names(json, entry, "patterns", &collection->patterns);
    }
    free(names.items);
    return status;
}

/* tensorNames {step, mode, worker} */

static trc_status answer_tensor_names(trc_call *call, trc_json *json) {
    trc_texts names = {0};
    return add_list(json, "names", &names, trc_lookup_tensor_names(call->trial, call->filter, &names));
}

const trc_method trc_trial_methods[] = {
    {"refresh", start_refresh, answer_nothing},
    {"info", start_info, answer_info},
    {"steps", NULL, answer_steps},
    {"timeline", NULL, answer_timeline},
    {"stepMode", trc_call_require_step, answer_step_mode},
    {"collections", NULL, answer_collections},
    {"tensorNames", NULL, answer_tensor_names},
    {NULL, NULL, NULL},
};
