#include "api/methods.h"

#include <math.h>
#include <stdlib.h>

/* A fast job can merge its segments again while a reader is catching up. */
enum { MOST_RELOADS = 8 };

/* After a reload that has failed, the answer says what it can without one. */
bool trc_call_may_reload(const trc_call *call) {
    return !call->is_load && call->reloads < MOST_RELOADS &&
           !(call->reloads > 0 && call->trial->reloads.has_failed);
}

bool trc_call_flag(const trc_call *call, const char *key) {
    return trc_json_member_is_true(call->arguments, key);
}

trc_status trc_call_keep_payload(trc_call *call) {
    if (call->kept_payload.count < call->payload.size)
        TRC_TRY(trc_bytes_append(&call->kept_payload, call->payload.bytes, call->payload.size));
    call->payload = trc_span_of(&call->kept_payload);
    return TRC_OK;
}

trc_status trc_call_read_limit(trc_call *call, const char *key, int64_t *limit) {
    const cJSON *given = trc_json_member(call->arguments, key);
    if (given != NULL && (!trc_json_read_integer(given, limit) || *limit == 0))
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "%s must be a whole number, 1 or more.", key);
    return TRC_OK;
}

bool trc_read_pair(const cJSON *item, int64_t *first, int64_t *second) {
    return cJSON_IsArray(item) && cJSON_GetArraySize(item) == 2 &&
           trc_json_read_integer(item->child, first) && trc_json_read_integer(item->child->next, second);
}

bool trc_call_read_step(const trc_call *call, const cJSON *item, int64_t *step) {
    if (call->trial->traits->has_common_steps)
        return trc_json_read_integer(item, step);
    if (!cJSON_IsNumber(item) || !(fabs(item->valuedouble) <= (double)TRC_MAX_LOG_STEP))
        return false;
    *step = (int64_t)item->valuedouble;
    return (double)*step == item->valuedouble;
}

trc_status trc_call_read_span(trc_call *call, trc_step_span *span) {
    const cJSON *given = trc_json_member(call->arguments, "globalSteps");
    *span = TRC_ALL_STEPS;
    if (given != NULL && !(cJSON_IsArray(given) && cJSON_GetArraySize(given) == 2 &&
                           trc_call_read_step(call, given->child, &span->first) &&
                           trc_call_read_step(call, given->child->next, &span->last)))
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT,
                        "globalSteps must be a list of a first and a last step.");
    return TRC_OK;
}

trc_status trc_call_set_query(trc_call *call, trc_query *query) {
    call->query = query;
    return query != NULL ? TRC_OK : TRC_NO_MEMORY;
}

trc_status trc_call_require_step(trc_call *call) {
    if (call->filter.step == TRC_ANY_STEP)
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "A step is needed.");
    return TRC_OK;
}

double *trc_call_open_columns(trc_call *call, trc_json *json, const char **names, size_t column_count,
                              size_t cell_count) {
    trc_json_add_texts(json, json->root, "columns", &(trc_texts){.items = names, .count = column_count});
    call->columns = calloc(cell_count + 1, sizeof(double));
    call->answer_bytes = call->columns;
    call->answer_size = cell_count * sizeof(double);
    return call->columns;
}

double *trc_call_open_uneven_columns(trc_call *call, trc_json *json, const char **names,
                                     const size_t *lengths, size_t column_count) {
    cJSON *listed = trc_json_add_array(json, json->root, "lengths");
    size_t cell_count = 0;
    for (size_t i = 0; i < column_count; i++) {
        trc_json_add_integer(json, listed, NULL, (int64_t)lengths[i]);
        cell_count += lengths[i];
    }
    return trc_call_open_columns(call, json, names, column_count, cell_count);
}

static const char *most_saved(const trc_sample *sample) {
    if (sample->kinds & TRC_HAS_VALUE)
        return sample->has_stored_value ? "values" : "statistics";
    return sample->kinds & TRC_HAS_REDUCTIONS ? "reductions" : "shape";
}

static const char *or_null(const char *text) {
    return text[0] != '\0' ? text : NULL;
}

void trc_add_description(trc_json *json, cJSON *object, const trc_description *said) {
    trc_json_add_text(json, object, "module", or_null(said->module));
    if (said->of[0] != '\0')
        trc_json_add_text(json, object, "of", said->of);
    if (said->op[0] != '\0')
        trc_json_add_text(json, object, "op", said->op);
    if (said->op[0] != '\0' || said->source[0] != '\0')
        trc_json_add_text(json, object, "source", or_null(said->source));
}

void trc_add_what_was_saved(trc_json *json, cJSON *object, const trc_sample *sample,
                            const trc_description *said) {
    trc_json_add_text(json, object, "saved", most_saved(sample));
    trc_json_add_text(json, object, "role", or_null(said->role));
    trc_add_description(json, object, said);
}

void trc_add_mode_names(trc_json *json) {
    cJSON *modes = trc_json_add_array(json, json->root, "modes");
    for (trc_mode mode = TRC_TRAIN; mode <= TRC_GLOBAL; mode++)
        trc_json_add_text(json, modes, NULL, trc_mode_name(mode));
}
