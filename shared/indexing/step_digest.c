#include "indexing/step_digest.h"

#include "digest/journal.h"
#include "fetch/record_task.h"
#include "load/smdebug/index.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* An entry, and what its record turns out to hold. */
typedef struct {
    uint32_t tensor;
    const trc_entry *entry;
    const char *name; /* NULL until it has been read */
    trc_row row;
    trc_shape shape;
    trc_histogram histogram;
    trc_ids chunk_crcs;
} item;

typedef struct {
    trc_query query; /* whose trial is its own, and holds only this step */
    trc_worker_name worker;
    int64_t step;
    TRC_ARRAY(item) items;
    trc_names record_names;
    trc_step_draft draft;
    trc_bytes record;
} step_query;

typedef struct {
    trc_record_task record;
    item *item;
    trc_dtype dtype;
    uint64_t element_count;
    trc_stats_state state;
    uint8_t element[TRC_MAX_ELEMENT_SIZE];
} measure_task;

static trc_status begin(trc_record_task *record, const trc_event *event) {
    measure_task *task = (measure_task *)record;
    step_query *self = (step_query *)record->task.query;
    uint32_t id = 0;
    TRC_TRY(trc_names_add(&self->record_names, event->name, &id));
    task->item->name = self->record_names.texts.items[id];
    task->item->shape = event->shape;
    task->dtype = event->dtype;
    task->element_count = event->element_count;
    if (task->item == self->items.items)
        self->draft.step.wall_time = event->wall_time;
    return TRC_OK;
}

static trc_status content(trc_record_task *record, const uint8_t *bytes, size_t size) {
    measure_task *task = (measure_task *)record;
    if (task->element_count == 1)
        memcpy(task->element, bytes, size);
    return trc_stats_add(trc_kernel_best(), &task->state, &task->item->histogram, task->dtype, bytes,
                         size / trc_dtype_size(task->dtype));
}

static trc_status end(trc_record_task *record, const trc_error *failure) {
    measure_task *task = (measure_task *)record;
    if (failure != NULL)
        return TRC_FAIL(&record->task.query->error, TRC_DAMAGED, "%s", failure->message);
    const trc_stats stats = trc_stats_finish(&task->state);
    task->item->row.crc = record->crc;
    trc_row_describe(&task->item->row, task->dtype, &stats, task->element);
    return trc_ids_append(&task->item->chunk_crcs, record->chunk_crcs.items, record->chunk_crcs.count);
}

static trc_status receive_start(trc_task *task, const trc_reply *reply) {
    if (reply->outcome != TRC_REPLY_OK)
        return trc_task_note_failure(task, reply);
    ((step_query *)task->query)->draft.step.events_mark =
        trc_crc32c_extend(&task->query->trial->crc, 0, reply->bytes, reply->size);
    return TRC_OK;
}

static trc_status finish(trc_query *query) {
    step_query *self = (step_query *)query;
    TRC_TRY(trc_query_fail_at_first_problem(query));
    for (const item *each = self->items.items; each < self->items.items + self->items.count; each++) {
        const trc_label label = {each->name, TRC_NO_DESCRIPTION, each->entry->kind == TRC_ENTRY_SHAPE};
        TRC_TRY(trc_step_draft_add(&self->draft, &label, &each->row, &each->shape, &each->histogram));
        TRC_TRY(trc_rows_add_chunk_crcs(&self->draft.rows, each->chunk_crcs.items, each->chunk_crcs.count));
    }
    return trc_step_draft_encode(&self->draft, &query->trial->crc, &self->record);
}

static int compare_order(const void *left, const void *right) {
    return (int)((const item *)left)->entry->order - (int)((const item *)right)->entry->order;
}

static trc_status list_items(step_query *self) {
    const trc_catalog *catalog = &self->query.trial->catalog;
    for (uint32_t tensor = 0; tensor < catalog->tensors.count; tensor++) {
        const trc_tensor *found = &catalog->tensors.items[tensor];
        for (size_t i = 0; i < found->entries.count; i++)
            TRC_TRY(TRC_ARRAY_ADD(&self->items, (item){.tensor = tensor, .entry = &found->entries.items[i]}));
    }
    qsort(self->items.items, self->items.count, sizeof(item), compare_order);
    return TRC_OK;
}

