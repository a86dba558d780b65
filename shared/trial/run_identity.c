#include "trial/run_identity.h"

#include <string.h>

/* False if the reply says nothing of the file. One that is missing starts with zeros. */
static bool copy_start(const trc_reply *reply, trc_run_identity *identity) {
    memset(identity->start, 0, sizeof identity->start);
    if (reply->outcome == TRC_REPLY_OK && reply->size > 0)
        memcpy(identity->start, reply->bytes, reply->size);
    return reply->outcome != TRC_REPLY_REFUSED;
}

static trc_status remember_start(trc_task *task, const trc_reply *reply) {
    trc_run_identity *identity = &task->query->trial->identity;
    identity->has_start = copy_start(reply, identity);
    return TRC_OK;
}

static trc_status compare_start(trc_task *task, const trc_reply *reply) {
    trc_run_identity now;
    task->query->trial->identity.has_changed =
        copy_start(reply, &now) &&
        memcmp(now.start, task->query->trial->identity.start, sizeof now.start) != 0;
    return TRC_OK;
}

static trc_status request_start(trc_query *query, trc_task_receiver *receive) {
    const trc_trial *trial = query->trial;
    const trc_request request = {TRC_REQUEST_READ,
                                 trial->catalog.file_paths.texts.items[trial->identity.file], 0,
                                 sizeof trial->identity.start};
    return trc_task_new(query, sizeof(trc_task), request, receive) != NULL ? TRC_OK : TRC_NO_MEMORY;
}

trc_status trc_run_identity_mark(trc_query *query) {
    const trc_catalog *catalog = &query->trial->catalog;
    trc_run_identity *identity = &query->trial->identity;
    size_t end = catalog->listed.count > 0 ? catalog->parts.count : 0;
    while (end > 0 && catalog->parts.items[end - 1].file == TRC_NO_ID)
        end--;
    if (end == 0)
        return TRC_OK;
    const uint32_t latest = catalog->parts.items[end - 1].file;
    if (identity->has_start && identity->file == latest)
        return TRC_OK;
    identity->has_start = false;
    identity->file = latest;
    return request_start(query, remember_start);
}

trc_status trc_run_identity_check(trc_query *query) {
    return query->trial->identity.has_start ? request_start(query, compare_start) : TRC_OK;
}
