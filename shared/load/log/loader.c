/* The phases: list the files; see that each one that was read before is still the same; and read what is new.
 *
 * If a file has gone, shrunk or been replaced, it starts over in a fresh trial, which takes the old one's
 * place only once it is whole. */
#include "load/log/loader.h"

#include "base/text.h"
#include "format/tensorflow/event_filter.h"
#include "load/common/limits.h"

#include <stdlib.h>

static trc_query_phase read_files;

/* Reading */

static trc_status take_record(void *context, const trc_log_record *record, trc_error *phrase) {
    trc_log_load *self = context;
    trc_trial *trial = self->query.trial;
    TRC_TRY(trc_check_tensor_count(&self->query));
    trc_log_file *file = &trc_log_of(trial)->files.items[record->file];
    file->last_crc = record->crc;
    if (file->read_to == 0) {
        file->first_crc = record->crc;
        trial->metadata.values_left_out |= trc_event_is_filtered(record->payload);
    }
    const trc_status status = self->format->take(self, record, phrase);
    trial->is_stale |= status == TRC_NO_MEMORY; /* half of the record may be kept */
    return status;
}

static trc_status read_next(void *context) {
    trc_log_load *self = context;
    while (self->next_listed < self->listed.count) {
        const uint32_t file = self->listed.items[self->next_listed++].file;
        if (file < self->known_count && !self->has_grown[file])
            continue;
        if (self->format->begin_file != NULL)
            self->format->begin_file(self, file);
        return trc_record_stream_start(&self->query, file, &trc_log_of(self->query.trial)->files.items[file],
                                       (trc_record_taker){self, take_record, read_next, self->format->skim});
    }
    return TRC_OK;
}

static trc_status start_over(trc_log_load *self) {
    TRC_TRY(trc_catalog_settle_points(&self->query.trial->catalog));
    trc_trial *fresh = trc_trial_new_like(self->query.trial);
    if (fresh == NULL)
        return TRC_NO_MEMORY;
    self->replaced = self->query.trial;
    self->query.trial = fresh;
    self->known_count = 0;
    return read_files(&self->query);
}

static bool share_a_file(const trc_trial *old, const trc_trial *fresh) {
    for (size_t i = 0; old->loader == fresh->loader && i < trc_log_of(old)->files.count; i++) {
        const uint32_t now =
            trc_names_find(&fresh->catalog.file_paths, old->catalog.file_paths.texts.items[i]);
        if (now != TRC_NO_ID &&
            trc_log_of(old)->files.items[i].first_crc == trc_log_of(fresh)->files.items[now].first_crc)
            return true;
    }
    return false;
}

static trc_status finish(trc_query *query) {
    trc_log_load *self = (trc_log_load *)query;
    trc_trial *trial = query->trial;
    if (trial->is_stale && self->replaced == NULL)
        return start_over(self);
    const bool had_steps = self->replaced != NULL && self->replaced->catalog.parts.count > 0;
    /* An outage must not pass for a run that has shrunk. */
    if (had_steps && query->requests_refused > 0)
        TRC_TRY(trc_query_fail_at_first_problem(query));
    TRC_TRY(self->format->finish(self));
    TRC_TRY(trc_check_tensor_count(query));
    TRC_TRY(trc_catalog_settle_points(&trial->catalog));
    TRC_TRY(trc_check_step_count(query, trial->catalog.parts.count));
    TRC_TRY(trc_trial_check_attempt(trial, &query->error));
    trial->is_stale = self->is_half_read = false;
    if (self->replaced == NULL)
        return TRC_OK;
    trial->replacements += had_steps && !share_a_file(self->replaced, trial);
    trc_trial_exchange(self->replaced, trial);
    return TRC_OK;
}

static int compare_listed(const void *left, const void *right) {
    const trc_listed_file *a = left;
    const trc_listed_file *b = right;
    if (a->group != b->group)
        return a->group < b->group ? -1 : 1;
    return trc_text_compare(a->path, b->path);
}

static trc_status take_trial(const trc_log_format *format, trc_trial *trial) {
    trial->loader_state = calloc(1, format->state_size);
    if (trial->loader_state == NULL)
        return TRC_NO_MEMORY;
    trial->free_loader_state = format->free_state;
    trial->loader = format->loader;
    trial->traits = format->loader->traits;
    return TRC_OK;
}

