/* The phases: search; take over what is known of the runs that are still there; and try their marks. */
#include "sweep/sweep.h"

#include "load/runs.h"

#include <stdlib.h>

enum { LARGEST_KEPT_LISTING = 4096 };

typedef struct {
    trc_query query;
    trc_query *finder;
    trc_sweep *fresh; /* until the trial has it */
} search;

static void free_sweep(trc_sweep *sweep) {
    if (sweep == NULL)
        return;
    for (size_t i = 0; i < sweep->runs.count; i++)
        trc_marks_release(&sweep->runs.items[i].marks);
    for (size_t i = 0; i < sweep->listings.count; i++)
        free(sweep->listings.items[i].items);
    trc_names_release(&sweep->paths);
    trc_names_release(&sweep->folders);
    trc_log_tree_release(&sweep->tree);
    free(sweep->runs.items);
    free(sweep->listings.items);
    free(sweep);
}

bool trc_sweep_find_listing(const trc_sweep *sweep, const char *folder, trc_reply *listing) {
    const uint32_t id = trc_names_find(&sweep->folders, folder);
    if (id != TRC_NO_ID)
        *listing =
            (trc_reply){TRC_REPLY_OK, sweep->listings.items[id].items, sweep->listings.items[id].count};
    return id != TRC_NO_ID;
}

/* Marks */

typedef struct {
    trc_task task;
    const trc_mark *mark;
} mark_task;

static trc_status receive_mark(trc_task *task, const trc_reply *reply) {
    trc_sweep_run *run = task->context;
    run->is_summarised &= trc_mark_holds(((mark_task *)task)->mark, &task->query->trial->crc, reply);
    return TRC_OK;
}

static trc_status try_marks(trc_query *query, trc_sweep_run *run) {
    for (size_t i = 0; run->is_summarised && i < run->marks.list.count; i++) {
        const trc_mark *mark = &run->marks.list.items[i];
        trc_reply listing;
        if (mark->request.kind == TRC_REQUEST_LIST &&
            trc_sweep_find_listing(query->trial->sweep, mark->request.path, &listing)) {
            run->is_summarised = trc_mark_holds(mark, &query->trial->crc, &listing);
            continue;
        }
        mark_task *task = trc_task_new(query, sizeof *task, mark->request, receive_mark);
        if (task == NULL)
            return TRC_NO_MEMORY;
        task->task.context = run;
        task->mark = mark;
    }
    return TRC_OK;
}

static trc_status forget_changed_heads(trc_query *query) {
    trc_sweep *sweep = query->trial->sweep;
    for (size_t id = 0; id < sweep->runs.count; id++) {
        const trc_sweep_run *run = &sweep->runs.items[id];
        for (size_t i = 0; !run->is_summarised && i < run->marks.list.count; i++)
            trc_log_tree_forget_head(&sweep->tree, run->marks.list.items[i].request.path);
    }
    return TRC_OK;
}

/* Runs */

static trc_status add_runs(trc_sweep *sweep, const trc_runs *found) {
    sweep->warning = found->warning;
    trc_texts sorted = {0};
    trc_status status = trc_names_sorted(&found->paths, &sorted);
    for (size_t i = 0; status == TRC_OK && i < sorted.count; i++) {
        uint32_t id = 0;
        status = TRC_NAMES_ADD_WITH_ITEM(&sweep->paths, &sweep->runs, sorted.items[i], &id);
        if (status == TRC_OK)
            sweep->runs.items[id].loader =
                found->loaders.items[trc_names_find(&found->paths, sorted.items[i])];
    }
    free(sorted.items);
    return status;
}

static void take_over(trc_sweep *sweep, trc_sweep *earlier) {
    for (size_t i = 0; earlier != NULL && i < earlier->runs.count; i++) {
        trc_sweep_run *known = &earlier->runs.items[i];
        const uint32_t id = trc_names_find(&sweep->paths, earlier->paths.texts.items[i]);
        if (id < sweep->runs.count && sweep->runs.items[id].loader == known->loader) {
            sweep->runs.items[id] = *known;
            known->marks = (trc_marks){0};
        }
    }
    free_sweep(earlier);
}

static trc_status take_runs(search *self) {
    trc_trial *trial = self->query.trial;
    TRC_TRY(add_runs(self->fresh, trc_runs_query_answer(self->finder)));
    self->fresh->tree = *trc_runs_query_tree(self->finder);
    self->fresh->tree.earlier = NULL;
    *trc_runs_query_tree(self->finder) = (trc_log_tree){0};
    self->query.next_phase = forget_changed_heads;
    take_over(self->fresh, trial->sweep);
    trial->sweep = self->fresh;
    trial->free_sweep = free_sweep;
    self->fresh = NULL;
    for (size_t i = 0; i < trial->sweep->runs.count; i++)
        TRC_TRY(try_marks(&self->query, &trial->sweep->runs.items[i]));
    return TRC_OK;
}

/* Searching */

typedef struct {
    trc_task task;
    size_t batch_index;
} finder_task;

static trc_status keep_listing(trc_sweep *sweep, const char *folder, const trc_reply *reply) {
    uint32_t id = 0;
    TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&sweep->folders, &sweep->listings, folder, &id));
    sweep->listings.items[id].count = 0;
    return reply->size > 0 ? trc_bytes_append(&sweep->listings.items[id], reply->bytes, reply->size) : TRC_OK;
}

static trc_status pass_on(search *self, trc_status status) {
    if (status != TRC_OK)
        self->query.error = self->finder->error;
    return status;
}

static trc_status receive_for_finder(trc_task *task, const trc_reply *reply) {
    search *self = (search *)task->query;
    if (task->request.kind == TRC_REQUEST_LIST && reply->outcome == TRC_REPLY_OK &&
        reply->size <= LARGEST_KEPT_LISTING)
        TRC_TRY(keep_listing(self->fresh, task->request.path, reply));
    return pass_on(self, trc_query_supply(self->finder, ((finder_task *)task)->batch_index, reply));
}

static trc_status find(trc_query *query) {
    search *self = (search *)query;
    TRC_TRY(pass_on(self, trc_query_step(self->finder)));
    if (self->finder->batch.count == 0)
        return take_runs(self);
    query->next_phase = find;
    for (size_t i = 0; i < self->finder->batch.count; i++) {
        finder_task *task =
            trc_task_new(query, sizeof *task, self->finder->batch.items[i]->request, receive_for_finder);
        if (task == NULL)
            return TRC_NO_MEMORY;
        task->batch_index = i;
    }
    return TRC_OK;
}

static trc_status start(trc_query *query) {
    search *self = (search *)query;
    self->finder = trc_runs_query_new(query->trial);
    self->fresh = calloc(1, sizeof *self->fresh);
    if (self->finder == NULL || self->fresh == NULL)
        return TRC_NO_MEMORY;
    if (query->trial->sweep != NULL)
        trc_runs_query_tree(self->finder)->earlier = &query->trial->sweep->tree;
    return find(query);
}

static void release(trc_query *query) {
    trc_query_free(((search *)query)->finder);
    free_sweep(((search *)query)->fresh);
}

trc_query *trc_sweep_search_new(trc_trial *trial) {
    trc_query *query = trc_query_new(trial, sizeof(search), start);
    if (query != NULL)
        query->release = release;
    return query;
}
