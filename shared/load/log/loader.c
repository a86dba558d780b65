/* The phases: list the folder, and those inside it that may be its modes; see that each file that was read
 * before is still the same; and read what is new, each folder's files in the order of their names.
 *
 * If a file has gone, shrunk or been replaced, it starts over in a fresh trial, which takes the old one's
 * place only once it is whole. A dump starts over whenever it has grown, since its files interleave. */
#include "load/log/loader.h"

#include "base/prose.h"
#include "base/text.h"
#include "format/tensorflow/event_filter.h"
#include "load/limits.h"
#include "load/log/paths.h"
#include "load/run_identity.h"
#include "load/runs.h"
#include "load/tensorboard/events.h"
#include "load/tfdbg/dump.h"
#include "load/wrong_folder.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    const char *path;
    size_t folder;
    uint32_t file;
} turn;

typedef struct {
    trc_query query;
    trc_trial *replaced; /* while starting over; query.trial is then the loader's own */
    trc_format format;
    bool own_is_training;
    trc_names paths[TRC_LOG_FOLDERS], dump_paths;
    unsigned evaluation_rank;
    bool *has_grown; /* by the files that were known */
    size_t known_count;
    TRC_ARRAY(turn) turns;
    size_t next_turn;
    trc_tensorboard_decoder board;
    trc_dump *dump;
    bool has_finished;
} loader;

static trc_query_phase read_files;

/* Reading */

static void note_identity(trc_held_log *log, const trc_log_record *record) {
    trc_log_file *file = &log->files.items[record->file];
    file->last_crc = record->crc;
    if (file->read_to > 0)
        return;
    file->first_crc = record->crc;
    log->is_filtered |= trc_event_is_filtered(record->payload);
}

static trc_status take_record(void *context, const trc_log_record *record, trc_error *phrase) {
    loader *self = context;
    TRC_TRY(trc_check_tensor_count(&self->query));
    note_identity(&self->query.trial->log, record);
    const trc_status status = self->dump != NULL ? trc_dump_take(self->dump, record, phrase)
                                                 : trc_tensorboard_take(&self->board, record, phrase);
    self->query.trial->log.is_doubted |= status == TRC_NO_MEMORY; /* half of the record may be kept */
    return status;
}

static trc_status read_next(void *context) {
    loader *self = context;
    trc_trial *trial = self->query.trial;
    while (self->next_turn < self->turns.count) {
        const turn next = self->turns.items[self->next_turn++];
        if (next.file < self->known_count && !self->has_grown[next.file])
            continue;
        const char *restart_path = trial->log.folders[next.folder].restart_path;
        trial->log.is_doubted |= restart_path != NULL && trc_text_compare(next.path, restart_path) < 0;
        self->board.origin = (trc_log_origin){.trial = trial, .folder = next.folder};
        return trc_record_stream_start(&self->query, next.file, &trial->log.files.items[next.file],
                                       (trc_record_taker){self, take_record, read_next});
    }
    return TRC_OK;
}

static trc_status start_over(loader *self) {
    TRC_TRY(trc_catalog_settle_points(&self->query.trial->catalog));
    trc_trial *fresh = trc_trial_new_like(self->query.trial);
    if (fresh == NULL)
        return TRC_NO_MEMORY;
    self->replaced = self->query.trial;
    self->replaced->log.is_doubted = true;
    self->query.trial = fresh;
    self->known_count = 0;
    return read_files(&self->query);
}

