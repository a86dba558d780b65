#include "command/index/indexer.h"

#include "base/prose.h"
#include "command/index/step_records.h"
#include "load/loaders.h"

#include <stdlib.h>

void trc_indexer_warn(trc_indexer *indexer, const char *format, ...) {
    TRC_SCOPED(trc_prose) message = {0};
    va_list arguments;
    va_start(arguments, format);
    trc_prose_add_list(&message, format, arguments);
    va_end(arguments);
    trc_json *list = &indexer->warnings;
    if (list->root == NULL)
        list->root = cJSON_CreateArray();
    trc_json_add_text_copy(list, list->root, NULL, trc_prose_text(&message));
}

trc_status trc_indexer_check(trc_reader *reader) {
    TRC_SCOPED(trc_progress) progress = trc_progress_begin(reader->command, "Checking", NULL);
    reader->progress = &progress;
    trc_status status = TRC_ASK(reader, NULL, "refresh", {0});
    if (status == TRC_OK)
        status = TRC_ASK(reader, NULL, "verify", {"digestOnly", .flag = true});
    reader->progress = NULL;
    return status;
}

static trc_status prepare_worker(trc_indexer *self, const char *worker) {
    trc_command *command = self->reader->command;
    const trc_trial *trial = self->reader->trial;
    TRC_TRY(trc_worker_check(worker, &command->error));
    trc_digest_update *update = TRC_ARRAY_PUSH(&self->updates);
    if (update == NULL)
        return TRC_NO_MEMORY;
    TRC_TRY(trc_digest_update_prepare(trial, trc_names_find(&trial->catalog.workers, worker),
                                      trc_host_now(command->host), update));
    if (update->kind == TRC_UPDATE_BLOCKED)
        return TRC_FAIL(
            &command->error, TRC_IO_ERROR,
            "%s: the digest of %s cannot be read, and so is not replaced. \"trialscope info\" says why.",
            trial->location, worker);
    const bool may_be_running = update->kind == TRC_UPDATE_NEEDED_IF_STOPPED && !self->job_has_stopped;
    if (may_be_running)
        trc_indexer_warn(self,
                         "The job keeps the digest of %s itself, and has not closed it. If the job is dead, "
                         "add --stopped.",
                         worker);
    if (may_be_running || update->kind == TRC_UPDATE_NOT_NEEDED)
        trc_digest_update_release(&self->updates.items[--self->updates.count]);
    else
        self->needed += update->steps.count;
    return TRC_OK;
}

trc_status trc_indexer_prepare(trc_indexer *indexer) {
    const trc_trial *trial = indexer->reader->trial;
    TRC_TRY(trc_indexer_check(indexer->reader));
    if (!trc_loader_of(trial)->takes_digest)
        return TRC_FAIL(&indexer->reader->command->error, TRC_BAD_ARGUMENT,
                        "%s: this is a %s folder, which is read as it is. Only a trial takes a digest.",
                        trial->location, trc_loader_of(trial)->name);
    TRC_SCOPED(trc_texts) workers = {0};
    TRC_TRY(trc_names_sorted(&trial->catalog.workers, &workers));
    for (size_t i = 0; i < workers.count; i++)
        TRC_TRY(prepare_worker(indexer, workers.items[i]));
    return TRC_OK;
}

static bool goes_on(const trc_indexer *self, trc_progress *progress) {
    trc_progress_update(progress, self->indexed + self->skipped, self->needed);
    return trc_host_signal(self->reader->command->host) == 0;
}

trc_status trc_indexer_add_steps(trc_indexer *indexer, const trc_digest_update *update,
                                 trc_progress *progress, trc_record_adder *add, void *context) {
    TRC_SCOPED(trc_step_records)
    records = {.reader = indexer->reader, .update = update, .threads = indexer->threads};
    while (records.given < update->steps.count && goes_on(indexer, progress)) {
        trc_step_outcome outcome;
        TRC_TRY(trc_step_records_next(&records, &outcome));
        if (outcome.failure != NULL)
            trc_indexer_warn(indexer, "%s", outcome.failure);
        else
            TRC_TRY(add(context, outcome.record, &indexer->reader->command->error));
        ++*(outcome.failure != NULL ? &indexer->skipped : &indexer->indexed);
    }
    return TRC_OK;
}

static trc_status add_to_digest(void *writer, trc_span record, trc_error *error) {
    return trc_digest_writer_add(writer, record, error);
}

static trc_status carry_out(trc_indexer *self, const trc_digest_update *update, trc_store *store,
                            trc_progress *progress, trc_digest_writer **writer) {
    const trc_trial *trial = self->reader->trial;
    trc_error *error = &self->reader->command->error;
    const size_t skipped_before = self->skipped;
    TRC_TRY(trc_digest_update_begin(trial, update, store, writer, error));
    for (size_t i = 0; i < update->set_aside.count; i++)
        trc_indexer_warn(self, "%s is damaged or missing, and is rebuilt from the event files.",
                         update->set_aside.items[i]);
    TRC_TRY(trc_indexer_add_steps(self, update, progress, add_to_digest, *writer));
    const bool is_complete = goes_on(self, progress);
    const bool is_whole = is_complete && self->skipped == skipped_before;
    const trc_ending ending = {.closed = trial->ended && is_complete,
                               .whole_below = is_whole ? trc_digest_update_end_step(trial) : 0};
    self->workers_updated++;
    return trc_digest_writer_finish(*writer, ending, error);
}

trc_status trc_indexer_run(trc_indexer *indexer, trc_store *store) {
    TRC_SCOPED(trc_progress) progress = trc_progress_begin(indexer->reader->command, "Indexing", "steps");
    for (size_t i = 0; i < indexer->updates.count && goes_on(indexer, &progress); i++) {
        trc_digest_writer *writer = NULL;
        const trc_status status = carry_out(indexer, &indexer->updates.items[i], store, &progress, &writer);
        trc_digest_writer_free(writer);
        TRC_TRY(status);
    }
    return TRC_OK;
}

void trc_indexer_release(trc_indexer *indexer) {
    for (size_t i = 0; i < indexer->updates.count; i++)
        trc_digest_update_release(&indexer->updates.items[i]);
    free(indexer->updates.items);
    trc_json_release(&indexer->warnings);
}
