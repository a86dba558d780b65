#include "load/load.h"

#include "fetch/listing.h"
#include "load/wrong_folder.h"

static trc_status succeed(trc_query *query, const trc_loader *loader, const trc_reply *listing) {
    const trc_load_options options = {TRC_LOAD_AFRESH, trc_wrong_folder_explain, NULL};
    return loader->load(query->trial, options, listing, &query->successor);
}

static trc_status hand_over(trc_query *query, const trc_reply *listing) {
    const trc_loader *loader = trc_loaders[0];
    trc_match_loader(0, query->trial->location, listing, &loader);
    return loader != trc_loaders[0] ? succeed(query, loader, listing) : TRC_OK;
}

/* The folder may have become another loader's. */
static trc_status receive_root(trc_task *task, const trc_reply *reply) {
    const trc_loader *loader = task->query->trial->loader;
    if (reply->outcome != TRC_REPLY_OK)
        return trc_fail_as_unlisted(task->query, reply);
    trc_match_loader(1, task->query->trial->location, reply, &loader);
    return succeed(task->query, loader, reply);
}

static trc_status list_root(trc_query *query) {
    return trc_query_request(query, TRC_REQUEST_LIST, "", receive_root, NULL);
}

trc_status trc_load(trc_trial *trial, trc_load_kind kind, bool only_default, trc_query **query) {
    if (trial->loader != NULL) {
        *query = trc_query_new(trial, sizeof **query, list_root);
        return *query != NULL ? TRC_OK : TRC_NO_MEMORY;
    }
    const bool is_opening = !trial->is_listed && trial->catalog.workers.texts.count == 0;
    const trc_load_options options = {kind, trc_wrong_folder_explain,
                                      is_opening && !only_default ? hand_over : NULL};
    return trc_loaders[0]->load(trial, options, NULL, query);
}

static trc_status receive_root_of_log(trc_task *task, const trc_reply *reply) {
    trc_query *query = task->query;
    if (reply->outcome == TRC_REPLY_OK)
        TRC_TRY(hand_over(query, reply));
    return query->successor != NULL ? TRC_OK
                                    : trc_load(query->trial, TRC_LOAD_AFRESH, false, &query->successor);
}

trc_status trc_load_likely_log(trc_trial *trial, trc_query **query) {
    if (trial->loader != NULL || trial->catalog.workers.texts.count > 0)
        return trc_load(trial, TRC_LOAD_AFRESH, false, query);
    *query = trc_query_new(trial, sizeof **query, NULL);
    return *query != NULL ? trc_query_request(*query, TRC_REQUEST_LIST, "", receive_root_of_log, NULL)
                          : TRC_NO_MEMORY;
}
