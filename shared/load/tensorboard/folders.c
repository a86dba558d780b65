#include "load/tensorboard/folders.h"

#include "base/prose.h"
#include "base/scoped.h"
#include "base/text.h"
#include "catalog/guess.h"
#include "load/log/paths.h"
#include "load/tensorboard/holder.h"

#include <stdlib.h>
#include <string.h>

/* How far below a run its writers make folders. */
enum { REACH = 8 };

typedef struct {
    trc_log_tree *tree;
    trc_query *query;
    uint32_t root;
    trc_log_layout *layout;
    size_t writer_count; /* they are the first members */
    uint32_t training;   /* its train/, or 0 */
    bool has_other_runs;
} survey;

trc_match trc_tensorboard_match(const char *folder, const trc_reply *listing) {
    trc_match match = TRC_NO_MATCH;
    size_t cursor = 0;
    for (const char *name; (name = trc_reply_next_name(listing, &cursor)) != NULL;) {
        if (trc_is_log_file(folder, name))
            return TRC_MATCH;
        if (trc_rank_of_log_folder(name) < TRC_EVALUATION_RANK)
            match = TRC_WEAK_MATCH;
    }
    return trc_may_hold_log(listing) ? TRC_WEAK_MATCH : match;
}

/* PyTorch makes "a_b_key" of the tag "a/b". tensorboardX makes "a/b/key", and puts '_' in the tag for each
 * character that it does not allow there. */
const char *trc_line_key(const char *path, const char *tag) {
    for (uint32_t point = 0; *tag != '\0'; tag++) {
        const bool is_same = *path == *tag || (*tag == '/' && *path == '_');
        const bool is_cleaned = *tag == '_' && *path != '/' && *path != '\0';
        const size_t size = is_same ? 1 : is_cleaned ? trc_text_decode(path, &point) : 0;
        if (size == 0)
            return NULL;
        if (tag[1] == '\0' && *tag == '/' && *path == '/')
            return path + 1;
        path += size;
    }
    return *path == '_' || *path == '/' ? path + 1 : NULL;
}

static const trc_log_node *node_of(const survey *self, uint32_t node) {
    return &self->tree->nodes.items[node];
}

static const char *path_of(const survey *self, uint32_t node) {
    return trc_log_tree_path(self->tree, node) + strlen(trc_log_tree_path(self->tree, self->root));
}

/* NULL while it is awaited. */
static trc_status find_head(survey *self, uint32_t node, const trc_log_head **head) {
    TRC_TRY(trc_log_tree_head(self->tree, self->query, node, head));
    self->layout->is_waiting |= *head == NULL;
    return TRC_OK;
}

/* The writers' own folders */

static trc_status add_writer(survey *self, uint32_t node, trc_log_member member) {
    member.node = node;
    member.path = path_of(self, node);
    member.writer_size = strlen(member.path);
    self->writer_count++;
    if (member.mode == TRC_TRAIN && node != self->root)
        self->training = node;
    return TRC_ARRAY_ADD(&self->layout->members, member);
}

static unsigned rank_of(const survey *self, uint32_t node) {
    return node_of(self, node)->has_log ? trc_rank_of_log_folder(path_of(self, node)) : TRC_NO_RANK;
}

/* The first that a subfolder has, from `least` on. */
static unsigned first_rank(const survey *self, unsigned least) {
    unsigned first = TRC_NO_RANK;
    for (uint32_t child = node_of(self, self->root)->first_child; child != 0;
         child = node_of(self, child)->next_sibling)
        if (rank_of(self, child) >= least && rank_of(self, child) < first)
            first = rank_of(self, child);
    return first;
}

static trc_status add_ranked(survey *self, unsigned least, unsigned most, trc_log_member member) {
    for (uint32_t child = node_of(self, self->root)->first_child; child != 0;
         child = node_of(self, child)->next_sibling)
        if (rank_of(self, child) >= least && rank_of(self, child) <= most)
            TRC_TRY(add_writer(self, child, member));
    return TRC_OK;
}

