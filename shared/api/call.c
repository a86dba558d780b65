#include "api/call.h"

#include <stdlib.h>
#include <string.h>

static const trc_method *const method_lists[] = {
    trc_trial_methods,
    trc_tensor_methods,
    trc_survey_methods,
    trc_ops_methods,
    trc_index_methods,
    trc_check_methods,
    trc_sweep_methods,
    trc_group_methods,

    NULL,
};

static const trc_method *find_method(const char *name) {
    for (const trc_method *const *list = method_lists; name != NULL && *list != NULL; list++)
        for (const trc_method *method = *list; method->name != NULL; method++)
            if (strcmp(name, method->name) == 0)
                return method;
    return NULL;
}

static trc_status read_filter(trc_call *call) {
    trc_filter *filter = &call->filter;
    *filter = (trc_filter){TRC_GLOBAL, TRC_ANY_STEP, TRC_NO_ID, 0};

    const cJSON *mode = trc_json_member(call->arguments, "mode");
    if (mode != NULL && !trc_mode_parse(cJSON_GetStringValue(mode), &filter->mode))
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "The mode must be TRAIN, EVAL, PREDICT or GLOBAL.");
    const cJSON *step = trc_json_member(call->arguments, "step");
    if (step != NULL && !trc_call_read_step(call, step, &filter->step))
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "A step must be a whole number%s.",
                        call->trial->traits->has_common_steps ? ", 0 or more" : "");
    const cJSON *repeat = trc_json_member(call->arguments, "repeat");
    int64_t earlier = -1;
    if (repeat != NULL && (!trc_json_read_integer(repeat, &earlier) || earlier >= UINT32_MAX))
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "A repeat must be a whole number, 0 or more.");
    filter->nth = (uint32_t)(earlier + 1);
    const cJSON *worker = trc_json_member(call->arguments, "worker");
    if (worker == NULL)
        return TRC_OK;
    if (!cJSON_IsString(worker))
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT,
                        "A worker is given by its name, such as \"worker_0\".");
    return trc_lookup_worker(call->trial, worker->valuestring, &filter->worker, &call->error);
}

static void drop_query(trc_call *call) {
    trc_query_free(call->query);
    call->query = NULL;
    call->outcome = TRC_OK;
}

static trc_status reload(trc_call *call) {
    call->trial->reloads.is_due = true;
    if (trc_json_member(call->arguments, "reloads") != NULL)
        return TRC_FAIL(&call->error, TRC_OUTDATED, "The trial has changed since it was last refreshed.");
    drop_query(call);
    call->will_retry = true;
    return trc_call_start_reload(call);
}

static trc_status start_method(trc_call *call) {
    TRC_TRY(read_filter(call));
    const trc_status status = call->method->start != NULL ? call->method->start(call) : TRC_OK;
    return status == TRC_OUTDATED ? reload(call) : status;
}

static trc_status retry(trc_call *call) {
    if (call->outcome == TRC_OK)
        trc_call_end_reload(call);
    drop_query(call);
    call->is_load = call->will_retry = false;
    call->reloads++;
    return start_method(call);
}

trc_status trc_call_start_own(trc_call *call, trc_trial *trial, const trc_method *method) {
    *call = (trc_call){.trial = trial, .method = method, .tensor = TRC_NO_ID};
    return start_method(call);
}

trc_status trc_call_start(trc_call *call, trc_trial *trial, const uint8_t *request, size_t size) {
    *call = (trc_call){.trial = trial, .tensor = TRC_NO_ID};
    const uint8_t *json_end = memchr(request, '\0', size);
    const size_t json_size = json_end != NULL ? (size_t)(json_end - request) : size;
    if (json_end != NULL)
        call->payload = (trc_span){json_end + 1, size - json_size - 1};
    size_t fault = 0;
    const trc_status status = trc_json_parse_value((trc_span){request, json_size}, &call->arguments, &fault);
    if (status == TRC_TOO_LARGE)
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT,
                        "The arguments are nested over the limit of %d levels.", TRC_MAX_JSON_DEPTH);
    if (status == TRC_DAMAGED)
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "The arguments are not valid JSON or Unicode.");
    TRC_TRY(status);
    call->method = find_method(trc_json_member_text(call->arguments, "method"));
    if (call->method == NULL)
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "The request names no known method.");
    (void)trc_json_read_integer(trc_json_member(call->arguments, "reloads"), &call->reloads);
    TRC_TRY(trc_trial_set_address(trial, trc_json_member_text(call->arguments, "address")));
    return start_method(call);
}

static bool wants_reload(const trc_call *call) {
    return call->query->wants_reload && trc_call_may_reload(call);
}

/* The query's failure, unless the call can go on from it. */
static trc_status failure_of(trc_call *call) {
    const bool can_go_on = call->will_retry || call->outcome == call->tolerated || wants_reload(call);
    if (call->outcome == TRC_OK || (can_go_on && call->outcome != TRC_NO_MEMORY))
        return TRC_OK;
    call->error = call->query->error;
    return call->outcome;
}

/* Leaves call->query with requests, or with its answer, or NULL. */
static trc_status advance(trc_call *call) {
    while (call->query != NULL) {
        trc_query *query = call->query;
        if (call->outcome == TRC_OK)
            call->outcome = trc_query_step(query);
        TRC_TRY(failure_of(call));
        const bool has_failed = call->outcome != TRC_OK;
        if (!has_failed && query->batch.count > 0)
            break;
        if (!has_failed && query->successor != NULL) {
            call->query = query->successor;
            query->successor = NULL;
            trc_query_free(query);
        } else if (call->will_retry) {
            TRC_TRY(retry(call));
        } else if (wants_reload(call)) {
            TRC_TRY(reload(call));
        } else if (has_failed) {
            drop_query(call);
        } else {
            break;
        }
    }
    return TRC_OK;
}

trc_status trc_call_step(trc_call *call, size_t *request_count) {
    *request_count = 0;
    TRC_TRY(advance(call));
    *request_count = call->query != NULL ? call->query->batch.count : 0;
    if (*request_count > 0 || call->answer_json != NULL)
        return TRC_OK;
    trc_json json = trc_json_begin();
    const trc_status status = call->method->answer != NULL ? call->method->answer(call, &json) : TRC_OK;
    if (status != TRC_OK) {
        trc_json_discard(&json);
        return status;
    }
    return trc_json_finish(&json, &call->answer_json);
}

trc_status trc_call_supply(trc_call *call, size_t batch_index, const trc_reply *reply) {
    if (call->query == NULL)
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "This call has made no requests.");
    /* A failure that the call can go on from waits for the next step, since the host still reads the batch.
     */
    if (call->outcome == TRC_OK)
        call->outcome = trc_query_supply(call->query, batch_index, reply);
    return failure_of(call);
}

void trc_call_release(trc_call *call) {
    trc_query_free(call->query);
    cJSON_Delete(call->arguments);
    cJSON_free(call->answer_json);
    free(call->kept_payload.items);
    free(call->columns);
    free(call->text.items);
    trc_problems_release(&call->problems);
}
