#include "load/runs.h"

#include "base/text.h"
#include "digest/manifest.h"
#include "fetch/listing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Links can loop, and a data set can lie beside the runs. Shallow folders are searched first. */
enum { MAX_DEPTH = 8, MAX_FOLDERS = 10000, MAX_PATH_SIZE = 2048 };

typedef struct {
    trc_query query;
    trc_runs runs;
    trc_runs matches; /* that may belong to the run above them, each with its last '/' */
    size_t folders_listed;
    trc_status root_status;
} search;

/* The run's folder is the first `size` bytes of `path`. */
static uint32_t find_run(const search *self, const char *path, size_t size, char folder[MAX_PATH_SIZE]) {
    snprintf(folder, MAX_PATH_SIZE, "%.*s", size > 0 ? (int)size - 1 : 0, path);
    return trc_names_find(&self->runs.paths, folder);
}

/* A folder stays with the loader that it was first found to have. */
static trc_status add_to(trc_runs *runs, const char *path, const trc_loader *loader) {
    uint32_t id = 0;
    TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&runs->paths, &runs->loaders, path, &id));
    if (runs->loaders.items[id] == NULL)
        runs->loaders.items[id] = loader;
    return TRC_OK;
}

static trc_status add_run(search *self, const char *path, size_t size, const trc_loader *loader) {
    char folder[MAX_PATH_SIZE];
    return find_run(self, path, size, folder) == TRC_NO_ID ? add_to(&self->runs, folder, loader) : TRC_OK;
}

/* Once all are known, since a folder may belong to the run above it for the sake of those beside it. */
static trc_status add_matches(search *self) {
    for (size_t i = 0; i < self->matches.loaders.count; i++) {
        const trc_loader *loader = self->matches.loaders.items[i];
        const char *path = self->matches.paths.texts.items[i];
        char folder[MAX_PATH_SIZE];
        const uint32_t above = find_run(self, path, trc_parent_size(path), folder);
        const bool belongs_above = (above == TRC_NO_ID || self->runs.loaders.items[above] == loader) &&
                                   loader->belongs_above(&self->matches, i);
        TRC_TRY(add_run(self, path, belongs_above ? trc_parent_size(path) : strlen(path), loader));
    }
    return TRC_OK;
}

static bool is_worth_searching(const char *name) {
    return trc_text_ends_with(name, "/") && name[0] != '.' && strcmp(name, "node_modules/") != 0 &&
           strcmp(name, "__MACOSX/") != 0 && trc_text_is_utf8(name);
}

static trc_status receive_folder(trc_task *task, const trc_reply *listing) {
    search *self = (search *)task->query;
    const char *path = task->request.path;
    const trc_loader *loader = NULL;
    const trc_match match =
        trc_match_loader(0, path[0] != '\0' ? path : task->query->trial->location, listing, &loader);
    if (match == TRC_WHOLE_MATCH)
        return add_run(self, path, strlen(path), loader);
    for (const trc_loader *const *each = trc_loaders; *each != NULL; each++)
        if ((*each)->shows_run_above != NULL &&
            (*each)->shows_run_above(path + trc_parent_size(path), listing))
            return add_run(self, path, trc_parent_size(path), *each);
    if (match == TRC_MATCH)
        TRC_TRY(loader->belongs_above != NULL ? add_to(&self->matches, path, loader)
                                              : add_run(self, path, strlen(path), loader));

    size_t depth = 0;
    for (size_t i = 0; path[i] != '\0'; i++)
        depth += path[i] == '/';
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
    return is_trial ? add_run(self, "", 0, trc_loaders[0]) : self->root_status;
}

/* A host may list no folders, or answer each with its home page, whose links pass for a listing. */
static trc_status fall_back_on_roster(trc_query *query) {
    TRC_TRY(add_matches((search *)query));
    if (((search *)query)->runs.paths.texts.count > 0)
        return TRC_OK;
    return trc_query_request(query, TRC_REQUEST_READ, TRC_ROSTER, receive_roster, NULL);
}

static trc_status receive_root(trc_task *task, const trc_reply *reply) {
    if (reply->outcome != TRC_REPLY_OK)
        ((search *)task->query)->root_status = trc_fail_as_unlisted(task->query, reply);
    return receive_folder(task, reply);
}

static trc_status list_root(trc_query *query) {
    query->next_phase = fall_back_on_roster;
    return trc_query_request(query, TRC_REQUEST_LIST, "", receive_root, NULL);
}

static void release(trc_query *query) {
    search *self = (search *)query;
    trc_names_release(&self->runs.paths);
    trc_names_release(&self->matches.paths);
    free((void *)self->runs.loaders.items);
    free((void *)self->matches.loaders.items);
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
