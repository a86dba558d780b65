#include "load/tensorboard/survey.h"

#include "base/prose.h"
#include "base/scoped.h"
#include "base/text.h"

#include <string.h>

/* Links can loop, and a data set can lie in a run's folder. */
enum { MAX_FOLDERS = 50000 };

/* NULL if the trial has not been loaded as a log. */
static const trc_tensorboard_log *known_log(const trc_query *query) {
    const trc_loader *loader = query->trial->loader;
    return loader != NULL && loader->match == trc_tensorboard_match ? query->trial->loader_state : NULL;
}

static bool has_been_read(const trc_query *query, const char *folder) {
    const trc_names *paths = &query->trial->catalog.file_paths;
    for (size_t i = 0; i < paths->texts.count; i++)
        if (trc_text_after(paths->texts.items[i], folder) != NULL)
            return true;
    return false;
}

static trc_task_receiver receive_folder;

static trc_status list_inside(trc_log_survey *survey, trc_query *query, const char *path,
                              const trc_reply *listing) {
    const trc_tensorboard_log *log = known_log(query);
    size_t cursor = 0;
    for (const char *name; (name = trc_reply_next_name(listing, &cursor)) != NULL;) {
        if (!trc_is_worth_searching(name) || (path[0] != '\0' && query->requests_made > MAX_FOLDERS))
            continue;
        TRC_SCOPED(trc_prose) inside = {0};
        trc_prose_add(&inside, "%s%s", path, name);
        if (inside.failed)
            return TRC_NO_MEMORY;
        if (log == NULL || trc_names_find(&log->foreign_folders, trc_prose_text(&inside)) == TRC_NO_ID)
            TRC_TRY(
                trc_query_request(query, TRC_REQUEST_LIST, trc_prose_text(&inside), receive_folder, survey));
    }
    return TRC_OK;
}

/* An outage must not pass for a run that has shrunk, but a folder of checkpoints may well be private. */
static trc_status receive_folder(trc_task *task, const trc_reply *reply) {
    trc_log_survey *survey = task->context;
    trc_query *query = task->query;
    const char *path = task->request.path;
    if (reply->outcome == TRC_REPLY_REFUSED &&
        (trc_rank_of_log_folder(path) != TRC_NO_RANK || has_been_read(query, path))) {
        trc_error cause;
        const char *remedy = trc_reply_explain(reply, &cause);
        return TRC_FAIL(&query->error, TRC_IO_ERROR, "%s/%s: %s. %s", query->trial->location, path,
                        cause.message, remedy);
    }
    uint32_t node = 0;
    TRC_TRY(trc_log_tree_add(&survey->tree, path, reply, &node));
    return trc_log_layout_reaches_into(&survey->tree, node) ? list_inside(survey, query, path, reply)
                                                            : TRC_OK;
}

trc_status trc_log_survey_begin(trc_log_survey *survey, trc_query *query, const trc_reply *listing) {
    survey->tree.location = query->trial->location;
    return trc_log_tree_add(&survey->tree, "", listing, &(uint32_t){0});
}

trc_status trc_log_survey_list(trc_log_survey *survey, trc_query *query) {
    const trc_reply listing = trc_log_tree_listing(&survey->tree, 0);
    return list_inside(survey, query, "", &listing);
}

/* A line that has been read whole, and has kept to one tag, needs no second look. */
static trc_status recall_lines(trc_log_tree *tree, const trc_tensorboard_log *log) {
    for (size_t i = 0; log != NULL && !tree->nodes.items[0].may_hold_log && i < log->folders.count; i++) {
        const trc_log_folder *folder = &log->folders.items[i];
        const uint32_t id = trc_names_find(&tree->paths, folder->path);
        if (folder->kind != TRC_LINE_FOLDER || folder->tags.count != 1 || id == TRC_NO_ID ||
            tree->nodes.items[id].is_head_asked)
            continue;
        trc_log_node *node = &tree->nodes.items[id];
        node->is_head_asked = true;
        node->head =
            (trc_log_head){.kinds = TRC_LINE_HEAD, .tag = trc_text_copy(folder->names.texts.items[0])};
        if (node->head.tag == NULL)
            return TRC_NO_MEMORY;
    }
    return TRC_OK;
}

trc_status trc_log_survey_find_layout(trc_log_survey *survey, trc_query *query) {
    trc_log_tree *tree = &survey->tree;
    TRC_TRY(recall_lines(tree, known_log(query)));
    for (uint32_t node = 1; node < tree->nodes.count; node++)
        if (tree->nodes.items[node].is_head_refused && has_been_read(query, trc_log_tree_path(tree, node)))
            return TRC_FAIL(&query->error, TRC_IO_ERROR, "%s/%s: a file in it cannot be read. %s",
                            query->trial->location, trc_log_tree_path(tree, node), TRC_REMEDY_REFUSED);
    return trc_log_layout_find(&survey->tree, query, 0, &survey->layout);
}

/* Such as each checkpoint, and each class of a data set. */
trc_status trc_log_survey_remember(const trc_log_survey *survey, trc_tensorboard_log *log) {
    const trc_log_tree *tree = &survey->tree;
    /* Under a holder, any folder may come to have the log. */
    for (uint32_t node = 1; node < tree->nodes.count && !tree->nodes.items[0].may_hold_log; node++) {
        const char *path = trc_log_tree_path(tree, node);
        if (!tree->nodes.items[node].is_bare && !tree->nodes.items[node].has_log &&
            trc_rank_of_log_folder(path) == TRC_NO_RANK)
            TRC_TRY(trc_names_add(&log->foreign_folders, path, NULL));
    }
    return TRC_OK;
}

void trc_log_survey_release(trc_log_survey *survey) {
    trc_log_layout_release(&survey->layout);
    trc_log_tree_release(&survey->tree);
}
