#include "load/tensorboard/tree.h"

#include "base/prose.h"
#include "base/scoped.h"
#include "base/text.h"
#include "fetch/listing.h"
#include "load/log/paths.h"
#include "load/smdebug/match.h"
#include "load/tensorboard/side_files.h"

#include <stdlib.h>
#include <string.h>

static bool is_among(const char *name, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

bool trc_is_worth_searching(const char *name) {
    static const char *const barren[] = {"node_modules/", "site-packages/", "__pycache__/", "__MACOSX/",
                                         "lost+found/"};
    return trc_text_ends_with(name, "/") && name[0] != '.' && !is_among(name, barren, TRC_COUNT_OF(barren)) &&
           trc_text_is_utf8(name);
}

unsigned trc_rank_of_log_folder(const char *name) {
    static const char *const words[] = {"train/", "training/",   "validation/", "valid/",  "val/",
                                        "eval/",  "evaluation/", "test/",       "testing/"};
    const size_t size = strlen(name);
    for (unsigned rank = 0; rank < TRC_COUNT_OF(words); rank++)
        if (size == strlen(words[rank]) && trc_text_has(name, words[rank]))
            return rank;
    return TRC_NO_RANK;
}

bool trc_names_a_log_folder(const char *name) {
    static const char *const names[] = {"tb/",          "tb_log/",           "tb_logs/",  "tf_logs/",
                                        "tensorboard/", "tensorboard_logs/", "summaries/"};
    return is_among(name, names, TRC_COUNT_OF(names));
}

bool trc_may_hold_log(const trc_reply *listing) {
    const trc_side_file_set files = trc_side_files_listed(listing);
    bool may_hold = (files & TRC_FILES_OF_ONE_JOB) != 0;
    size_t cursor = 0;
    for (const char *name; files != 0 && !may_hold && (name = trc_reply_next_name(listing, &cursor)) != NULL;)
        may_hold = trc_names_a_log_folder(name);
    return may_hold;
}

/* What file managers, sync tools and web hosts leave in any folder. */
static bool is_litter(const char *name) {
    static const char *const names[] = {"Thumbs.db", "desktop.ini", "index.html"};
    return trc_is_temporary_name(name) || is_among(name, names, TRC_COUNT_OF(names));
}

static const char *folder_of(const trc_log_tree *tree, uint32_t node) {
    return node > 0 ? trc_log_tree_path(tree, node) : tree->location;
}

static trc_status link_to_parent(trc_log_tree *tree, uint32_t node) {
    const char *path = trc_log_tree_path(tree, node);
    TRC_SCOPED(trc_prose) above = {0};
    trc_prose_append(&above, path, trc_parent_size(path));
    if (above.failed)
        return TRC_NO_MEMORY;
    tree->nodes.items[node].parent = trc_names_find(&tree->paths, trc_prose_text(&above));
    trc_log_node *parent = &tree->nodes.items[tree->nodes.items[node].parent];
    tree->nodes.items[node].depth = parent->depth + 1;
    tree->nodes.items[node].next_sibling = parent->first_child;
    parent->first_child = node;
    return TRC_OK;
}

trc_status trc_log_tree_add(trc_log_tree *tree, const char *path, const trc_reply *listing, uint32_t *node) {
    const size_t count = tree->nodes.count;
    TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&tree->paths, &tree->nodes, path, node));
    if (*node < count)
        return TRC_OK;
    trc_log_node *self = &tree->nodes.items[*node];
    self->is_other_run = trc_smdebug_match(path, listing) == TRC_WHOLE_MATCH;
    self->is_bare = !self->is_other_run;
    bool has_training = false;
    size_t cursor = 0;
    for (const char *name; (name = trc_reply_next_name(listing, &cursor)) != NULL;) {
        if (trc_text_ends_with(name, "/")) {
            self->has_subfolders |= trc_is_worth_searching(name);
            has_training |= trc_rank_of_log_folder(name) < TRC_EVALUATION_RANK;
        } else if (trc_is_log_file(folder_of(tree, *node), name)) {
            self->has_log = true;
            self->is_other_run |= trc_text_after(name, "tfdbg_events.") != NULL;
        } else {
            self->is_bare = self->is_bare && is_litter(name);
        }
    }
    self->may_hold_log = !self->has_log && self->has_subfolders && trc_may_hold_log(listing);
    self->is_of_one_job = self->may_hold_log && (trc_side_files_listed(listing) & TRC_FILES_OF_ONE_JOB) != 0;
    if (self->has_log || has_training || self->may_hold_log)
        TRC_TRY(trc_bytes_append(&self->listing, listing->bytes, listing->size));
    return *node > 0 ? link_to_parent(tree, *node) : TRC_OK;
}

