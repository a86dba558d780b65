/* Methods that build a digest. All but indexStep need an open trial, and all but that and indexPlan need the
 * host to have lent it a store. */
#include "api/methods.h"

#include "indexing/digest_update.h"
#include "indexing/step_digest.h"
#include "load/loaders.h"

static trc_status make_plan(trc_call *call, trc_digest_update *update) {
    *update = (trc_digest_update){0};
    const cJSON *now = trc_json_member(call->arguments, "now");
    if (!trc_loader_of(call->trial)->takes_digest)
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT,
                        "%s: this is a %s folder, which is read as it is. Only a trial takes a digest.",
                        call->trial->location, trc_loader_of(call->trial)->name);
    if (call->filter.worker == TRC_NO_ID)
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "A worker is needed.");
    TRC_TRY(trc_worker_check(call->trial->catalog.workers.texts.items[call->filter.worker], &call->error));
    return trc_digest_update_prepare(call->trial, call->filter.worker,
                                     cJSON_IsNumber(now) ? now->valuedouble : 0, update);
}

/* indexPlan {worker} */

static trc_status describe_plan(trc_call *call, trc_json *json, const trc_digest_update *update) {
    static const char *const kinds[] = {[TRC_UPDATE_NOT_NEEDED] = "nothing",
                                        [TRC_UPDATE_NEEDED] = "work",
                                        [TRC_UPDATE_NEEDED_IF_STOPPED] = "workIfStopped",
                                        [TRC_UPDATE_BLOCKED] = "blocked"};
    trc_json_add_text(json, json->root, "kind", kinds[update->kind]);
    trc_json_add_texts(json, json->root, "setAside", &update->set_aside);
    const size_t rows = update->steps.count;
    double *columns =
        trc_call_open_columns(call, json, (const char *[]){"step", "attempt", "attemptStart"}, 3, 3 * rows);
    for (size_t row = 0; columns != NULL && row < rows; row++) {
        columns[row] = (double)update->steps.items[row];
        const uint32_t attempt = trc_manifest_attempt_at(&update->manifest, update->steps.items[row]);
        columns[rows + row] = attempt;
        columns[2 * rows + row] = (double)trc_manifest_attempt_start(&update->manifest, attempt);
    }
    return columns != NULL ? TRC_OK : TRC_NO_MEMORY;
}

static trc_status answer_plan(trc_call *call, trc_json *json) {
    trc_digest_update update;
    trc_status status = make_plan(call, &update);
    if (status == TRC_OK)
        status = describe_plan(call, json, &update);
    trc_digest_update_release(&update);
    return status;
}

/* indexStep {workerName, step, attempt, attemptStart}: the bytes are for indexAdd */

static trc_status start_step(trc_call *call) {
    const char *worker = trc_json_member_text(call->arguments, "workerName");
    int64_t attempt = 0;
    int64_t attempt_start = 0;
    TRC_TRY(trc_call_require_step(call));
    TRC_TRY(trc_worker_check(worker != NULL ? worker : "", &call->error));
    (void)trc_json_read_integer(trc_json_member(call->arguments, "attempt"), &attempt);
    (void)trc_json_read_integer(trc_json_member(call->arguments, "attemptStart"), &attempt_start);
    return trc_call_set_query(call, trc_step_digest_query_new(call->trial, worker, call->filter.step,
                                                              (uint32_t)attempt, attempt_start));
}

static trc_status answer_step(trc_call *call, trc_json *json) {
    (void)json;
    const trc_span record = trc_step_digest_query_answer(call->query);
    call->answer_bytes = record.bytes;
    call->answer_size = record.size;
    return TRC_OK;
}

/* indexBegin {worker, now}, then indexAdd {} with a payload for each step, then indexEnd {complete, whole}:
 * it is complete if it was not interrupted, and whole if it also left out no step */

static trc_status end_unless(trc_call *call, bool goes_on, trc_status status) {
    if (!goes_on) {
        trc_digest_writer_free(call->trial->digest_writer);
        call->trial->digest_writer = NULL;
    }
    return status;
}

static trc_status begin(trc_call *call) {
    trc_trial *trial = call->trial;
    if (trial->store == NULL || trial->digest_writer != NULL)
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "The trial cannot be written to now.");
    trc_digest_update update;
    trc_status status = make_plan(call, &update);
    if (status == TRC_OK && update.kind == TRC_UPDATE_BLOCKED)
        status = TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "A journal that cannot be read is not replaced.");
    if (status == TRC_OK)
        status = trc_digest_update_begin(trial, &update, trial->store, &trial->digest_writer, &call->error);
    trc_digest_update_release(&update);
    return end_unless(call, status == TRC_OK, status);
}

static trc_status require_digest_writer(trc_call *call) {
    return call->trial->digest_writer != NULL
               ? TRC_OK
               : TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "indexBegin comes first.");
}

static trc_status add(trc_call *call) {
    TRC_TRY(require_digest_writer(call));
    const trc_status status = trc_digest_writer_add(call->trial->digest_writer, call->payload, &call->error);
    return end_unless(call, status == TRC_OK, status);
}

static trc_status end(trc_call *call) {
    TRC_TRY(require_digest_writer(call));
    const trc_ending ending = {
        .closed = call->trial->ended && trc_call_flag(call, "complete"),
        .whole_below = trc_call_flag(call, "whole") ? trc_digest_update_end_step(call->trial) : 0};
    return end_unless(call, false,
                      trc_digest_writer_finish(call->trial->digest_writer, ending, &call->error));
}

const trc_method trc_index_methods[] = {
    {"indexPlan", NULL, answer_plan}, {"indexStep", start_step, answer_step},
    {"indexBegin", begin, NULL},      {"indexAdd", add, NULL},
    {"indexEnd", end, NULL},          {NULL, NULL, NULL},
};
