#include "load/runs.h"

#include "base/text.h"
#include "digest/manifest.h"
#include "load/log/paths.h"
#include "load/wrong_folder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Links can loop, and a data set can lie beside the runs. Shallow folders are searched first. */
enum { MAX_DEPTH = 8, MAX_FOLDERS = 10000, MAX_PATH_SIZE = 2048 };

typedef struct {
    trc_query query;
    trc_runs runs;
    trc_names logs; /* folders that have TensorBoard files, each with its last '/' */
    size_t folders_listed;
    trc_status root_status;
} search;

static const char *const TRIAL_FOLDERS[] = {TRC_EVENTS_FOLDER, TRC_INDEX_FOLDER, TRC_COLLECTIONS_FOLDER,
                                            TRC_DIGEST_FOLDER};

static bool is_trial_folder(const char *name) {
    for (size_t i = 0; i < TRC_COUNT_OF(TRIAL_FOLDERS); i++)
        if (strcmp(name, TRIAL_FOLDERS[i]) == 0)
            return true;
    return false;
}

size_t trc_count_signs_of_trial(const trc_reply *listing) {
    size_t signs = 0;
    size_t cursor = 0;
    for (const char *name; (name = trc_reply_next_name(listing, &cursor)) != NULL;)
        signs += is_trial_folder(name) || strcmp(name, TRC_END_MARKER) == 0;
    return signs;
}

static bool lists_part_of_trial(const char *folder_name, const trc_reply *listing) {
    const bool is_digest = strcmp(folder_name, TRC_DIGEST_FOLDER) == 0;
    int64_t number = 0;
    size_t cursor = 0;
    if (!is_trial_folder(folder_name))
        return false;
    for (const char *name; (name = trc_reply_next_name(listing, &cursor)) != NULL;)
        if (is_digest ? strcmp(name, trc_text_after(TRC_DIGEST_WORKERS_FOLDER, TRC_DIGEST_FOLDER)) == 0
                      : name[0] == '0' && trc_parse_numbered_folder(name, &number))
            return true;
    return false;
}

/* The run's folder is the first `size` bytes of `path`. */
static uint32_t find_run(const search *self, const char *path, size_t size, char folder[MAX_PATH_SIZE]) {
    snprintf(folder, MAX_PATH_SIZE, "%.*s", size > 0 ? (int)size - 1 : 0, path);
    return trc_names_find(&self->runs.paths, folder);
}

/* A folder is of the format that it was first found to be. */
static trc_status add_run(search *self, const char *path, size_t size, trc_format format) {
    char folder[MAX_PATH_SIZE];
    uint32_t id = find_run(self, path, size, folder);
    if (id != TRC_NO_ID)
        return TRC_OK;
    TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&self->runs.paths, &self->runs.formats, folder, &id));
    self->runs.formats.items[id] = format;
    return TRC_OK;
}

/* Of the path of a folder's parent, with its last '/'. */
static size_t parent_size_of(const char *path) {
    size_t size = strlen(path) - (path[0] != '\0');
    while (size > 0 && path[size - 1] != '/')
        size--;
    return size;
}

/* Logs */

static trc_status note_logs(search *self, const char *path, const trc_reply *listing) {
    bool has_events = false;
    size_t cursor = 0;
    for (const char *name; (name = trc_reply_next_name(listing, &cursor)) != NULL;) {
        if (trc_dump_file_named(name) != TRC_NO_DUMP_FILE)
            return add_run(self, path, strlen(path), TRC_TFDBG);
        has_events |= trc_is_log_file(path[0] != '\0' ? path : self->query.trial->location, name);
    }
    return has_events ? trc_names_add(&self->logs, path, NULL) : TRC_OK;
}

static unsigned rank_of(const char *path) {
    return trc_rank_of_log_folder(path + parent_size_of(path));
}

/* As its loader has it: train/ is, unless the folder above is of another format; and then so is the best
 * evaluation beside it. */