trc_reply trc_log_tree_listing(const trc_log_tree *tree, uint32_t node) {
    const trc_bytes *listing = &tree->nodes.items[node].listing;
    return (trc_reply){TRC_REPLY_OK, listing->items, listing->count};
}

const char *trc_log_tree_next_file(const trc_log_tree *tree, uint32_t node, size_t *cursor) {
    const trc_reply listing = trc_log_tree_listing(tree, node);
    const char *name = NULL;
    do
        name = trc_reply_next_name(&listing, cursor);
    while (name != NULL && !trc_is_log_file(folder_of(tree, node), name));
    return name;
}

typedef struct {
    trc_task task;
    trc_log_tree *tree;
    uint32_t node;
} head_task;

/* A folder with a file that cannot be read stays a run of its own, whose load then tells of that. */
static trc_status receive_head(trc_task *task, const trc_reply *reply) {
    const head_task *self = (head_task *)task;
    trc_log_node *node = &self->tree->nodes.items[self->node];
    node->heads_awaited--;
    if (reply->outcome == TRC_REPLY_OK)
        return trc_log_head_take(&node->head, &task->query->trial->crc, trc_reply_span(reply));
    node->is_head_refused |= reply->outcome == TRC_REPLY_REFUSED;
    node->head.kinds |= TRC_OTHER_HEAD;
    return TRC_OK;
}

static trc_status ask_for_head(trc_log_tree *tree, trc_query *query, uint32_t node, const char *name) {
    TRC_SCOPED(trc_prose) path = {0};
    trc_prose_add(&path, "%s%s", trc_log_tree_path(tree, node), name);
    const trc_request request = {TRC_REQUEST_READ, trc_prose_text(&path), 0, TRC_HEAD_SIZE};
    head_task *task = path.failed ? NULL : trc_task_new(query, sizeof *task, request, receive_head);
    if (task == NULL)
        return TRC_NO_MEMORY;
    task->tree = tree;
    task->node = node;
    tree->nodes.items[node].heads_awaited++;
    return TRC_OK;
}

static trc_status recall_line(trc_log_tree *tree, uint32_t node) {
    const trc_log_tree *earlier = tree->earlier;
    const uint32_t id =
        earlier != NULL ? trc_names_find(&earlier->paths, trc_log_tree_path(tree, node)) : TRC_NO_ID;
    if (id == TRC_NO_ID)
        return TRC_OK;
    const trc_log_node *known = &earlier->nodes.items[id];
    trc_log_node *self = &tree->nodes.items[node];
    if (!known->is_head_asked || known->head.kinds != TRC_LINE_HEAD ||
        known->listing.count != self->listing.count ||
        memcmp(known->listing.items, self->listing.items, self->listing.count) != 0)
        return TRC_OK;
    self->is_head_asked = true;
    self->head = known->head;
    self->head.tag = trc_text_copy(known->head.tag);
    return self->head.tag != NULL ? TRC_OK : TRC_NO_MEMORY;
}

void trc_log_tree_forget_head(trc_log_tree *tree, const char *folder) {
    const uint32_t id = trc_names_find(&tree->paths, folder);
    if (id != TRC_NO_ID)
        tree->nodes.items[id].is_head_asked = false;
}

trc_status trc_log_tree_head(trc_log_tree *tree, trc_query *query, uint32_t node, const trc_log_head **head) {
    trc_log_node *self = &tree->nodes.items[node];
    if (!self->is_head_asked)
        TRC_TRY(recall_line(tree, node));
    size_t cursor = 0;
    for (const char *name;
         !self->is_head_asked && (name = trc_log_tree_next_file(tree, node, &cursor)) != NULL;)
        TRC_TRY(ask_for_head(tree, query, node, name));
    self->is_head_asked = true;
    *head = self->heads_awaited == 0 ? &self->head : NULL;
    return TRC_OK;
}

void trc_log_tree_release(trc_log_tree *tree) {
    for (size_t i = 0; i < tree->nodes.count; i++) {
        free(tree->nodes.items[i].listing.items);
        free(tree->nodes.items[i].head.tag);
        trc_head_settings_release(&tree->nodes.items[i].head.settings);
    }
    free(tree->nodes.items);
    trc_names_release(&tree->paths);
}
