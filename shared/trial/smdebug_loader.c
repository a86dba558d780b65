/* The phases: list the folders and read the collections; read the new index files; then scan the event
 * files that no index accounts for.
 *
 * A refresh adds to the catalog. If the trial had problems, or the folder now holds another run, it starts
 * over in a fresh trial, which takes the old one's place only once it is whole. */
#include "trial/smdebug_loader.h"

#include "format/index.h"
#include "format/paths.h"
#include "trial/run_identity.h"
#include "trial/smdebug_scan.h"
#include "trial/steps.h"
#include "trial/wrong_folder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REMEDY_INDEX "The step is read from its event file instead. Copy the index file again, or delete it."
#define REMEDY_COLLECTIONS                                                                                   \
    "Copy it from where the job wrote it. Tensors can be read without it, but have no collections."

typedef struct {
    int64_t step;
    uint32_t worker; /* in `worker_names` */
} index_file;

typedef struct {
    trc_query query;
    trc_trial *replaced; /* while starting over; query.trial is then the loader's own */

    bool is_scanning; /* a scanned step enters the catalog record by record */
    bool ended;
    bool recognised; /* some file of a trial has been seen */
    bool has_collections;
    trc_names worker_names;
    TRC_ARRAY(index_file) index_files;
    trc_step_numbers event_steps;
} loader;

typedef struct {
    trc_task task;
    index_file file;
} index_task;

static loader *loader_of(const trc_task *task) {
    return (loader *)task->query;
}

static trc_path path_inside(const trc_task *listing, const char *name) {
    trc_path path;
    snprintf(path.text, sizeof path.text, "%s%s", listing->request.path, name);
    return path;
}

/* A folder that has vanished is just empty. */
static trc_status check_listing(trc_task *task, const trc_reply *reply) {
    return reply->outcome == TRC_REPLY_REFUSED ? trc_task_note_failure(task, reply) : TRC_OK;
}

/* A file that does not decode is a problem, not a failure. */
static trc_status settle_file(trc_task *task, trc_status status, const trc_error *cause, const char *remedy) {
    trc_problems *problems = &task->query->trial->problems;
    if (status == TRC_DAMAGED)
        return trc_problems_note(problems, task->request.path, TRC_WHOLE_FILE, cause->message, remedy);

    return status;
}

static trc_status list_numbered_folders(trc_task *task, const trc_reply *reply, trc_task_receiver *receive) {
    size_t cursor = 0;
    int64_t number = 0;
    for (const char *name; (name = trc_reply_next_name(reply, &cursor)) != NULL;)
        if (trc_parse_numbered_folder(name, &number))
            TRC_TRY(trc_query_request(task->query, TRC_REQUEST_LIST, path_inside(task, name).text, receive));
    return check_listing(task, reply);
}

/* Collections */

static trc_status receive_collections(trc_task *task, const trc_reply *reply) {
    if (reply->outcome != TRC_REPLY_OK)
        return trc_task_note_failure(task, reply);
    trc_error cause;
    const trc_status status =
        trc_collections_decode(reply->bytes, reply->size, &task->query->trial->collections, &cause);
    return settle_file(task, status, &cause, REMEDY_COLLECTIONS);
}

static trc_status receive_collections_files(trc_task *task, const trc_reply *reply) {
    size_t cursor = 0;
    trc_worker_name worker;
    for (const char *name; (name = trc_reply_next_name(reply, &cursor)) != NULL;) {
        if (!trc_parse_collections_file(name, &worker))
            continue;
        loader_of(task)->recognised = loader_of(task)->has_collections = true;
        TRC_TRY(trc_names_add(&task->query->trial->catalog.workers, worker.text, NULL));
        TRC_TRY(trc_query_request(task->query, TRC_REQUEST_READ, path_inside(task, name).text,
                                  receive_collections));
    }
    return check_listing(task, reply);
}

static trc_status receive_collections_folders(trc_task *task, const trc_reply *reply) {
    return list_numbered_folders(task, reply, receive_collections_files);
}

/* Index */

static trc_status receive_index_files(trc_task *task, const trc_reply *reply) {
    loader *self = loader_of(task);
    size_t cursor = 0;
    index_file file;
    trc_worker_name worker;
    for (const char *name; (name = trc_reply_next_name(reply, &cursor)) != NULL;) {
        if (!trc_parse_step_file(name, TRC_INDEX_SUFFIX, &file.step, &worker))
            continue;
        self->recognised = true;
        TRC_TRY(trc_names_add(&self->worker_names, worker.text, &file.worker));
        index_file *listed = TRC_ARRAY_PUSH(&self->index_files);
        if (listed == NULL)
            return TRC_NO_MEMORY;
        *listed = file;
    }
    return check_listing(task, reply);
}

static trc_status receive_index_folders(trc_task *task, const trc_reply *reply) {
    return list_numbered_folders(task, reply, receive_index_files);
}

