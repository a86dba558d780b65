/* Several runs are open at once, so that a host can serve their requests side by side. Each has a trial and
 * queries of its own, whose requests are passed on with the run's folder in front. */
#include "sweep/sweep.h"

#include "base/prose.h"
#include "load/load.h"
#include "sweep/summary.h"

#include <stdlib.h>
#include <string.h>

/* Once the open runs have read this much, the later ones wait for the earlier to close. */
enum { MOST_OPEN_RUNS = 32, MOST_OPEN_BYTES = 64 << 20 };
enum { MOST_RELOADS = 8 };

typedef struct {
    size_t place; /* among the reading's runs */
    trc_trial *trial;
    trc_query *query;
    trc_status outcome;
    bool is_loading;
    unsigned reloads;
    size_t awaited; /* replies */
    uint64_t bytes_read;
    trc_marks marks;
} open_run;

typedef struct {
    trc_query query;
    trc_ids runs;
    char **summaries; /* by place, as JSON */
    size_t next_place, open_count;
    open_run open[MOST_OPEN_RUNS]; /* the oldest first */
    trc_prose path;
    trc_metric_labels labels;
    trc_shared_metrics metrics;
} reading;

typedef struct {
    trc_task task;
    size_t batch_index;
} run_task;

static const char *path_of(const reading *self, const open_run *run) {
    return self->query.trial->sweep->paths.texts.items[self->runs.items[run->place]];
}

static trc_sweep_run *state_of(const reading *self, const open_run *run) {
    return &self->query.trial->sweep->runs.items[self->runs.items[run->place]];
}

/* NULL when out of memory. It lasts until the next call. */
static const char *joined(reading *self, const char *first, const char *second, bool is_parted) {
    self->path.bytes.count = 0;
    trc_prose_append(&self->path, first, strlen(first));
    trc_prose_append(&self->path, "/", is_parted);
    trc_prose_append(&self->path, second, strlen(second));
    return self->path.failed ? NULL : trc_prose_text(&self->path);
}

static const char *path_inside(reading *self, const open_run *run, const char *path) {
    return joined(self, path_of(self, run), path, path_of(self, run)[0] != '\0');
}

/* Requests */

static void supply(reading *self, open_run *run, size_t batch_index, trc_request request,
                   const trc_reply *reply) {
    run->bytes_read += reply->size;
    if (run->outcome == TRC_OK && (run->is_loading || reply->outcome == TRC_REPLY_REFUSED))
        run->outcome = trc_marks_note(&run->marks, &self->query.trial->crc, request, reply);
    if (run->outcome == TRC_OK)
        run->outcome = trc_query_supply(run->query, batch_index, reply);
}

static trc_task_receiver receive;

static trc_status pass_on_requests(reading *self, open_run *run) {
    for (size_t i = 0; i < run->query->batch.count; i++) {
        trc_request request = run->query->batch.items[i]->request;
        request.path = path_inside(self, run, request.path);
        if (request.path == NULL)
            return TRC_NO_MEMORY;
        trc_reply listing;
        if (request.kind == TRC_REQUEST_LIST && run->reloads == 0 &&
            trc_sweep_find_listing(self->query.trial->sweep, request.path, &listing)) {
            supply(self, run, i, request, &listing);
            continue;
        }
        run_task *task = trc_task_new(&self->query, sizeof *task, request, receive);
        if (task == NULL)
            return TRC_NO_MEMORY;
        task->task.context = run;
        task->batch_index = i;
        run->awaited++;
    }
    return TRC_OK;
}

/* One run */

static trc_status open_next(reading *self, open_run *run) {
    *run = (open_run){.place = self->next_place++, .is_loading = true};
    const trc_trial *top = self->query.trial;
    const char *location = joined(self, top->location, path_of(self, run), path_of(self, run)[0] != '\0');
    run->trial = location != NULL ? trc_trial_new(location) : NULL;
    if (run->trial == NULL)
        return TRC_NO_MEMORY;
    run->trial->crc.advance = top->crc.advance;
    return state_of(self, run)->loader == trc_loaders[0]
               ? trc_load(run->trial, TRC_LOAD_AFRESH, false, &run->query)
               : trc_load_likely_log(run->trial, &run->query);
}

static void replace_query(open_run *run, trc_query *query) {
    trc_query_free(run->query);
    run->query = query;
    run->outcome = query != NULL ? TRC_OK : TRC_NO_MEMORY;
}

/* After a query has finished or failed. False if the run has nothing more to do. */
static bool start_next_query(reading *self, open_run *run) {
    if (run->query == NULL || run->outcome == TRC_NO_MEMORY)
        return false;
    trc_query *successor = run->query->successor;
    if (run->outcome == TRC_OK && successor != NULL) {
        run->query->successor = NULL;
        replace_query(run, successor);
    } else if (run->outcome == TRC_OK && run->is_loading) {
        run->is_loading = false;
        replace_query(run, trc_summary_query_new(run->trial, &self->labels));
    } else if (!run->is_loading && run->query->wants_reload && run->reloads++ < MOST_RELOADS) {
        replace_query(run, NULL);
        run->is_loading = true;
        run->outcome = trc_load(run->trial, TRC_LOAD_FOR_RETRY, false, &run->query);
    } else {
        return false;
    }
    return true;
}