/* An Estimator trains in the folder above its eval/. But test/ there is as likely to be a run that someone
 * tried, and training/ alone is a run's name. */
static trc_status add_writers(survey *self) {
    const bool has_log = node_of(self, self->root)->has_log;
    const unsigned training = first_rank(self, TRC_TRAIN_RANK);
    const unsigned evaluation = first_rank(self, TRC_EVALUATION_RANK);
    const bool trains_below =
        training == TRC_TRAIN_RANK || (training < TRC_EVALUATION_RANK && evaluation != TRC_NO_RANK);
    const bool trains_here = !trains_below && has_log && evaluation < TRC_TEST_RANK;
    if (trains_below)
        TRC_TRY(add_ranked(self, training, training, (trc_log_member){.mode = TRC_TRAIN}));
    if (has_log)
        TRC_TRY(add_writer(self, self->root, (trc_log_member){.mode = trains_here ? TRC_TRAIN : TRC_GLOBAL}));
    if (evaluation == TRC_NO_RANK || (!trains_below && !trains_here))
        return TRC_OK;
    TRC_TRY(add_ranked(self, evaluation, evaluation, (trc_log_member){.mode = TRC_EVAL}));
    return add_ranked(self, evaluation + 1, TRC_NO_RANK - 1,
                      (trc_log_member){.kind = TRC_SIDE_FOLDER, .mode = TRC_EVAL, .is_apart = true});
}

static bool is_writer(const survey *self, uint32_t node) {
    for (size_t i = 0; i < self->writer_count; i++)
        if (self->layout->members.items[i].node == node)
            return true;
    return false;
}

/* What lies below them */

/* TensorFlow 2 names a file "events.out.tfevents.TIME.HOST.PID.COUNT.v2". This is "HOST.PID", or empty. */
static trc_span process_of(const char *name) {
    const char *time = trc_text_after(name, "events.out.tfevents.");
    const char *start = time != NULL ? strchr(time, '.') : NULL;
    if (start == NULL || !trc_text_ends_with(start, ".v2"))
        return (trc_span){0};
    const char *end = start + strlen(start) - strlen(".v2");
    for (bool is_at_dot = false; end > start && !is_at_dot; is_at_dot = *end == '.')
        end--;
    return (trc_span){(const uint8_t *)start, (size_t)(end - start)};
}

static bool shares_a_process(const trc_log_tree *tree, uint32_t node, uint32_t other) {
    size_t cursor = 0;
    for (const char *name; (name = trc_log_tree_next_file(tree, node, &cursor)) != NULL;) {
        const trc_span process = process_of(name);
        size_t other_cursor = 0;
        while (process.size > 0 && (name = trc_log_tree_next_file(tree, other, &other_cursor)) != NULL) {
            const trc_span its = process_of(name);
            if (its.bytes != NULL && its.size == process.size &&
                memcmp(its.bytes, process.bytes, process.size) == 0)
                return true;
        }
    }
    return false;
}

/* As a Keras callback's writer beside train/ is, whatever its name. */
static bool is_side(const survey *self, uint32_t node, const trc_log_head *head) {
    static const char *const names[] = {"metrics", "scalars", "hparams", "images",    "image",
                                        "plots",   "text",    "graph",   "histograms"};
    const trc_log_node *folder = node_of(self, node);
    if (folder->depth != node_of(self, self->root)->depth + 1 || rank_of(self, node) != TRC_NO_RANK ||
        (folder->has_subfolders && head->has_loss))
        return false;
    for (size_t i = 0; i < TRC_COUNT_OF(names); i++) {
        const char *rest = trc_text_after(path_of(self, node), names[i]);
        if (rest != NULL && strcmp(rest, "/") == 0)
            return self->training != 0 || !head->has_loss;
    }
    return self->training != 0 && !head->has_loss && !folder->has_subfolders &&
           shares_a_process(self->tree, node, self->training);
}