static trc_status read_files(trc_query *query) {
    trc_log_load *self = (trc_log_load *)query;
    trc_trial *trial = query->trial;
    query->next_phase = finish;
    query->requests_refused = 0;
    if (trial->loader == NULL)
        TRC_TRY(take_trial(self->format, trial));
    trc_log *log = trc_log_of(trial);
    self->is_half_read = self->known_count == 0;
    for (trc_listed_file *each = self->listed.items; each < self->listed.items + self->listed.count; each++) {
        TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&trial->catalog.file_paths, &log->files, each->path, &each->file));
        log->files.items[each->file].group = each->group;
    }
    qsort(self->listed.items, self->listed.count, sizeof *self->listed.items, compare_listed);
    self->next_listed = 0;
    TRC_TRY(self->format->begin(self));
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
    trial->is_stale |= bytes.size < self->mark.size ||
                       trc_crc32c_extend(&trial->crc, 0, bytes.bytes, self->mark.size) != self->mark.crc;
    if (self->has_grown == NULL)
        return TRC_OK;
    *self->has_grown = bytes.size > self->mark.size;
    trial->is_stale |= *self->has_grown && !((trc_log_load *)task->query)->format->is_resumable;
    trc_problems_clear(&trial->problems, task->request.path, TRC_WHOLE_FILE);
    return TRC_OK;
}

static trc_status check_mark(trc_log_load *self, uint32_t file, trc_log_mark mark, bool is_tail) {
    const trc_request request = {TRC_REQUEST_READ, self->query.trial->catalog.file_paths.texts.items[file],
                                 mark.offset, (uint64_t)mark.size + 1};
    mark_task *task = trc_task_new(&self->query, sizeof *task, request, receive_mark);
    if (task == NULL)
        return TRC_NO_MEMORY;
    task->mark = mark;
    task->has_grown = is_tail ? &self->has_grown[file] : NULL;
    return TRC_OK;
}

static trc_status read_what_is_new(trc_query *query) {
    trc_log_load *self = (trc_log_load *)query;
    if (query->trial->is_stale)
        return start_over(self);
    for (size_t file = 0; self->format->is_resumable && file < self->known_count; file++)
        self->has_grown[file] |= trc_log_of(query->trial)->files.items[file].ends_in_damage;
    return read_files(query);
}

static trc_status check_files(trc_query *query) {
    trc_log_load *self = (trc_log_load *)query;
    trc_trial *trial = query->trial;
    if (self->format->add_files != NULL)
        TRC_TRY(self->format->add_files(self));
    if (self->listed.count == 0)
        return self->explain_no_run(query);
    const bool is_own = trial->loader == self->format->loader;
    self->known_count = is_own ? trc_log_of(trial)->files.count : 0;
    self->has_grown = calloc(self->known_count + 1, sizeof *self->has_grown);
    if (self->has_grown == NULL)
        return TRC_NO_MEMORY;
    query->next_phase = read_what_is_new;
    trial->is_stale |= is_own ? !self->format->is_resumable && self->listed.count != self->known_count
                              : trial->loader != NULL;
    for (uint32_t file = 0; file < self->known_count && !trial->is_stale; file++) {
        const trc_log_file *state = &trc_log_of(trial)->files.items[file];
        const uint32_t now = trc_names_find(&self->paths, trial->catalog.file_paths.texts.items[file]);
        trial->is_stale = now == TRC_NO_ID || self->listed.items[now].group != state->group;
        TRC_TRY(check_mark(self, file, state->tail, true));
        for (size_t i = 0; i < state->damage.count; i++)
            TRC_TRY(check_mark(self, file, state->damage.items[i], false));
    }
    return TRC_OK;
}

trc_status trc_log_load_add_file(trc_log_load *load, const char *path, uint32_t group) {
    uint32_t id = 0;
    TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&load->paths, &load->listed, path, &id));
    load->listed.items[id] = (trc_listed_file){.path = load->paths.texts.items[id], .group = group};
    return TRC_OK;
}

static void release(trc_query *query) {
    trc_log_load *self = (trc_log_load *)query;
    self->format->release(self);
    trc_names_release(&self->paths);
    free(self->listed.items);
    free(self->has_grown);
    query->trial->is_stale |= self->is_half_read && !self->format->is_resumable;
    if (self->replaced != NULL)
        trc_trial_free(query->trial);
    else if (query->trial->loader != NULL) /* it may have been dropped half way */
        (void)trc_catalog_settle_points(&query->trial->catalog);
}

trc_status trc_log_load_start(const trc_log_format *format, trc_trial *trial, trc_load_options options,
                              const trc_reply *listing, trc_query **query) {
    trc_log_load *self = trc_query_new(trial, format->load_size, check_files);
    if (self == NULL)
        return TRC_NO_MEMORY;
    self->query.release = release;
    self->format = format;
    self->explain_no_run = options.explain_no_run;
    *query = &self->query;
    return format->take_listing(self, listing);
}