static trc_status start_item(step_query *self, item *each) {
    static const trc_record_consumer consumer = {begin, content, end, NULL, true};
    const trc_catalog *catalog = &self->query.trial->catalog;
    each->row.order = each->entry->order;
    if (each->entry->kind == TRC_ENTRY_SHAPE) {
        each->name = catalog->tensor_names.texts.items[each->tensor];
        trc_catalog_read_shape(catalog, each->entry, &each->shape);
        return TRC_OK;
    }
    each->row.offset = each->entry->offset;
    each->row.size = each->entry->size;
    const trc_record_place place = {
        .tensor = each->tensor, .kind = each->entry->kind, .place = {each->row.offset, each->row.size}};
    measure_task *task = trc_record_task_for(&self->query, sizeof *task, &place, &consumer);
    if (task == NULL)
        return TRC_NO_MEMORY;
    task->item = each;
    return TRC_OK;
}

static trc_status measure(trc_query *query) {
    step_query *self = (step_query *)query;
    trc_catalog *catalog = &query->trial->catalog;
    const trc_path path = trc_path_of_events(self->step, self->worker.text);
    TRC_TRY(trc_query_fail_at_first_problem(query));
    TRC_TRY(trc_catalog_settle(catalog));
    if (catalog->parts.count == 0 || strcmp(catalog->file_paths.texts.items[0], path.text) != 0)
        return TRC_FAIL(
            &query->error, TRC_DAMAGED,
            "%s/%s: the step's records are not in this file. They can still be read through the index.",
            query->trial->location, path.text);
    query->next_phase = finish;
    trc_step_row *row = &self->draft.step;
    row->global = self->step;
    row->mode = catalog->parts.items[0].step.mode;
    row->in_mode = catalog->parts.items[0].step.in_mode;
    row->events_size = catalog->files.items[0].needed_size;
    const trc_request start = {TRC_REQUEST_READ, path.text, 0, TRC_MARKED_SIZE};
    if (row->events_size > 0 && trc_task_new(query, sizeof(trc_task), start, receive_start) == NULL)
        return TRC_NO_MEMORY;
    TRC_TRY(list_items(self));
    for (size_t i = 0; i < self->items.count; i++)
        TRC_TRY(start_item(self, &self->items.items[i]));
    return TRC_OK;
}

static trc_status load(trc_query *query) {
    const step_query *self = (step_query *)query;
    query->next_phase = measure;
    return trc_smdebug_load_step(query, self->step, self->worker.text);
}

static void release(trc_query *query) {
    step_query *self = (step_query *)query;
    for (size_t i = 0; i < self->items.count; i++) {
        free(self->items.items[i].histogram.bins.items);
        free(self->items.items[i].chunk_crcs.items);
    }
    free(self->items.items);
    free(self->record.items);
    trc_names_release(&self->record_names);
    trc_step_draft_release(&self->draft);
    trc_trial_free(query->trial);
}

trc_query *trc_step_digest_query_new(const trc_trial *trial, const char *worker, int64_t step,
                                     uint32_t attempt, int64_t attempt_start) {
    trc_trial *own = trc_trial_new_like(trial);
    step_query *self = own != NULL ? trc_query_new(own, sizeof *self, load) : NULL;
    if (self == NULL) {
        trc_trial_free(own);
        return NULL;
    }
    self->query.release = release;
    snprintf(self->worker.text, sizeof self->worker.text, "%s", worker);
    self->step = step;
    self->draft.step.attempt = attempt;
    self->draft.step.attempt_start = attempt_start;
    self->draft.step.wall_time = (double)NAN;
    return &self->query;
}

trc_span trc_step_digest_query_answer(const trc_query *query) {
    return trc_span_of(&((const step_query *)query)->record);
}
