/* Each method turns a call's arguments into a query, and its result into an answer. Numbers that are not
 * integers cross as bytes, since JSON has no NaN: columns of doubles, one after another, named in "columns".
 */
#include "api/methods.h"

#include "base/text.h"
#include "format/index.h"
#include "trial/file_sizes.h"
#include "trial/series.h"
#include "trial/smdebug_loader.h"
#include "trial/steps.h"
#include "trial/value.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool flag(const trc_call *call, const char *key) {
    return cJSON_IsTrue(trc_json_member(call->arguments, key));
}

static trc_status set_query(trc_call *call, trc_query *query) {
    call->query = query;
    return query != NULL ? TRC_OK : TRC_NO_MEMORY;
}

static trc_status require_tensor(trc_call *call) {
    const char *name = trc_json_member_text(call->arguments, "name");
    if (name == NULL)
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "A tensor's name is needed, as a string.");
    return trc_lookup_tensor(call->trial, name, &call->tensor, &call->error);
}

static trc_status require_step(trc_call *call) {
    if (call->filter.step == TRC_ANY_STEP)
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "A step is needed.");
    return TRC_OK;
}

/* Makes room for the answer's columns, and names them. NULL when out of memory. */
static double *open_columns(trc_call *call, trc_json *json, const char **names, size_t column_count,
                            size_t row_count) {
    trc_json_add_texts(json, json->root, "columns", &(trc_texts){.items = names, .count = column_count});
    call->columns = calloc(column_count * row_count + 1, sizeof(double));
    call->answer_bytes = call->columns;
    call->answer_size = column_count * row_count * sizeof(double);
    return call->columns;
}

/* Takes ownership of the list, and passes on the status of making it. */
static trc_status add_list(trc_json *json, const char *key, trc_texts *texts, trc_status status) {
    trc_json_add_texts(json, json->root, key, texts);
    free(texts->items);
    return status;
}

/* refresh {} */

static trc_status start_refresh(trc_call *call) {
    return set_query(call, trc_smdebug_loader_new(call->trial));
}

static trc_status answer_nothing(trc_call *call, trc_json *json) {
    (void)call;
    (void)json;
    return TRC_OK;
}

/* info {checkFiles} */

static trc_status start_info(trc_call *call) {
    return flag(call, "checkFiles") ? set_query(call, trc_file_sizes_query_new(call->trial)) : TRC_OK;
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
        trc_steps_numbers(call->trial, call->filter.mode, flag(call, "incomplete"), &numbers);
    double *column = open_columns(call, json, (const char *[]){"step"}, 1, numbers.count);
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
    double *columns = open_columns(call, json, names, TRC_COUNT_OF(names), rows);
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

/* series {name, mode, worker} */

static trc_status start_series(trc_call *call) {
    TRC_TRY(require_tensor(call));
    return set_query(call, trc_series_query_new(call->trial, call->tensor, call->filter));
}

static trc_status answer_series(trc_call *call, trc_json *json) {
    const trc_series *series = trc_series_query_answer(call->query);
    cJSON *columns = trc_json_add_array(json, json->root, "columns");
    for (trc_column column = 0; column < series->column_count; column++)
        trc_json_add_text(json, columns, NULL, trc_column_name(column));
    call->answer_bytes = series->cells;
    call->answer_size = series->column_count * series->row_count * sizeof(double);
    return TRC_OK;
}

/* value {name, step, mode, worker, widen} */

static trc_status start_value_query(trc_call *call, trc_value_wish wish) {
    TRC_TRY(require_tensor(call));
    if (wish != TRC_WANT_TYPE)
        TRC_TRY(require_step(call));
    return set_query(call, trc_value_query_new(call->trial, call->tensor, call->filter, wish));
}

static void add_type(trc_json *json, const trc_value *value) {
    trc_json_add_text(json, json->root, "dtype", value->has_dtype ? trc_dtype_name(value->dtype) : NULL);
    if (value->has_shape)
        trc_json_add_shape(json, json->root, "shape", &value->shape);
    else
        trc_json_add_text(json, json->root, "shape", NULL);
}

static trc_status start_value(trc_call *call) {
    return start_value_query(call, flag(call, "widen") ? TRC_WANT_WIDE_ELEMENTS : TRC_WANT_ELEMENTS);
}

static trc_status answer_value(trc_call *call, trc_json *json) {
    const trc_value *value = trc_value_query_answer(call->query);
    add_type(json, value);
    call->answer_bytes = value->elements.items;
    call->answer_size = value->elements.count;
    return TRC_OK;
}

/* reductions {name, step, mode, worker}: one row, with a column for each that was saved */

static trc_status start_reductions(trc_call *call) {
    return start_value_query(call, TRC_WANT_REDUCTIONS);
}

static trc_status answer_reductions(trc_call *call, trc_json *json) {
    const trc_value *value = trc_value_query_answer(call->query);
    add_type(json, value);
    const char *names[TRC_REDUCTION_COUNT];
    double numbers[TRC_REDUCTION_COUNT];
    size_t count = 0;
    for (trc_reduction reduction = 0; reduction < TRC_REDUCTION_COUNT; reduction++) {
        if (value->reductions.present[reduction]) {
            names[count] = trc_reduction_name(reduction);
            numbers[count++] = value->reductions.values[reduction];
        }
    }
    double *columns = open_columns(call, json, names, count, 1);
    if (columns == NULL)
        return TRC_NO_MEMORY;
    memcpy(columns, numbers, count * sizeof *numbers);
    return TRC_OK;
}

/* tensorInfo {name, mode, worker} */

static trc_status start_tensor_info(trc_call *call) {
    return start_value_query(call, TRC_WANT_TYPE);
}

static trc_status answer_tensor_info(trc_call *call, trc_json *json) {
    const trc_catalog *catalog = &call->trial->catalog;
    add_type(json, trc_value_query_answer(call->query));

    trc_filter filter = call->filter;
    filter.worker = trc_lookup_first_worker(call->trial, call->tensor, filter);
    int64_t step_count = 0;
    bool has_values = false;
    bool has_reductions = false;
    trc_sample sample;
    for (size_t cursor = 0; trc_lookup_next_sample(catalog, call->tensor, filter, &cursor, &sample);
         step_count++) {
        has_values |= sample.value != NULL;
        has_reductions |= sample.has_reductions;
    }
    const char *without_values = has_reductions ? "reductions" : "shape";
    trc_json_add_text(json, json->root, "saved", has_values ? "values" : without_values);
    trc_json_add_text(json, json->root, "worker", catalog->workers.texts.items[filter.worker]);
    trc_json_add_integer(json, json->root, "stepCount", step_count);
    return TRC_OK;
}

const trc_method *trc_method_find(const char *name) {
    static const trc_method methods[] = {
        {"refresh", start_refresh, answer_nothing},
        {"info", start_info, answer_info},
        {"steps", NULL, answer_steps},
        {"timeline", NULL, answer_timeline},
        {"stepMode", require_step, answer_step_mode},
        {"collections", NULL, answer_collections},
        {"tensorNames", NULL, answer_tensor_names},
        {"tensorInfo", start_tensor_info, answer_tensor_info},
        {"series", start_series, answer_series},
        {"value", start_value, answer_value},
        {"reductions", start_reductions, answer_reductions},
    };
    for (size_t i = 0; name != NULL && i < TRC_COUNT_OF(methods); i++)
        if (strcmp(name, methods[i].name) == 0)
            return &methods[i];
    return NULL;
}
