/* indexStep {workerName, step, attempt, attemptStart}: the bytes are the step's journal record. The threads
 * of `trialscope index` call it, each on a trial that has not been loaded. */
#include "api/methods.h"

#include "indexing/step_digest.h"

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

const trc_method trc_index_methods[] = {{"indexStep", start_step, answer_step}, {NULL, NULL, NULL}};
