/* The folders that have been listed, and the heads that have been read, to tell which make one run. A search
 * and a load each grow one, and ask folders.h the same question of it. */
#ifndef TRC_TENSORBOARD_TREE_H
#define TRC_TENSORBOARD_TREE_H

#include "fetch/query.h"
#include "load/tensorboard/head.h"

typedef struct {
    uint32_t parent;
    uint32_t first_child, next_sibling; /* 0, which is the top folder, stands for none */
    unsigned depth;
    trc_bytes listing; /* kept only if it may be a log's */
    bool has_log, has_subfolders;
    bool is_bare; /* it has no files but event files, as the folders that a writer makes */
    bool may_hold_log, is_of_one_job; /* see holder.h */
    bool is_other_run;                /* a trial or a dump */
    bool is_head_asked, is_head_refused;
    uint32_t heads_awaited;
    trc_log_head head;
} trc_log_node;

/* All zeros is empty. */
typedef struct trc_log_tree {
    trc_names paths; /* each but the top's, which is "", ends with '/' */
    TRC_ARRAY(trc_log_node) nodes;
    const char *location;               /* the top's */
    const struct trc_log_tree *earlier; /* optional; its lines need no second look */
} trc_log_tree;

static inline const char *trc_log_tree_path(const trc_log_tree *tree, uint32_t node) {
    return tree->paths.texts.items[node];
}

/* Its parent must have been added. */
trc_status trc_log_tree_add(trc_log_tree *tree, const char *path, const trc_reply *listing, uint32_t *node);

trc_reply trc_log_tree_listing(const trc_log_tree *tree, uint32_t node);

/* Walks the names of a folder's event files, from a cursor of 0. NULL at the end. */
const char *trc_log_tree_next_file(const trc_log_tree *tree, uint32_t node, size_t *cursor);

/* Sets *head to NULL if it has yet to be read, which `query` then does. */
trc_status trc_log_tree_head(trc_log_tree *tree, trc_query *query, uint32_t node, const trc_log_head **head);

/* So that a later tree reads that head again. */
void trc_log_tree_forget_head(trc_log_tree *tree, const char *folder);

void trc_log_tree_release(trc_log_tree *tree);

/* Whether a name in a listing is a folder that may hold runs. */
bool trc_is_worth_searching(const char *name);

/* As tb/, which says only what is in it. */
bool trc_names_a_log_folder(const char *name);

/* Whether a folder has a job's settings, and may have its log further down. */
bool trc_may_hold_log(const trc_reply *listing);

/* Of a name in a listing: train/, training/, and then the folders of evaluation, the likeliest first. */
enum { TRC_TRAIN_RANK = 0, TRC_EVALUATION_RANK = 2, TRC_TEST_RANK = 7, TRC_NO_RANK = 255 };
unsigned trc_rank_of_log_folder(const char *name);

#endif
