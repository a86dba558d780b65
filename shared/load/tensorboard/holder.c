#include "load/tensorboard/holder.h"

#include "fetch/listing.h"

#include <string.h>

static bool is_log(const trc_log_tree *tree, uint32_t node) {
    const trc_log_node *nodes = tree->nodes.items;
    bool is_one = nodes[node].has_log;
    for (uint32_t child = nodes[node].first_child; child != 0 && !is_one; child = nodes[child].next_sibling) {
        const char *path = trc_log_tree_path(tree, child);
        is_one = nodes[child].has_log &&
                 trc_rank_of_log_folder(path + trc_parent_size(path)) < TRC_EVALUATION_RANK;
    }
    return is_one;
}

/* Sets *last to one of them. A run of another format counts as several, since it is never held. */
static size_t count_logs(const trc_log_tree *tree, uint32_t above, /* NOLINT(misc-no-recursion) */
                         unsigned reach, uint32_t *last) {
    const trc_log_node *nodes = tree->nodes.items;
    size_t count = 0;
    for (uint32_t node = nodes[above].first_child; node != 0 && count < 2; node = nodes[node].next_sibling) {
        if (nodes[node].is_other_run) {
            count += 2;
        } else if (is_log(tree, node)) {
            count++;
            *last = node;
        } else if (reach > 1) {
            count += count_logs(tree, node, reach - 1, last);
        }
    }
    return count;
}

/* A config in a project's folder may have been edited since, so the log must be where only one run has it. */
uint32_t trc_log_held_by(const trc_log_tree *tree, uint32_t node) {
    const trc_log_node *holder = &tree->nodes.items[node];
    uint32_t log = node;
    if (!holder->may_hold_log || is_log(tree, node) || count_logs(tree, node, TRC_HOLDER_REACH, &log) != 1)
        return node;
    const char *path = trc_log_tree_path(tree, log) + strlen(trc_log_tree_path(tree, node));
    return holder->is_of_one_job || trc_names_a_log_folder(path) ? log : node;
}
