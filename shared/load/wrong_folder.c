#include "load/wrong_folder.h"

#include "base/text.h"
#include "fetch/listing.h"
#include "format/paths.h"
#include "load/loaders.h"

#include <string.h>

enum { MAX_FOLDERS_SEARCHED = 64 };

typedef enum {
    HOLDS_NOTHING,
    HOLDS_OTHER_FILES,
    HOLDS_OTHER_FORMAT,
    HOLDS_TRIAL_SKELETON,
    HOLDS_NUMBERED_FOLDERS,
    HOLDS_STEP_FILES,
} folder_content;

static folder_content classify_name(const char *name) {
    int64_t number = 0;
    trc_worker_name worker;
    if (name[0] == '.')
        return HOLDS_NOTHING;
    if (trc_parse_step_file(name, TRC_EVENTS_SUFFIX, &number, &worker) ||
        trc_parse_step_file(name, TRC_INDEX_SUFFIX, &number, &worker) ||
        trc_parse_collections_file(name, &worker))
        return HOLDS_STEP_FILES;
    if (trc_parse_numbered_folder(name, &number) && name[0] == '0')
        return HOLDS_NUMBERED_FOLDERS;
    if (strcmp(name, TRC_EVENTS_FOLDER) == 0 || strcmp(name, TRC_COLLECTIONS_FOLDER) == 0 ||
        strcmp(name, TRC_DIGEST_FOLDER) == 0 || strcmp(name, TRC_END_MARKER) == 0)
        return HOLDS_TRIAL_SKELETON;
    return HOLDS_OTHER_FILES;
}

/* The most telling name decides. */
static folder_content classify(const trc_reply *listing) {
    const trc_loader *other = NULL;
    folder_content content =
        trc_match_loader(1, "", listing, &other) != TRC_NO_MATCH ? HOLDS_OTHER_FORMAT : HOLDS_NOTHING;
    size_t cursor = 0;
    for (const char *name; (name = trc_reply_next_name(listing, &cursor)) != NULL;) {
        const folder_content sign = classify_name(name);
        if (sign > content)
            content = sign;
    }
    return content;
}

/* Until the last phase, the query's message gathers the names of the runs found. */
static trc_status receive_subfolder(trc_task *task, const trc_reply *reply) {
    trc_error *found = &task->query->error;
    const char *path = task->request.path;
    const folder_content content = classify(reply);
    if ((content == HOLDS_TRIAL_SKELETON || content == HOLDS_OTHER_FORMAT) &&
        strlen(found->message) + strlen(path) < sizeof found->message / 4)
        trc_error_append(found, "%s%.*s", found->message[0] != '\0' ? ", " : "", (int)strlen(path) - 1, path);
    return TRC_OK;
}

static trc_status conclude(trc_query *query) {
    const trc_error found = query->error;
    const char *location = query->trial->location;
    if (found.message[0] != '\0')
        return TRC_FAIL(
            &query->error, TRC_NOT_A_TRIAL,
            "%s: this folder is one level above a trial or a log. Open one of those inside it: %s.", location,
            found.message);
    return TRC_FAIL(&query->error, TRC_NOT_A_TRIAL,
                    "%s: this folder is not a trial. Open " TRC_WHAT_A_TRIAL_IS ", or one with %s.", location,
                    trc_other_formats);
}

static trc_status search_subfolders(trc_query *query, const trc_reply *listing) {
    query->error.message[0] = '\0';
    query->next_phase = conclude;
    size_t cursor = 0;
    size_t searched = 0;
    for (const char *name;
         searched < MAX_FOLDERS_SEARCHED && (name = trc_reply_next_name(listing, &cursor)) != NULL;) {
        if (name[0] != '.' && trc_text_ends_with(name, "/")) {
            TRC_TRY(trc_query_request(query, TRC_REQUEST_LIST, name, receive_subfolder, NULL));
            searched++;
        }
    }
    return TRC_OK;
}

static trc_status receive_root(trc_task *task, const trc_reply *reply) {
    static const char *const explanations[] = {
        [HOLDS_NOTHING] =
            "the folder is empty. If the job has only just started, try again once it has saved a "
            "step; otherwise check the output folder that it was given.",
        [HOLDS_TRIAL_SKELETON] =
            "nothing has been recorded in this trial. If the job or a copy is running, try again once it "
            "has saved a step; otherwise check what its hook was told to save.",
        [HOLDS_NUMBERED_FOLDERS] = "this folder is inside a trial. Open its parent, " TRC_WHAT_A_TRIAL_IS ".",
        [HOLDS_STEP_FILES] = "this folder is inside a trial. Go two levels up, to " TRC_WHAT_A_TRIAL_IS ".",
    };
    trc_query *query = task->query;
    const char *location = query->trial->location;
    if (reply->outcome != TRC_REPLY_OK)
        return trc_fail_as_unlisted(query, reply);
    const folder_content content = classify(reply);
    if (content == HOLDS_OTHER_FILES || content == HOLDS_OTHER_FORMAT)
        return search_subfolders(query, reply);
    return TRC_FAIL(&query->error, TRC_NOT_A_TRIAL, "%s: %s", location, explanations[content]);
}

trc_status trc_wrong_folder_explain(trc_query *query) {
    /* A folder inside that could not be listed says more than any guess. */
    TRC_TRY(trc_query_fail_at_first_problem(query));
    return trc_query_request(query, TRC_REQUEST_LIST, "", receive_root, NULL);
}