static bool is_under_writer(const survey *self, const trc_log_member *member) {
    return member->writer_size > 0 || node_of(self, self->root)->has_log;
}

/* False for a run of its own. A folder with results and a blank file has had a writer opened on it. */
static bool classify(const survey *self, const trc_log_head *head, trc_log_member *member) {
    const bool has_writer = is_under_writer(self, member);
    if (has_writer && (head->kinds & ~(unsigned)TRC_BLANK_HEAD) == TRC_LINE_HEAD &&
        trc_line_key(member->path + member->writer_size, head->tag) != NULL)
        member->kind = TRC_LINE_FOLDER;
    else if (has_writer && head->kinds == TRC_RESULTS_HEAD)
        member->kind = TRC_RESULTS_FOLDER;
    else if (is_side(self, member->node, head))
        member->kind = TRC_SIDE_FOLDER;
    else if (head->kinds == TRC_BLANK_HEAD && !node_of(self, member->node)->has_subfolders)
        member->kind = TRC_BLANK_FOLDER;
    else
        return false;
    return true;
}

/* `member` has what comes from the writer above. */
static trc_status look_under(survey *self, uint32_t above, trc_log_member member) {
    if (node_of(self, above)->depth >= node_of(self, self->root)->depth + REACH)
        return TRC_OK;
    for (uint32_t node = node_of(self, above)->first_child; node != 0;
         node = node_of(self, node)->next_sibling) {
        const trc_log_node *folder = node_of(self, node);
        if (is_writer(self, node))
            continue;
        self->has_other_runs |= !folder->is_bare && folder->listing.count > 0;
        const trc_log_head *head = NULL;
        if (folder->is_bare && folder->has_log)
            TRC_TRY(find_head(self, node, &head));
        member.node = node;
        member.path = path_of(self, node);
        const bool belongs = head != NULL && classify(self, head, &member);
        if (belongs)
            TRC_TRY(TRC_ARRAY_ADD(&self->layout->members, member));
        self->has_other_runs |= head != NULL && !belongs;
        if (is_under_writer(self, &member) && folder->is_bare &&
            (!folder->has_log || (belongs && member.kind == TRC_LINE_FOLDER)))
            TRC_TRY(look_under(self, node, member));
    }
    return TRC_OK;
}

static bool may_be_writer(const trc_log_tree *tree, uint32_t node) {
    const trc_log_node *folder = &tree->nodes.items[node];
    return folder->has_log &&
           (node == 0 || trc_rank_of_log_folder(trc_log_tree_path(tree, node)) != TRC_NO_RANK);
}

static bool may_be_of_held_log(const trc_log_tree *tree, uint32_t node) {
    const trc_log_node *folder = &tree->nodes.items[node];
    if (!tree->nodes.items[0].may_hold_log || folder->depth >= TRC_HOLDER_REACH + REACH)
        return false;
    if (folder->depth < TRC_HOLDER_REACH || folder->listing.count > 0)
        return folder->has_log || !folder->is_other_run;
    while (node != 0 && !tree->nodes.items[node].has_log)
        node = tree->nodes.items[node].parent;
    return node != 0 && folder->is_bare;
}

bool trc_log_layout_reaches_into(const trc_log_tree *tree, uint32_t node) {
    if (node == 0 || may_be_writer(tree, node) || may_be_of_held_log(tree, node))
        return true;
    const trc_log_node *folder = &tree->nodes.items[node];
    while (node != 0 && !may_be_writer(tree, node))
        node = tree->nodes.items[node].parent;
    return may_be_writer(tree, node) && folder->is_bare && folder->depth < REACH;
}

static void leave_out(survey *self, trc_folder_kind kind) {
    size_t kept = 0;
    for (size_t i = 0; i < self->layout->members.count; i++)
        if (self->layout->members.items[i].kind != kind)
            self->layout->members.items[kept++] = self->layout->members.items[i];
    self->has_other_runs |= kept < self->layout->members.count;
    self->layout->members.count = kept;
}