static trc_status finish(trc_query *query) {
    loader *self = (loader *)query;
    trc_trial *trial = query->trial;
    if (trial->log.is_doubted && self->replaced == NULL)
        return start_over(self);
    /* An outage must not pass for a run that has shrunk. */
    if (self->replaced != NULL && query->requests_refused > 0 && self->replaced->catalog.parts.count > 0)
        TRC_TRY(trc_query_fail_at_first_problem(query));
    if (self->dump != NULL)
        TRC_TRY(trc_dump_finish(self->dump));
    trc_attempts_finish(trial);
    TRC_TRY(trc_check_tensor_count(query));
    TRC_TRY(trc_catalog_settle_points(&trial->catalog));
    TRC_TRY(trc_check_step_count(query, trial->catalog.parts.count));
    TRC_TRY(trc_trial_check_attempt(trial, &query->error));
    trial->log.is_doubted = false;
    self->has_finished = true;
    if (self->replaced == NULL)
        return TRC_OK;
    trial->replacements += trc_run_is_another(self->replaced, trial);
    trc_trial_exchange(self->replaced, trial);
    return TRC_OK;
}

static int compare_turns(const void *left, const void *right) {
    const turn *a = left;
    const turn *b = right;
    if (a->folder != b->folder)
        return a->folder < b->folder ? -1 : 1;
    const int order = (int)trc_dump_file_named(a->path) - (int)trc_dump_file_named(b->path);
    return order != 0 ? order : trc_text_compare(a->path, b->path);
}

static trc_status add_turns(loader *self, const trc_names *paths, size_t folder) {
    trc_trial *trial = self->query.trial;
    for (size_t i = 0; i < paths->texts.count; i++) {
        uint32_t file = 0;
        TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&trial->catalog.file_paths, &trial->log.files, paths->texts.items[i],
                                        &file));
        TRC_TRY(TRC_ARRAY_ADD(&self->turns, (turn){paths->texts.items[i], folder, file}));
    }
    return TRC_OK;
}

static trc_status line_up(loader *self) {
    const trc_names *own = &self->paths[TRC_OWN_FOLDER];
    self->next_turn = self->turns.count = 0;
    if (self->format == TRC_TFDBG) {
        for (size_t i = 0; i < own->texts.count; i++)
            TRC_TRY(
                trc_held_log_note_unshown(&self->query.trial->log, "TensorBoard files", own->texts.items[i]));
        return add_turns(self, &self->dump_paths, TRC_OWN_FOLDER);
    }
    TRC_TRY(add_turns(self, own, self->own_is_training ? TRC_TRAINING_FOLDER : TRC_OWN_FOLDER));
    TRC_TRY(add_turns(self, &self->paths[TRC_TRAINING_FOLDER], TRC_TRAINING_FOLDER));
    return add_turns(self, &self->paths[TRC_EVALUATION_FOLDER], TRC_EVALUATION_FOLDER);
}

static trc_status read_files(trc_query *query) {
    loader *self = (loader *)query;
    query->next_phase = finish;
    query->trial->format = self->format;
    query->trial->log.own_is_training = self->own_is_training;
    query->requests_refused = 0;
    const bool reads_dump = self->format == TRC_TFDBG && self->known_count == 0;
    self->dump = reads_dump ? trc_dump_new(query->trial) : NULL;
    if (reads_dump && self->dump == NULL)
        return TRC_NO_MEMORY;
    TRC_TRY(line_up(self));
    qsort(self->turns.items, self->turns.count, sizeof(turn), compare_turns);
    return read_next(self);
}

/* Whether the files are still the same */

typedef struct {
    trc_task task;
    trc_log_mark mark;
    bool *has_grown; /* NULL unless the mark is the file's tail */
} mark_task;

static trc_status receive_mark(trc_task *task, const trc_reply *reply) {
    const mark_task *self = (mark_task *)task;
    trc_trial *trial = task->query->trial;
    if (reply->outcome == TRC_REPLY_REFUSED)
        return trc_task_note_failure(task, reply);
    const trc_span bytes = trc_reply_span(reply);
    trial->log.is_doubted |=
        bytes.size < self->mark.size ||
        trc_crc32c_extend(&trial->crc, 0, bytes.bytes, self->mark.size) != self->mark.crc;
    if (self->has_grown == NULL)
        return TRC_OK;
    *self->has_grown = bytes.size > self->mark.size;
    trial->log.is_doubted |= *self->has_grown && trial->format == TRC_TFDBG;
    trc_problems_clear(&trial->problems, task->request.path, TRC_WHOLE_FILE);
    return TRC_OK;
}