static trc_status add_index(trc_trial *trial, int64_t step, const char *worker, const trc_index *index) {
    if (index->records.count + index->shapes.count > 0) {
        trc_catalog *catalog = &trial->catalog;
        uint32_t part = 0;
        TRC_TRY(trc_catalog_add_part(catalog, (trc_step){step, index->mode_step, index->mode}, worker,
                                     index->events_path, &part));
        for (size_t i = 0; i < index->records.count; i++) {
            const trc_index_record *record = &index->records.items[i];
            TRC_TRY(trc_catalog_add_record(catalog, part, record->name, record->offset, record->size));
        }
        for (size_t i = 0; i < index->shapes.count; i++)
            TRC_TRY(trc_catalog_add_shape(catalog, part, index->shapes.items[i].name,
                                          &index->shapes.items[i].shape));
        TRC_TRY(trc_trial_set_file_progress(trial, index->events_path, TRC_FILE_INDEXED));
    }
    return trc_trial_set_file_progress(trial, trc_path_of_events(step, worker).text, TRC_FILE_INDEXED);
}

static trc_status receive_index(trc_task *task, const trc_reply *reply) {
    if (reply->outcome != TRC_REPLY_OK)
        return trc_task_note_failure(task, reply);
    const index_file file = ((index_task *)task)->file;
    trc_index index;
    trc_error cause;
    trc_status status = trc_index_decode(reply->bytes, reply->size, &index, &cause);
    if (status == TRC_OK)
        status = add_index(task->query->trial, file.step,
                           loader_of(task)->worker_names.texts.items[file.worker], &index);
    trc_index_release(&index);
    return settle_file(task, status, &cause, REMEDY_INDEX);
}

static bool is_indexed(const loader *self, index_file file) {
    const trc_path events = trc_path_of_events(file.step, self->worker_names.texts.items[file.worker]);
    return trc_trial_file_progress(self->query.trial, events.text) == TRC_FILE_INDEXED;
}

/* Events */

static trc_status receive_event_folders(trc_task *task, const trc_reply *reply) {
    size_t cursor = 0;
    int64_t step = 0;
    for (const char *name; (name = trc_reply_next_name(reply, &cursor)) != NULL;) {
        if (!trc_parse_numbered_folder(name, &step))
            continue;
        int64_t *listed = TRC_ARRAY_PUSH(&loader_of(task)->event_steps);
        if (listed == NULL)
            return TRC_NO_MEMORY;
        *listed = step;
    }
    return check_listing(task, reply);
}

static trc_status receive_event_files(trc_task *task, const trc_reply *reply) {
    size_t cursor = 0;
    int64_t step = 0;
    trc_worker_name worker;
    for (const char *name; (name = trc_reply_next_name(reply, &cursor)) != NULL;) {
        if (!trc_parse_step_file(name, TRC_EVENTS_SUFFIX, &step, &worker))
            continue;
        loader_of(task)->recognised = true;
        if (trc_trial_file_progress(task->query->trial, trc_path_of_events(step, worker.text).text) ==
            TRC_FILE_UNREAD) {
            loader_of(task)->is_scanning = true;
            TRC_TRY(trc_smdebug_scan(task->query, step, worker.text));
        }
    }
    return check_listing(task, reply);
}

/* Phases, last first */

static size_t listed_count(const loader *self) {
    return self->index_files.count + self->event_steps.count;
}

static trc_query_phase list_folders, start_over;

static trc_status finish(trc_query *query) {
    loader *self = (loader *)query;
    trc_trial *trial = query->trial;
    /* An outage must not pass for a trial that has shrunk. */
    if (self->replaced != NULL && query->requests_refused > 0 &&
        trial->catalog.parts.count < self->replaced->catalog.parts.count)
        TRC_TRY(trc_query_fail_at_first_problem(query));
    self->is_scanning = false;
    trc_catalog_settle(&trial->catalog);
    trial->ended = self->ended;
    trial->identity.listed_count = listed_count(self);
    if (self->replaced != NULL)
        trc_trial_exchange(self->replaced, trial);
    return TRC_OK;
}

static trc_status take_stock(trc_query *query) {
    const loader *self = (loader *)query;
    trc_trial *trial = query->trial;
    if (!self->recognised)
        return trc_wrong_folder_explain(query);
    query->next_phase = finish;
    /* An offset of its own, apart from that of a failure to list the folder. */
    if (!self->has_collections)
        TRC_TRY(trc_problems_note(&trial->problems, TRC_COLLECTIONS_FOLDER, 0,
                                  "no collections file was found", REMEDY_COLLECTIONS));
    return trc_run_identity_mark(query);
}

