/* The phases: list every folder; work out from the top down which belong to each log; and pass over a sweep's
 * own folder. */
#include "load/runs.h"

#include "base/prose.h"
#include "base/scoped.h"
#include "base/text.h"
#include "digest/manifest.h"
#include "fetch/listing.h"
#include "load/tensorboard/folders.h"
#include "load/tensorboard/loader.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Links can loop, and a data set can lie beside the runs. Shallow folders are searched first. */
enum { MAX_DEPTH = 12, MAX_FOLDERS = 500000, MAX_PATH_SIZE = 2048 };

/* What has been decided of a folder in the tree. */
typedef struct {
    const trc_loader *loader; /* if it is a run */
    bool is_decided;
    bool is_part;  /* of a log above it */
    bool is_alone; /* a log, and no other folder is part of it */
    bool has_runs_below;
} folder;

typedef struct {
    trc_query query;
    trc_runs runs;
    trc_log_tree tree;
    TRC_ARRAY(folder) folders; /* by node */
    size_t folders_listed, folders_missed;
    char first_missed[MAX_PATH_SIZE];
    trc_error why_missed;
    trc_status root_status;
} search;

/* The answer */

static trc_status add_path(trc_names *names, const char *path) {
    char name[MAX_PATH_SIZE];
    snprintf(name, sizeof name, "%.*s", (int)strlen(path) - (path[0] != '\0'), path);
    return trc_names_add(names, name, NULL);
}

static trc_status add_run(search *self, uint32_t node, const trc_loader *loader) {
    TRC_TRY(add_path(&self->runs.paths, trc_log_tree_path(&self->tree, node)));
    return TRC_ARRAY_ADD(&self->runs.loaders, loader);
}

static trc_status add_part(search *self, uint32_t node) {
    TRC_TRY(add_path(&self->runs.parts, trc_log_tree_path(&self->tree, node)));
    return TRC_ARRAY_ADD(&self->runs.part_loaders, &trc_tensorboard_loader);
}

static trc_status receive_roster(trc_task *task, const trc_reply *reply) {
    search *self = (search *)task->query;
    trc_names workers = {0};
    const trc_status status = trc_roster_decode(&task->query->trial->crc, trc_reply_span(reply), &workers);
    const bool is_trial = workers.texts.count > 0;
    trc_names_release(&workers);
    if (status == TRC_NO_MEMORY)
        return status;
    return is_trial ? add_run(self, 0, trc_loaders[0]) : self->root_status;
}

static void warn_of_missed(search *self) {
    trc_error *warning = &self->runs.warning;
    trc_error_set(warning, "%s: runs may be missing. %s was not searched, since %s.",
                  self->query.trial->location, self->first_missed, self->why_missed.message);
    if (self->folders_missed > 1)
        trc_error_append(warning, " The same goes for %s.",
                         trc_counted(self->folders_missed - 1, "other folder").text);
}

static trc_status answer(trc_query *query) {
    search *self = (search *)query;
    for (uint32_t node = 0; node < self->folders.count; node++) {
        const folder *each = &self->folders.items[node];
        const trc_log_node *listed = &self->tree.nodes.items[node];
        const bool holds_only_runs =
            each->is_alone && each->has_runs_below && listed->head.kinds == TRC_BLANK_HEAD;
        if (each->loader != NULL && !holds_only_runs)
            TRC_TRY(add_run(self, node, each->loader));
        else if (holds_only_runs || each->is_part)
            TRC_TRY(add_part(self, node));
    }
    if (self->folders_missed > 0)
        warn_of_missed(self);
    if (self->runs.paths.texts.count > 0)
        return TRC_OK;
    /* A host may list no folders, or answer each with its home page, whose links pass for a listing. */
    return trc_query_request(query, TRC_REQUEST_READ, TRC_ROSTER, receive_roster, NULL);
}

/* Logs */

static trc_status look_at_tops(trc_query *query) {
    search *self = (search *)query;
    query->next_phase = answer;
    for (uint32_t node = (uint32_t)self->folders.count; node-- > 0;) {
        const folder *each = &self->folders.items[node];
        if (node > 0 && (each->loader != NULL || each->has_runs_below))
            self->folders.items[self->tree.nodes.items[node].parent].has_runs_below = true;
        if (each->is_alone && each->has_runs_below)
            TRC_TRY(trc_log_tree_head(&self->tree, query, node, &(const trc_log_head *){NULL}));
    }
    return TRC_OK;
}

/* tensorboardX's loss/train/ is a line of the log above loss/, which then is no run. */
static bool is_available(const search *self, const trc_log_layout *layout) {
    for (size_t i = 0; i < layout->members.count; i++)
        if (self->folders.items[layout->members.items[i].node].is_part)
            return false;
    return layout->members.count > 0;
}

static trc_status decide(search *self, uint32_t node, trc_log_layout *layout) {
    folder *folders = self->folders.items;
    const bool may_be_log = folders[node].loader == NULL && !folders[node].is_part &&
                            self->tree.nodes.items[node].listing.count > 0;
    if (may_be_log)
        TRC_TRY(trc_log_layout_find(&self->tree, &self->query, node, layout));
    folders[node].is_decided = !may_be_log || !layout->is_waiting;
    if (!may_be_log || layout->is_waiting)
        return TRC_OK;
    if (!is_available(self, layout)) {
        folders[node].is_part = layout->members.count > 0;
        return TRC_OK;
    }
    folders[node].loader = &trc_tensorboard_loader;
    folders[node].is_alone = layout->members.count == 1 && layout->members.items[0].node == node;
    for (size_t i = 0; i < layout->members.count; i++)
        folders[layout->members.items[i].node].is_part = layout->members.items[i].node != node;
    return TRC_OK;
}

