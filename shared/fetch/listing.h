/* For receivers of a folder's listing. */
#ifndef TRC_LISTING_H
#define TRC_LISTING_H

#include "fetch/query.h"

trc_path trc_task_path_inside(const trc_task *task, const char *name);

/* Of the path of a folder's parent, with its last '/'. */
size_t trc_parent_size(const char *path);

/* Notes a refusal as a problem. A folder that has vanished is just empty. */
trc_status trc_task_check_listing(trc_task *task, const trc_reply *reply);

/* Has each numbered folder listed in turn, with the task's context. */
trc_status trc_task_list_numbered_folders(trc_task *task, const trc_reply *reply, trc_task_receiver *receive);

#define TRC_WHAT_A_TRIAL_IS "the folder that holds events/, index/ and collections/"

/* The failure for a trial whose own folder could not be listed. */
trc_status trc_fail_as_unlisted(trc_query *query, const trc_reply *reply);

#endif