static bool is_mode_of_parent(const search *self, const char *path) {
    const size_t parent_size = parent_size_of(path);
    const unsigned rank = rank_of(path);
    char folder[MAX_PATH_SIZE];
    const uint32_t parent = rank != TRC_NO_RANK ? find_run(self, path, parent_size, folder) : TRC_NO_ID;
    if (rank == TRC_NO_RANK || (parent != TRC_NO_ID && self->runs.formats.items[parent] != TRC_TENSORBOARD))
        return false;
    bool has_training = rank == TRC_TRAINING_RANK;
    for (size_t i = 0; rank != TRC_TRAINING_RANK && i < self->logs.texts.count; i++) {
        const char *other = self->logs.texts.items[i];
        if (other[0] == '\0' || strncmp(other, path, parent_size) != 0 ||
            parent_size_of(other) != parent_size)
            continue;
        if (rank_of(other) != TRC_TRAINING_RANK && rank_of(other) < rank)
            return false;
        has_training |= rank_of(other) == TRC_TRAINING_RANK;
    }
    snprintf(folder, sizeof folder, "%.*s", (int)parent_size, path);
    return has_training || (rank == TRC_ESTIMATOR_RANK && trc_names_find(&self->logs, folder) != TRC_NO_ID);
}

static trc_status add_logs(search *self) {
    for (size_t i = 0; i < self->logs.texts.count; i++) {
        const char *path = self->logs.texts.items[i];
        TRC_TRY(add_run(self, path, is_mode_of_parent(self, path) ? parent_size_of(path) : strlen(path),
                        TRC_TENSORBOARD));
    }
    return TRC_OK;
}

/* The search */

static bool is_worth_searching(const char *name) {
    return trc_text_ends_with(name, "/") && name[0] != '.' && strcmp(name, "node_modules/") != 0 &&
           strcmp(name, "__MACOSX/") != 0 && trc_text_is_utf8(name);
}

static trc_status receive_folder(trc_task *task, const trc_reply *listing) {
    search *self = (search *)task->query;
    const char *path = task->request.path;
    if (trc_count_signs_of_trial(listing) >= TRC_SIGNS_OF_TRIAL)
        return add_run(self, path, strlen(path), TRC_SMDEBUG);

    size_t depth = 0;
    for (size_t i = 0; path[i] != '\0'; i++)
        depth += path[i] == '/';
    if (lists_part_of_trial(path + parent_size_of(path), listing))
        return add_run(self, path, parent_size_of(path), TRC_SMDEBUG);
    TRC_TRY(note_logs(self, path, listing));

    size_t cursor = 0;
    for (const char *name; depth < MAX_DEPTH && self->folders_listed < MAX_FOLDERS &&
                           (name = trc_reply_next_name(listing, &cursor)) != NULL;) {
        char inside[MAX_PATH_SIZE];
        if (!is_worth_searching(name) || snprintf(inside, sizeof inside, "%s%s", path, name) >= MAX_PATH_SIZE)
            continue;
        self->folders_listed++;
        TRC_TRY(trc_query_request(task->query, TRC_REQUEST_LIST, inside, receive_folder, NULL));
    }
    return TRC_OK;
}

static trc_status receive_roster(trc_task *task, const trc_reply *reply) {
    search *self = (search *)task->query;
    trc_names workers = {0};
    const trc_status status = trc_roster_decode(&task->query->trial->crc, trc_reply_span(reply), &workers);
    const bool is_trial = workers.texts.count > 0;
    trc_names_release(&workers);
    if (status == TRC_NO_MEMORY)
        return status;
    return is_trial ? add_run(self, "", 0, TRC_SMDEBUG) : self->root_status;
}

/* A host may list no folders, or answer each with its home page, whose links pass for a listing. */
static trc_status fall_back_on_roster(trc_query *query) {
    TRC_TRY(add_logs((search *)query));
    if (((search *)query)->runs.paths.texts.count > 0)
        return TRC_OK;
    return trc_query_request(query, TRC_REQUEST_READ, TRC_ROSTER, receive_roster, NULL);
}

static trc_status receive_root(trc_task *task, const trc_reply *reply) {
    if (reply->outcome != TRC_REPLY_OK)
        ((search *)task->query)->root_status = trc_wrong_folder_unlisted(task->query, reply);
    return receive_folder(task, reply);
}

static trc_status list_root(trc_query *query) {
    query->next_phase = fall_back_on_roster;
    return trc_query_request(query, TRC_REQUEST_LIST, "", receive_root, NULL);
}

static void release(trc_query *query) {
    search *self = (search *)query;
    trc_names_release(&self->runs.paths);
    trc_names_release(&self->logs);
    free(self->runs.formats.items);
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