/* A folder comes after its parent. */
static trc_status find_logs(trc_query *query) {
    search *self = (search *)query;
    TRC_SCOPED(trc_log_layout) layout = {0};
    query->next_phase = look_at_tops;
    for (uint32_t node = 0; node < self->folders.count; node++) {
        if (!self->folders.items[node].is_decided &&
            (node == 0 || self->folders.items[self->tree.nodes.items[node].parent].is_decided))
            TRC_TRY(decide(self, node, &layout));
        if (!self->folders.items[node].is_decided)
            query->next_phase = find_logs;
    }
    return TRC_OK;
}

/* Listing */

/* Of several, the same one is named whichever reply came first. */
static void miss(search *self, const char *path, const char *why) {
    if (self->folders_missed++ > 0 && trc_text_compare(path, self->first_missed) > 0)
        return;
    snprintf(self->first_missed, sizeof self->first_missed, "%s", path);
    trc_error_set(&self->why_missed, "%s", why);
}

static trc_task_receiver receive_folder;

static trc_status list_inside(search *self, uint32_t node, const trc_reply *listing) {
    const char *path = trc_log_tree_path(&self->tree, node);
    size_t cursor = 0;
    for (const char *name; (name = trc_reply_next_name(listing, &cursor)) != NULL;) {
        char inside[MAX_PATH_SIZE];
        if (!trc_is_worth_searching(name))
            continue;
        const bool fits = snprintf(inside, sizeof inside, "%s%s", path, name) < MAX_PATH_SIZE;
        if (!fits || self->tree.nodes.items[node].depth >= MAX_DEPTH)
            miss(self, fits ? inside : path, "it lies too deep. Open a folder that is nearer to it");
        else if (self->folders_listed++ >= MAX_FOLDERS)
            miss(self, inside, "there are too many folders. Open one that holds fewer");
        else
            TRC_TRY(trc_query_request(&self->query, TRC_REQUEST_LIST, inside, receive_folder, NULL));
    }
    return TRC_OK;
}

static const trc_loader *loader_of_run_above(const char *path, const trc_reply *listing) {
    for (const trc_loader *const *each = trc_loaders; *each != NULL; each++)
        if ((*each)->shows_run_above != NULL &&
            (*each)->shows_run_above(path + trc_parent_size(path), listing))
            return *each;
    return NULL;
}

static trc_status receive_folder(trc_task *task, const trc_reply *listing) {
    search *self = (search *)task->query;
    const char *path = task->request.path;
    if (listing->outcome == TRC_REPLY_REFUSED && path[0] != '\0') {
        trc_error cause;
        trc_reply_explain(listing, &cause);
        miss(self, path, cause.message);
    }
    uint32_t node = 0;
    TRC_TRY(trc_log_tree_add(&self->tree, path, listing, &node));
    if (node < self->folders.count) /* a listing had its name twice */
        return TRC_OK;
    TRC_TRY(TRC_ARRAY_ADD(&self->folders, (folder){0}));
    const trc_loader *loader = NULL;
    const trc_match match = trc_match_loader(0, node > 0 ? path : self->tree.location, listing, &loader);
    const trc_loader *above = match != TRC_WHOLE_MATCH ? loader_of_run_above(path, listing) : NULL;
    if (above != NULL) {
        folder *parent = &self->folders.items[self->tree.nodes.items[node].parent];
        parent->loader = parent->loader != NULL ? parent->loader : above;
        return TRC_OK;
    }
    if (match >= TRC_MATCH && loader != &trc_tensorboard_loader)
        self->folders.items[node].loader = loader;
    return match != TRC_WHOLE_MATCH ? list_inside(self, node, listing) : TRC_OK;
}

static trc_status receive_root(trc_task *task, const trc_reply *reply) {
    if (reply->outcome != TRC_REPLY_OK)
        ((search *)task->query)->root_status = trc_fail_as_unlisted(task->query, reply);
    return receive_folder(task, reply);
}

static trc_status list_root(trc_query *query) {
    search *self = (search *)query;
    self->tree.location = query->trial->location;
    query->next_phase = find_logs;
    return trc_query_request(query, TRC_REQUEST_LIST, "", receive_root, NULL);
}

static void release(trc_query *query) {
    search *self = (search *)query;
    trc_names_release(&self->runs.paths);
    trc_names_release(&self->runs.parts);
    trc_log_tree_release(&self->tree);
    free((void *)self->runs.loaders.items);
    free((void *)self->runs.part_loaders.items);
    free(self->folders.items);
}

trc_query *trc_runs_query_new(trc_trial *trial) {
    trc_query *query = trc_query_new(trial, sizeof(search), list_root);
    if (query != NULL)
        query->release = release;
    return query;
}

const trc_runs *trc_runs_query_answer(const trc_query *query) {
    return &((const search *)query)->runs;
}

trc_log_tree *trc_runs_query_tree(trc_query *query) {
    return &((search *)query)->tree;
}