static trc_status check_mark(loader *self, uint32_t file, trc_log_mark mark, bool is_tail) {
    const trc_request request = {TRC_REQUEST_READ, self->query.trial->catalog.file_paths.texts.items[file],
                                 mark.offset, (uint64_t)mark.size + 1};
    mark_task *task = trc_task_new(&self->query, sizeof *task, request, receive_mark);
    if (task == NULL)
        return TRC_NO_MEMORY;
    task->mark = mark;
    task->has_grown = is_tail ? &self->has_grown[file] : NULL;
    return TRC_OK;
}

static bool is_listed(const loader *self, const char *path) {
    bool is_found = trc_names_find(&self->dump_paths, path) != TRC_NO_ID;
    for (size_t folder = 0; folder < TRC_LOG_FOLDERS; folder++)
        is_found |= trc_names_find(&self->paths[folder], path) != TRC_NO_ID;
    return is_found;
}

static trc_status read_what_is_new(trc_query *query) {
    loader *self = (loader *)query;
    const trc_held_log *log = &query->trial->log;
    for (size_t file = 0; file < self->known_count; file++)
        self->has_grown[file] |= log->files.items[file].ends_in_damage && self->format != TRC_TFDBG;
    return log->is_doubted ? start_over(self) : read_files(query);
}

static trc_status check_files(trc_query *query) {
    loader *self = (loader *)query;
    trc_trial *trial = query->trial;
    const bool has_training = self->paths[TRC_TRAINING_FOLDER].texts.count > 0;
    const size_t dump_count = self->dump_paths.texts.count;
    if (!has_training && dump_count + self->paths[TRC_OWN_FOLDER].texts.count == 0)
        return trc_wrong_folder_explain(query);
    self->own_is_training = !has_training && self->evaluation_rank == TRC_ESTIMATOR_RANK;
    if (!has_training && !self->own_is_training)
        trc_names_release(&self->paths[TRC_EVALUATION_FOLDER]);
    self->format = dump_count > 0 ? TRC_TFDBG : TRC_TENSORBOARD;
    self->known_count = trial->log.files.count;
    self->has_grown = calloc(self->known_count + 1, sizeof *self->has_grown);
    if (self->has_grown == NULL)
        return TRC_NO_MEMORY;
    query->next_phase = read_what_is_new;
    trial->log.is_doubted |= self->known_count > 0 && (self->format != trial->format ||
                                                       self->own_is_training != trial->log.own_is_training ||
                                                       (dump_count > 0 && dump_count != self->known_count));
    for (uint32_t file = 0; file < self->known_count && !trial->log.is_doubted; file++) {
        const trc_log_file *state = &trial->log.files.items[file];
        trial->log.is_doubted = !is_listed(self, trial->catalog.file_paths.texts.items[file]);
        TRC_TRY(check_mark(self, file, state->tail, true));
        for (size_t i = 0; i < state->damage.count; i++)
            TRC_TRY(check_mark(self, file, state->damage.items[i], false));
    }
    return TRC_OK;
}

/* Listing */

static trc_status add_path(trc_names *paths, const char *folder, const char *name) {
    trc_prose path = {0};
    trc_prose_add(&path, "%s%s", folder, name);
    const trc_status status = path.failed ? TRC_NO_MEMORY : trc_names_add(paths, trc_prose_text(&path), NULL);
    free(path.bytes.items);
    return status;
}