/* Lists only the step folders that could hold a file with no index, which in a sound trial is none. */
static trc_status scan_unindexed_events(trc_query *query) {
    loader *self = (loader *)query;
    query->next_phase = take_stock;
    if (self->event_steps.count > 1)
        qsort(self->event_steps.items, self->event_steps.count, sizeof(int64_t), trc_steps_compare);
    size_t next_index = 0;
    for (size_t i = 0; i < self->event_steps.count; i++) {
        const int64_t step = self->event_steps.items[i];
        int64_t indexed = 0;
        bool has_bad_index = false;
        for (; next_index < self->index_files.count && self->index_files.items[next_index].step <= step;
             next_index++) {
            const index_file file = self->index_files.items[next_index];
            if (file.step == step) {
                indexed++;
                has_bad_index |= !is_indexed(self, file);
            }
        }
        if (indexed == 0 || has_bad_index || indexed < trc_trial_worker_count(query->trial))
            TRC_TRY(trc_query_request(query, TRC_REQUEST_LIST, trc_path_of_step_folder(step).text,
                                      receive_event_files));
    }
    return TRC_OK;
}

static trc_status read_new_indexes(trc_query *query) {
    loader *self = (loader *)query;
    const trc_trial *trial = query->trial;
    if (trial->identity.has_changed || listed_count(self) < trial->identity.listed_count ||
        (trial->ended && !self->ended))
        return start_over(query);
    query->next_phase = scan_unindexed_events;
    _Static_assert(offsetof(index_file, step) == 0, "trc_steps_compare reads the step at the start");
    if (self->index_files.count > 1)
        qsort(self->index_files.items, self->index_files.count, sizeof(index_file), trc_steps_compare);
    for (size_t i = 0; i < self->index_files.count; i++) {
        const index_file file = self->index_files.items[i];
        if (is_indexed(self, file))
            continue;
        const trc_path path = trc_path_of_index(file.step, self->worker_names.texts.items[file.worker]);
        const trc_request request = {TRC_REQUEST_READ, path.text, 0, TRC_TO_THE_END};
        index_task *task = trc_task_new(query, sizeof *task, request, receive_index);
        if (task == NULL)
            return TRC_NO_MEMORY;
        task->file = file;
    }
    return TRC_OK;
}

/* The end marker is looked for before anything else is listed, so a trial that has ended misses no step. */
static trc_status receive_root(trc_task *task, const trc_reply *reply) {
    static const struct {
        const char *name;
        trc_task_receiver *receive;
    } folders[] = {
        {TRC_COLLECTIONS_FOLDER, receive_collections_folders},
        {TRC_INDEX_FOLDER, receive_index_folders},
        {TRC_EVENTS_FOLDER, receive_event_folders},
    };
    if (reply->outcome != TRC_REPLY_OK)
        return trc_wrong_folder_unlisted(task->query, reply);
    size_t cursor = 0;
    for (const char *name; (name = trc_reply_next_name(reply, &cursor)) != NULL;) {
        loader_of(task)->ended |= strcmp(name, TRC_END_MARKER) == 0;
        for (size_t i = 0; i < TRC_COUNT_OF(folders); i++)
            if (strcmp(name, folders[i].name) == 0)
                TRC_TRY(trc_query_request(task->query, TRC_REQUEST_LIST, name, folders[i].receive));
    }
    return TRC_OK;
}

static trc_status list_folders(trc_query *query) {
    if (trc_problems_first(&query->trial->problems) != NULL)
        return start_over(query);
    query->next_phase = read_new_indexes;
    TRC_TRY(trc_query_request(query, TRC_REQUEST_LIST, "", receive_root));
    return trc_run_identity_check(query);
}

/* A fresh trial has no problems and no identity, so this happens at most once. */
static trc_status start_over(trc_query *query) {
    loader *self = (loader *)query;
    trc_trial *fresh = trc_trial_new(query->trial->location);
    if (fresh == NULL)
        return TRC_NO_MEMORY;
    fresh->crc.advance = query->trial->crc.advance;
    self->replaced = query->trial;
    self->ended = self->recognised = self->has_collections = false;
    self->index_files.count = self->event_steps.count = 0;
    query->trial = fresh;
    query->next_phase = list_folders;
    return TRC_OK;
}

static void release(trc_query *query) {
    loader *self = (loader *)query;
    if (self->replaced != NULL) {
        trc_trial_free(query->trial);
    } else { /* it may have been dropped half way */
        trc_catalog_settle(&query->trial->catalog);
        if (self->is_scanning)
            (void)trc_problems_note(&query->trial->problems, TRC_EVENTS_FOLDER, 0,
                                    "a refresh was interrupted, so the latest steps may lack tensors",
                                    "Refresh again.");
    }
    trc_names_release(&self->worker_names);
    free(self->index_files.items);
    free(self->event_steps.items);
}

trc_query *trc_smdebug_loader_new(trc_trial *trial) {
    trc_query *query = trc_query_new(trial, sizeof(loader), list_folders);
    if (query != NULL)
        query->release = release;
    return query;
}
