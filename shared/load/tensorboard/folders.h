/* Which folders make one TensorBoard run. The answer depends only on what lies in and under the run's own
 * folder, so a search from above and a load of that folder agree. */
#ifndef TRC_TENSORBOARD_FOLDERS_H
#define TRC_TENSORBOARD_FOLDERS_H

#include "load/common/loader.h"
#include "load/tensorboard/tree.h"

typedef enum {
    TRC_WRITER_FOLDER,  /* the run's own, its train/, or the first evaluation beside that */
    TRC_LINE_FOLDER,    /* of one line of add_scalars */
    TRC_SIDE_FOLDER,    /* of another writer of the job, such as metrics/ */
    TRC_RESULTS_FOLDER, /* of add_hparams */
    TRC_BLANK_FOLDER,   /* that may yet become any of these */
} trc_folder_kind;

typedef struct {
    trc_folder_kind kind;
    trc_mode mode;      /* TRC_GLOBAL leaves it to each tag's name */
    const char *path;   /* the tree's, from the layout's base on */
    size_t writer_size; /* of the start of that which is its writer's folder */
    uint32_t node;
    bool is_apart; /* of a second evaluation, such as test/, whose tags would pass for the first's */
    bool leads;    /* the others follow its restarts */
} trc_log_member;

typedef struct {
    TRC_ARRAY(trc_log_member) members; /* in the order in which they are read; none if the folder is no log */
    uint32_t base;                     /* where the log begins: the run's folder, or one that it holds */
    bool is_waiting;                   /* for heads, after which it must be worked out again */
} trc_log_layout;

/* Replaces `layout` with that of the run in the folder `node`. `query` reads the heads that are needed. */
trc_status trc_log_layout_find(trc_log_tree *tree, trc_query *query, uint32_t node, trc_log_layout *layout);

void trc_log_layout_release(trc_log_layout *layout);

/* Adds the paths of the event files that are to be read, from the tree's top on. */
trc_status trc_log_member_files(const trc_log_tree *tree, const trc_log_member *member, trc_names *files);

/* Whether the subfolders of `node` bear on the run in the top folder. */
bool trc_log_layout_reaches_into(const trc_log_tree *tree, uint32_t node);

/* If add_scalars would write `tag` to this folder, below its writer's: the line's key, with a last '/'. Or
 * else NULL. */
const char *trc_line_key(const char *path, const char *tag);

/* See trc_loader. */
trc_match trc_tensorboard_match(const char *folder, const trc_reply *listing);

#endif
