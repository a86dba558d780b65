/* Methods that copy a run without its data, into a store that the host has lent the trial. */
#include "api/methods.h"

#include "load/loaders.h"
#include "packing/digest_copy.h"

static trc_status require_store(trc_call *call, bool is_possible) {
    if (call->trial->store == NULL || !is_possible)
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "This run cannot be copied in that way.");
    return TRC_OK;
}

/* packLog {} */

static trc_status start_log(trc_call *call) {
    const trc_loader *loader = trc_loader_of(call->trial);
    TRC_TRY(require_store(call, loader->copy_without_data != NULL));
    return trc_call_set_query(call, loader->copy_without_data(call->trial));
}

/* packDigest {worker, now}, then packStep {} with a payload for each step of indexPlan, then indexEnd */

static trc_status start_digest(trc_call *call) {
    TRC_TRY(require_store(call, trc_loader_of(call->trial)->takes_digest));
    if (call->filter.worker == TRC_NO_ID)
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "A worker is needed.");
    TRC_TRY(trc_worker_check(call->trial->catalog.workers.texts.items[call->filter.worker], &call->error));
    const cJSON *now = trc_json_member(call->arguments, "now");
    return trc_call_set_query(call, trc_digest_copy_query_new(call->trial, call->filter.worker,
                                                              cJSON_IsNumber(now) ? now->valuedouble : 0));
}

static trc_status answer_digest(trc_call *call, trc_json *json) {
    trc_json_add_texts(json, json->root, "unchanged", trc_digest_copy_unchanged_segments(call->query));
    const char *worker = call->trial->catalog.workers.texts.items[call->filter.worker];
    trc_json_add_text_copy(json, json->root, "collections", trc_path_of_collections(worker).text);
    return TRC_OK;
}

static trc_status add_step(trc_call *call) {
    if (call->trial->digest_writer == NULL)
        return TRC_FAIL(&call->error, TRC_BAD_ARGUMENT, "packDigest comes first.");
    return trc_digest_copy_add_step(call->trial, call->payload, &call->error);
}

const trc_method trc_pack_methods[] = {
    {"packLog", start_log, NULL},
    {"packDigest", start_digest, answer_digest},
    {"packStep", add_step, NULL},
    {NULL, NULL, NULL},
};