/* Leaves the run waiting for replies, or else over. */
static trc_status advance(reading *self, open_run *run) {
    while (run->awaited == 0) {
        if (run->outcome == TRC_OK)
            run->outcome = trc_query_step(run->query);
        if (run->outcome == TRC_OK && run->query->batch.count > 0)
            TRC_TRY(pass_on_requests(self, run));
        else if (!start_next_query(self, run))
            break;
    }
    return TRC_OK;
}

static void close_run(open_run *run) {
    trc_query_free(run->query);
    trc_trial_free(run->trial);
    trc_marks_release(&run->marks);
    run->query = NULL;
    run->trial = NULL;
}

static trc_status finish(reading *self, open_run *run) {
    trc_sweep_run *state = state_of(self, run);
    /* A run of which nothing could be read is not an empty run. */
    if (run->outcome == TRC_OK && run->trial->catalog.parts.count == 0)
        run->outcome = trc_query_fail_at_first_problem(run->query);
    trc_error error;
    error.message[0] = '\0';
    if (run->outcome != TRC_OK && run->query != NULL)
        error = run->query->error;
    trc_marks_release(&state->marks);
    state->marks = run->marks;
    state->is_summarised = true;
    run->marks = (trc_marks){0};
    if (run->outcome != TRC_OK)
        close_run(run); /* first, since it may have taken all the memory */

    trc_json json = trc_json_begin();
    trc_json_add_text(&json, json.root, "path", path_of(self, run));
    if (run->outcome == TRC_OK)
        trc_summary_query_share(run->query, &self->metrics, &json);
    else
        trc_summary_add_failure(&json, state->loader->name, trc_error_message(run->outcome, &error));
    const trc_status status = trc_json_finish(&json, &self->summaries[run->place]);
    close_run(run);
    return status;
}

static trc_status go_on(reading *self, open_run *run) {
    TRC_TRY(advance(self, run));
    return run->awaited == 0 ? finish(self, run) : TRC_OK;
}

/* A small run need not wait for the next round, and so is summarised while the processor's cache has it. */
static trc_status receive(trc_task *task, const trc_reply *reply) {
    reading *self = (reading *)task->query;
    open_run *run = task->context;
    supply(self, run, ((run_task *)task)->batch_index, task->request, reply);
    const bool is_small = run->bytes_read < MOST_OPEN_BYTES / MOST_OPEN_RUNS;
    return --run->awaited == 0 && is_small ? go_on(self, run) : TRC_OK;
}

/* All of them */

/* No task points to a run between rounds, so they can be moved. */
static void drop_closed(reading *self) {
    size_t kept = 0;
    for (size_t i = 0; i < self->open_count; i++)
        if (self->summaries[self->open[i].place] == NULL)
            self->open[kept++] = self->open[i];
    self->open_count = kept;
}

static trc_status next_round(trc_query *query) {
    reading *self = (reading *)query;
    drop_closed(self);
    if (self->open_count > 0 || self->next_place < self->runs.count)
        query->next_phase = next_round;
    uint64_t bytes = 0;
    for (size_t i = 0; i < MOST_OPEN_RUNS && bytes < MOST_OPEN_BYTES; i++) {
        open_run *run = &self->open[i];
        if (i == self->open_count && self->next_place == self->runs.count)
            break;
        if (i == self->open_count) {
            self->open_count++;
            const trc_status opened = open_next(self, run);
            run->outcome = opened;
        }
        TRC_TRY(go_on(self, run));
        bytes += run->awaited > 0 ? run->bytes_read : 0;
    }
    return TRC_OK;
}

static trc_status start(trc_query *query) {
    reading *self = (reading *)query;
    self->summaries = (char **)calloc(self->runs.count + 1, sizeof *self->summaries);
    return self->summaries != NULL ? next_round(query) : TRC_NO_MEMORY;
}

static void release(trc_query *query) {
    reading *self = (reading *)query;
    for (size_t i = 0; i < self->open_count; i++)
        close_run(&self->open[i]);
    for (size_t i = 0; self->summaries != NULL && i < self->runs.count; i++)
        cJSON_free(self->summaries[i]);
    free((void *)self->summaries);
    free(self->runs.items);
    trc_prose_release(&self->path);
    trc_metric_labels_release(&self->labels);
    trc_names_release(&self->metrics.lists);
    free(self->metrics.numbers.items);
}

trc_query *trc_sweep_reading_new(trc_trial *trial, trc_ids runs) {
    reading *self = trc_query_new(trial, sizeof *self, start);
    if (self == NULL) {
        free(runs.items);
        return NULL;
    }
    self->query.release = release;
    self->runs = runs;
    return &self->query;
}

trc_span trc_sweep_reading_answer(const trc_query *query, trc_json *json) {
    const reading *self = (const reading *)query;
    cJSON *list = trc_json_add_array(json, json->root, "runs");
    for (size_t i = 0; list != NULL && i < self->runs.count; i++)
        json->failed |= !cJSON_AddItemToArray(list, cJSON_CreateRaw(self->summaries[i]));
    list = trc_json_add_array(json, json->root, "lists");
    for (size_t i = 0; list != NULL && i < self->metrics.lists.texts.count; i++)
        json->failed |= !cJSON_AddItemToArray(list, cJSON_CreateRaw(self->metrics.lists.texts.items[i]));
    return (trc_span){(const uint8_t *)self->metrics.numbers.items,
                      self->metrics.numbers.count * sizeof(double)};
}
