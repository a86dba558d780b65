#include "trial/runs.h"

#include "base/text.h"
#include "digest/manifest.h"
#include "trial/wrong_folder.h"

#include <stdio.h>
#include <string.h>

/* Links can loop, and a data set can lie beside the runs. Shallow folders are searched first. */
enum { MAX_DEPTH = 8, MAX_FOLDERS = 10000, MAX_PATH_SIZE = 2048 };

typedef struct {
    trc_query query;
    trc_names runs;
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

/* One such name proves little: many projects have an events/ or a collections/. */
static bool lists_trial(const trc_reply *listing) {
    size_t signs = 0;
    size_t cursor = 0;
    for (const char *name; (name = trc_reply_next_name(listing, &cursor)) != NULL;)
        signs += is_trial_folder(name) || strcmp(name, TRC_END_MARKER) == 0;
    return signs > 1;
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
static trc_status add_run(search *self, const char *path, size_t size) {
    char folder[MAX_PATH_SIZE];
    snprintf(folder, sizeof folder, "%.*s", size > 0 ? (int)size - 1 : 0, path);
    return trc_names_add(&self->runs, folder, NULL);
}

static bool is_worth_searching(const char *name) {
    return trc_text_ends_with(name, "/") && name[0] != '.' && strcmp(name, "node_modules/") != 0 &&
           strcmp(name, "__MACOSX/") != 0 && trc_text_is_utf8(name);
}

static trc_status receive_folder(trc_task *task, const trc_reply *listing) {
    search *self = (search *)task->query;
    const char *path = task->request.path;
    if (lists_trial(listing))
        return add_run(self, path, strlen(path));

    size_t depth = 0;
    size_t parent_size = 0;
    for (size_t i = 0; path[i] != '\0'; i++) {
        depth += path[i] == '/';
        if (path[i] == '/' && path[i + 1] != '\0')
            parent_size = i + 1;
    }
    if (lists_part_of_trial(path + parent_size, listing))
        return add_run(self, path, parent_size);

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
    return is_trial ? add_run(self, "", 0) : self->root_status;
}

/* A host may list no folders, or answer each with its home page, whose links pass for a listing. */
static trc_status fall_back_on_roster(trc_query *query) {
    if (((search *)query)->runs.texts.count > 0)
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
    trc_names_release(&((search *)query)->runs);
}

trc_query *trc_runs_query_new(trc_trial *trial) {
    trc_query *query = trc_query_new(trial, sizeof(search), list_root);
    if (query != NULL)
        query->release = release;
    return query;
}

const trc_names *trc_runs_query_answer(const trc_query *query) {
    return &((const search *)query)->runs;
}
