#include "check/engine/baseline.h"

#include "catalog/find_meanings.h"
#include "check/engine/fetch.h"
#include "check/engine/lost_steps.h"

#include <stdlib.h>

enum { MOST_ROWS = 1 << 18 };

typedef struct {
    trc_query query;
    trc_scope scope;
    int64_t next_step;      /* or -1 */
    trc_history *histories; /* by tensor */
    size_t *row_counts, tensor_count;
    TRC_ARRAY(trc_baseline_row) rows;
} baseline_query;

static trc_status finish(trc_query *query) {
    baseline_query *self = (baseline_query *)query;
    for (size_t tensor = 0; tensor < query->trial->catalog.tensors.count; tensor++) {
        trc_history *history = &self->histories[tensor];
        trc_series_finish(history);
        self->row_counts[tensor] = history->series.row_count;
        for (size_t row = 0; row < history->series.row_count; row++) {
            const trc_step step = trc_part_at(history, row)->step;
            TRC_TRY(TRC_ARRAY_ADD(&self->rows,
                                  (trc_baseline_row){step.mode, (double)trc_step_number(step, step.mode),
                                                     (double)step.global, trc_figures_at(history, row)}));
        }
        trc_series_release(history);
    }
    return TRC_OK;
}

static trc_status choose_steps(baseline_query *self) {
    const trc_catalog *catalog = &self->query.trial->catalog;
    const size_t most_steps = MOST_ROWS / (catalog->tensors.count + 1) + 1;
    trc_ids parts = {0};
    const trc_status status = trc_scope_parts(catalog, self->scope, &parts);
    /* A log may have any number of parts at one step, which are not parted. */
    size_t end = most_steps;
    while (end < parts.count && catalog->parts.items[parts.items[end]].step.global ==
                                    catalog->parts.items[parts.items[0]].step.global)
        end++;
    if (end < parts.count) {
        self->next_step = catalog->parts.items[parts.items[end]].step.global;
        self->scope.last_step = self->next_step - 1;
    }
    free(parts.items);
    return status;
}

static trc_status start(trc_query *query) {
    baseline_query *self = (baseline_query *)query;
    const trc_catalog *catalog = &query->trial->catalog;
    self->histories = calloc(catalog->tensors.count + 1, sizeof *self->histories);
    self->row_counts = calloc(catalog->tensors.count + 1, sizeof *self->row_counts);
    if (self->histories == NULL || self->row_counts == NULL)
        return TRC_NO_MEMORY;
    TRC_TRY(choose_steps(self));
    query->next_phase = finish;
    trc_scope scope = self->scope;
    for (scope.tensor = 0; scope.tensor < catalog->tensors.count; scope.tensor++) {
        TRC_TRY(trc_scope_parts(catalog, scope, &self->histories[scope.tensor].samples.parts));
        TRC_TRY(trc_series_start(&self->histories[scope.tensor], query, scope.tensor, TRC_GLOBAL, 0));
    }
    return TRC_OK;
}

static void release(trc_query *query) {
    baseline_query *self = (baseline_query *)query;
    for (size_t tensor = 0; self->histories != NULL && tensor < self->tensor_count; tensor++)
        trc_series_release(&self->histories[tensor]);
    free(self->histories);
    free(self->row_counts);
    free(self->rows.items);
}

trc_query *trc_baseline_query_new(trc_trial *trial, uint32_t worker, int64_t first_step) {
    baseline_query *self = trc_query_new(trial, sizeof *self, start);
    if (self == NULL)
        return NULL;
    self->query.release = release;
    worker = trc_lookup_first_worker(trial, TRC_NO_ID, (trc_filter){TRC_GLOBAL, TRC_ANY_STEP, worker, 0});
    self->scope = (trc_scope){.tensor = TRC_NO_ID,
                              .worker = worker,
                              .mode = TRC_GLOBAL,
                              .first_step = first_step,
                              .last_step = INT64_MAX};
    self->next_step = TRC_ANY_STEP;
    self->tensor_count = trial->catalog.tensors.count;
    return &self->query;
}

static void add_last_steps(const trc_catalog *catalog, uint32_t worker, trc_json *json) {
    cJSON *steps = trc_json_add_object(json, json->root, "lastSteps");
    bool is_added[TRC_GLOBAL + 1] = {0};
    for (size_t i = catalog->parts.count; i-- > 0;) {
        const trc_step step = catalog->parts.items[i].step;
        if (catalog->parts.items[i].worker == worker && !is_added[step.mode]) {
            trc_json_add_integer(json, steps, trc_mode_name(step.mode), trc_step_number(step, step.mode));
            is_added[step.mode] = true;
        }
    }
}

size_t trc_worker_step_count(const trc_catalog *catalog, uint32_t worker) {
    size_t count = 0;
    for (size_t i = 0; i < catalog->parts.count; i++)
        count += catalog->parts.items[i].worker == worker;
    return count;
}

static void add_workers(const trc_catalog *catalog, trc_json *json) {
    cJSON *list = trc_json_add_array(json, json->root, "workers");
    for (uint32_t worker = 0; worker < catalog->workers.texts.count; worker++) {
        cJSON *entry = trc_json_add_object(json, list, NULL);
        trc_json_add_text(json, entry, "name", catalog->workers.texts.items[worker]);
        trc_json_add_integer(json, entry, "steps", (int64_t)trc_worker_step_count(catalog, worker));
    }
}

static void add_collections(const trc_collections *collections, const char *name, trc_json *json,
                            cJSON *entry) {
    cJSON *list = trc_json_add_array(json, entry, "collections");
    for (size_t i = 0; i < collections->members.count; i++)
        if (trc_names_find(&collections->members.items[i].tensors, name) != TRC_NO_ID)
            trc_json_add_text(json, list, NULL, collections->names.texts.items[i]);
}

trc_span trc_baseline_query_answer(const trc_query *query, trc_json *json) {
    const baseline_query *self = (const baseline_query *)query;
    const trc_catalog *catalog = &query->trial->catalog;
    if (self->scope.worker != TRC_NO_ID)
        trc_json_add_text(json, json->root, "worker", catalog->workers.texts.items[self->scope.worker]);
    add_workers(catalog, json);
    add_last_steps(catalog, self->scope.worker, json);
    if (self->next_step != TRC_ANY_STEP)
        trc_json_add_integer(json, json->root, "next", self->next_step);
    trc_json_add_bool(json, json->root, "hasLostSteps", trc_has_lost_steps(query->trial));
    cJSON *list = trc_json_add_array(json, json->root, "series");
    for (size_t tensor = 0; tensor < self->tensor_count; tensor++) {
        cJSON *entry = trc_json_add_object(json, list, NULL);
        trc_json_add_text(json, entry, "name", catalog->tensor_names.texts.items[tensor]);
        trc_json_add_integer(json, entry, "role", trc_role_find(query->trial, (uint32_t)tensor));
        add_collections(&query->trial->collections, catalog->tensor_names.texts.items[tensor], json, entry);
        trc_json_add_integer(json, entry, "rows", (int64_t)self->row_counts[tensor]);
    }
    return (trc_span){(const uint8_t *)self->rows.items, self->rows.count * sizeof(trc_baseline_row)};
}