/* A writer may call add_hparams once for each of many trainings, or again and again during one. It is one if
 * no value ever changes, and it has curves. */
static trc_status weigh_results(survey *self) {
    TRC_SCOPED(trc_head_settings) settings = {0};
    size_t count = 0;
    bool has_curves = self->writer_count > 1 || self->training != 0;
    for (size_t i = 0; i < self->layout->members.count; i++) {
        const trc_log_member *member = &self->layout->members.items[i];
        has_curves |= member->kind == TRC_LINE_FOLDER;
        if (member->kind != TRC_RESULTS_FOLDER)
            continue;
        count++;
        TRC_TRY(trc_head_settings_add(&settings, &node_of(self, member->node)->head.settings));
    }
    const bool differ = count > 1 && trc_head_settings_differ(&settings);
    const trc_log_head *own = NULL;
    if (count > 1 && !differ && !has_curves)
        TRC_TRY(find_head(self, self->root, &own));
    if (differ || (own != NULL && !own->has_numbers))
        leave_out(self, TRC_RESULTS_FOLDER);
    return TRC_OK;
}

/* The order of reading */

static int compare_members(const void *left, const void *right) {
    const trc_log_member *a = left;
    const trc_log_member *b = right;
    if (a->leads != b->leads)
        return a->leads ? -1 : 1;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    if (a->mode != b->mode)
        return a->mode < b->mode ? -1 : 1;
    return trc_text_compare(a->path, b->path);
}

/* Restarts show best in the training loss, so its folder is read first. */
static void put_in_order(trc_log_layout *layout) {
    trc_log_member *members = layout->members.items;
    qsort(members, layout->members.count, sizeof *members, compare_members);
    trc_log_member *lead = members;
    for (size_t i = layout->members.count; members->mode != TRC_TRAIN && i-- > 0;)
        if (members[i].kind == TRC_LINE_FOLDER && trc_guess_is_about_loss(members[i].path) &&
            trc_guess_mode(members[i].path) != TRC_EVAL)
            lead = &members[i];
    lead->leads = true;
    if (lead != members)
        qsort(members, layout->members.count, sizeof *members, compare_members);
}

trc_status trc_log_layout_find(trc_log_tree *tree, trc_query *query, uint32_t node, trc_log_layout *layout) {
    node = layout->base = trc_log_held_by(tree, node);
    survey self = {.tree = tree, .query = query, .root = node, .layout = layout};
    layout->members.count = 0;
    layout->is_waiting = false;
    TRC_TRY(add_writers(&self));
    if (self.writer_count == 0)
        return TRC_OK;
    TRC_TRY(look_under(&self, node, (trc_log_member){.mode = TRC_GLOBAL}));
    for (size_t i = 0; i < self.writer_count; i++) {
        const trc_log_member writer = layout->members.items[i];
        if (writer.node != node)
            TRC_TRY(look_under(&self, writer.node, writer));
    }
    if (!layout->is_waiting)
        TRC_TRY(weigh_results(&self));
    /* Among runs, it is a job that recorded nothing. */
    if (self.has_other_runs)
        leave_out(&self, TRC_BLANK_FOLDER);
    put_in_order(layout);
    return TRC_OK;
}

void trc_log_layout_release(trc_log_layout *layout) {
    free(layout->members.items);
}

trc_status trc_log_member_files(const trc_log_tree *tree, const trc_log_member *member, trc_names *files) {
    size_t cursor = 0;
    for (const char *name; member->kind != TRC_BLANK_FOLDER &&
                           (name = trc_log_tree_next_file(tree, member->node, &cursor)) != NULL;) {
        TRC_SCOPED(trc_prose) path = {0};
        trc_prose_add(&path, "%s%s", trc_log_tree_path(tree, member->node), name);
        TRC_TRY(path.failed ? TRC_NO_MEMORY : trc_names_add(files, trc_prose_text(&path), NULL));
    }
    return TRC_OK;
}
