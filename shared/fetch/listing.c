#include "fetch/listing.h"

#include <string.h>

#include <stdio.h>

trc_path trc_task_path_inside(const trc_task *task, const char *name) {
    trc_path path;
    snprintf(path.text, sizeof path.text, "%s%s", task->request.path, name);
    return path;
}

trc_status trc_task_check_listing(trc_task *task, const trc_reply *reply) {
    return reply->outcome == TRC_REPLY_REFUSED ? trc_task_note_failure(task, reply) : TRC_OK;
}

trc_status trc_task_list_numbered_folders(trc_task *task, const trc_reply *reply,
                                          trc_task_receiver *receive) {
    size_t cursor = 0;
    int64_t number = 0;
    for (const char *name; (name = trc_reply_next_name(reply, &cursor)) != NULL;)
        if (trc_parse_numbered_folder(name, &number))
            TRC_TRY(trc_query_request(task->query, TRC_REQUEST_LIST, trc_task_path_inside(task, name).text,
                                      receive, task->context));
    return trc_task_check_listing(task, reply);
}

trc_status trc_fail_as_unlisted(trc_query *query, const trc_reply *reply) {
    const char *location = query->trial->location;
    if (reply->outcome == TRC_REPLY_UNLISTED)
        return TRC_FAIL(&query->error, TRC_NOT_A_TRIAL, "%s: %.*s", location, (int)reply->size,
                        reply->size > 0 ? (const char *)reply->bytes : "");
    if (reply->outcome == TRC_REPLY_MISSING)
        return TRC_FAIL(&query->error, TRC_NOT_A_TRIAL,
                        "%s: there is no such folder. Check the path: a trial is " TRC_WHAT_A_TRIAL_IS ".",
                        location);
    trc_error cause;
    const char *remedy = trc_reply_explain(reply, &cause);
    return TRC_FAIL(&query->error, TRC_IO_ERROR, "%s: %s. %s", location, cause.message, remedy);
}

size_t trc_parent_size(const char *path) {
    size_t size = strlen(path) - (path[0] != '\0');
    while (size > 0 && path[size - 1] != '/')
        size--;
    return size;
}