static trc_status receive_mode_folder(trc_task *task, const trc_reply *reply) {
    loader *self = (loader *)task->query;
    const char *folder = task->request.path;
    if (reply->outcome == TRC_REPLY_REFUSED) {
        trc_error cause;
        const char *remedy = trc_reply_explain(reply, &cause);
        return TRC_FAIL(&self->query.error, TRC_IO_ERROR, "%s/%s: %s. %s", self->query.trial->location,
                        folder, cause.message, remedy);
    }
    const unsigned rank = trc_rank_of_log_folder(folder);
    const bool is_training = rank == TRC_TRAINING_RANK;
    trc_names *paths = &self->paths[is_training ? TRC_TRAINING_FOLDER : TRC_EVALUATION_FOLDER];
    size_t cursor = 0;
    for (const char *name; (name = trc_reply_next_name(reply, &cursor)) != NULL;) {
        if (!trc_is_log_file(folder, name) || rank > self->evaluation_rank)
            continue;
        if (!is_training && rank < self->evaluation_rank) {
            trc_names_release(paths);
            self->evaluation_rank = rank;
        }
        TRC_TRY(add_path(paths, folder, name));
    }
    return TRC_OK;
}

static unsigned rank_of(const char *name) {
    return trc_text_ends_with(name, "/") ? trc_rank_of_log_folder(name) : TRC_NO_RANK;
}

static trc_status take_root(loader *self, const trc_reply *listing) {
    size_t cursor = 0;
    self->query.next_phase = check_files;
    for (const char *name; (name = trc_reply_next_name(listing, &cursor)) != NULL;) {
        if (trc_dump_file_named(name) != TRC_NO_DUMP_FILE)
            TRC_TRY(trc_names_add(&self->dump_paths, name, NULL));
        else if (trc_is_log_file(self->query.trial->location, name))
            TRC_TRY(trc_names_add(&self->paths[TRC_OWN_FOLDER], name, NULL));
        else if (rank_of(name) != TRC_NO_RANK)
            TRC_TRY(trc_query_request(&self->query, TRC_REQUEST_LIST, name, receive_mode_folder, NULL));
    }
    return TRC_OK;
}

static trc_status receive_root(trc_task *task, const trc_reply *reply) {
    return reply->outcome == TRC_REPLY_OK ? take_root((loader *)task->query, reply)
                                          : trc_wrong_folder_unlisted(task->query, reply);
}

static trc_status list_root(trc_query *query) {
    return trc_query_request(query, TRC_REQUEST_LIST, "", receive_root, NULL);
}

static void release(trc_query *query) {
    loader *self = (loader *)query;
    for (size_t folder = 0; folder < TRC_LOG_FOLDERS; folder++)
        trc_names_release(&self->paths[folder]);
    trc_tensorboard_release(&self->board);
    free(self->turns.items);
    trc_names_release(&self->dump_paths);
    query->trial->log.is_doubted |= self->dump != NULL && !self->has_finished; /* a dump cannot be resumed */
    trc_dump_free(self->dump);
    free(self->has_grown);
    if (self->replaced != NULL)
        trc_trial_free(query->trial);
    else if (query->trial->format != TRC_SMDEBUG) /* it may have been dropped half way */
        (void)trc_catalog_settle_points(&query->trial->catalog);
}

trc_query *trc_log_loader_new(trc_trial *trial) {
    loader *self = trc_query_new(trial, sizeof *self, list_root);
    if (self == NULL)
        return NULL;
    self->query.release = release;
    self->evaluation_rank = TRC_NO_RANK;
    return &self->query;
}

trc_status trc_log_loader_take_over(trc_query *opening, const trc_reply *listing) {
    const size_t signs = trc_count_signs_of_trial(listing);
    bool may_be_log = false;
    size_t cursor = 0;
    for (const char *name;
         signs < TRC_SIGNS_OF_TRIAL && (name = trc_reply_next_name(listing, &cursor)) != NULL;)
        may_be_log |= trc_is_log_file(opening->trial->location, name) ||
                      trc_dump_file_named(name) != TRC_NO_DUMP_FILE ||
                      (signs == 0 && rank_of(name) == TRC_TRAINING_RANK);
    if (!may_be_log)
        return TRC_OK;
    opening->successor = trc_log_loader_new(opening->trial);
    return opening->successor != NULL ? take_root((loader *)opening->successor, listing) : TRC_NO_MEMORY;
}
