#include "fetch/listing.h"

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
