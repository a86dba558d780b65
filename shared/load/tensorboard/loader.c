#include "load/tensorboard/loader.h"

#include "base/scoped.h"
#include "base/text.h"
#include "load/log/copy.h"
#include "load/log/loader.h"
#include "load/log/verify.h"
#include "load/tensorboard/events.h"
#include "load/tensorboard/survey.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    trc_log_load base;
    trc_log_survey survey;
    trc_query_phase *after_survey;
    TRC_ARRAY(const trc_log_member *) groups; /* the first member of each */
    trc_tensorboard_decoder decoder;
} tensorboard_load;

static const trc_log_settings *settings_of(const trc_trial *trial) {
    return &((const trc_tensorboard_log *)trial->loader_state)->settings;
}

/* Listing */

static trc_status find_layout(trc_query *query) {
    tensorboard_load *self = (tensorboard_load *)query;
    TRC_TRY(trc_log_survey_find_layout(&self->survey, query));
    query->next_phase = self->survey.layout.is_waiting ? find_layout : self->after_survey;
    return TRC_OK;
}

static trc_status list_subfolders(trc_query *query) {
    query->next_phase = find_layout;
    return trc_log_survey_list(&((tensorboard_load *)query)->survey, query);
}

static trc_status take_listing(trc_log_load *load, const trc_reply *listing) {
    tensorboard_load *self = (tensorboard_load *)load;
    self->after_survey = load->query.next_phase;
    load->query.next_phase = list_subfolders;
    return trc_log_survey_begin(&self->survey, &load->query, listing);
}

/* Train/ and train/ hold the same tags, and so do the folders of add_hparams. */
static bool are_one_group(const trc_log_member *a, const trc_log_member *b) {
    return a->kind == b->kind && a->mode == b->mode &&
           (a->kind == TRC_WRITER_FOLDER || a->kind == TRC_RESULTS_FOLDER);
}

static bool has_same_groups(const tensorboard_load *self, const trc_tensorboard_log *log) {
    for (size_t i = 0; i < log->folders.count && i < self->groups.count; i++) {
        const trc_log_folder *folder = &log->folders.items[i];
        const trc_log_member *member = self->groups.items[i];
        if (folder->kind != member->kind || folder->mode != member->mode ||
            strcmp(folder->path, member->path) != 0)
            return false;
    }
    return true;
}

static trc_status add_files(trc_log_load *load) {
    tensorboard_load *self = (tensorboard_load *)load;
    const trc_log_layout *layout = &self->survey.layout;
    for (size_t i = 0; i < layout->members.count && layout->members.items[i].kind != TRC_BLANK_FOLDER; i++) {
        const trc_log_member *member = &layout->members.items[i];
        if (i == 0 || !are_one_group(member - 1, member))
            TRC_TRY(TRC_ARRAY_ADD(&self->groups, member));
        TRC_SCOPED(trc_names) files = {0};
        TRC_TRY(trc_log_member_files(&self->survey.tree, member, &files));
        for (size_t file = 0; file < files.texts.count; file++)
            TRC_TRY(trc_log_load_add_file(load, files.texts.items[file], (uint32_t)self->groups.count - 1));
    }
    trc_trial *trial = load->query.trial;
    trial->is_stale |=
        trial->loader == &trc_tensorboard_loader && !has_same_groups(self, trial->loader_state);
    return TRC_OK;
}

/* Reading */

/* add_embedding writes no event. */
static trc_status note_embeddings(const tensorboard_load *self) {
    const trc_reply listing = trc_log_tree_listing(&self->survey.tree, self->survey.layout.base);
    size_t cursor = 0;
    for (const char *name; (name = trc_reply_next_name(&listing, &cursor)) != NULL;)
        if (strcmp(name, "projector_config.pbtxt") == 0)
            return trc_metadata_note_unshown(&self->base.query.trial->metadata, "embeddings", name);
    return TRC_OK;
}

static trc_status begin(trc_log_load *load) {
    const tensorboard_load *self = (tensorboard_load *)load;
    trc_tensorboard_log *log = load->query.trial->loader_state;
    while (log->files.count < log->base.files.count)
        TRC_TRY(TRC_ARRAY_ADD(&log->files, (trc_event_file){0}));
    while (log->folders.count < self->groups.count) {
        const trc_log_member *member = self->groups.items[log->folders.count];
        char *path = trc_text_copy(member->path);
        trc_log_folder *folder = path != NULL ? TRC_ARRAY_PUSH(&log->folders) : NULL;
        if (folder == NULL) {
            free(path);
            return TRC_NO_MEMORY;
        }
        *folder = (trc_log_folder){.kind = member->kind,
                                   .mode = member->mode,
                                   .path = path,
                                   .writer_size = member->writer_size,
                                   .is_apart = member->is_apart};
    }
    TRC_TRY(
        trc_log_settings_read(&log->settings, &self->survey.tree, self->survey.layout.base, &load->query));
    TRC_TRY(note_embeddings(self));
    return trc_log_survey_remember(&self->survey, log);
}

static void begin_file(trc_log_load *load, uint32_t file) {
    trc_trial *trial = load->query.trial;
    trc_tensorboard_log *log = trial->loader_state;
    const size_t folder = log->base.files.items[file].group;
    const char *restart_path = log->folders.items[folder].restart_path;
    trial->is_stale |= restart_path != NULL &&
                       trc_text_compare(trial->catalog.file_paths.texts.items[file], restart_path) < 0;
    ((tensorboard_load *)load)->decoder.origin =
        (trc_log_origin){.trial = trial, .log = log, .folder = folder};
}

static trc_status take(trc_log_load *load, const trc_log_record *record, trc_error *phrase) {
    return trc_tensorboard_take(&((tensorboard_load *)load)->decoder, record, phrase);
}

static void skim(void *load, trc_sound_records *records) {
    trc_tensorboard_skim(&((tensorboard_load *)load)->decoder, records);
}

static trc_status finish(trc_log_load *load) {
    trc_trial *trial = load->query.trial;
    trc_attempts_finish(trial);
    return trc_log_settings_settle(settings_of(trial), &trial->metadata);
}

static void release(trc_log_load *load) {
    tensorboard_load *self = (tensorboard_load *)load;
    trc_log_survey_release(&self->survey);
    free((void *)self->groups.items);
    trc_tensorboard_release(&self->decoder);
}

static void free_state(void *state) {
    trc_tensorboard_log *log = state;
    for (size_t i = 0; i < log->folders.count; i++) {
        free(log->folders.items[i].path);
        trc_names_release(&log->folders.items[i].names);
        free(log->folders.items[i].tags.items);
        free(log->folders.items[i].restarts.items);
    }
    free(log->folders.items);
    trc_names_release(&log->foreign_folders);
    trc_log_settings_release(&log->settings);
    free(log->files.items);
    trc_log_free(state);
}

static const trc_log_format format = {
    .loader = &trc_tensorboard_loader,
    .load_size = sizeof(tensorboard_load),
    .state_size = sizeof(trc_tensorboard_log),
    .free_state = free_state,
    .is_resumable = true,
    .take_listing = take_listing,
    .add_files = add_files,
    .begin = begin,
    .begin_file = begin_file,
    .take = take,
    .skim = skim,
    .finish = finish,
    .release = release,
};

static trc_status load(trc_trial *trial, trc_load_options options, const trc_reply *listing,
                       trc_query **query) {
    return trc_log_load_start(&format, trial, options, listing, query);
}

static trc_query *copy_without_data(trc_trial *trial, trc_store *store) {
    return trc_log_copy_query_new(trial, trc_filter_tensorboard_event, store);
}

static uint32_t fingerprint(const trc_trial *trial) {
    return trc_log_fingerprint(trial) + trc_log_settings_fingerprint(settings_of(trial));
}

static trc_status note_problems(const trc_trial *trial, trc_problems *problems) {
    return trc_side_files_note_problems(&settings_of(trial)->files, problems);
}

const trc_unlogged_nan *trc_unlogged_nan_of(const trc_trial *trial) {
    const bool has_one = trial->loader == &trc_tensorboard_loader && settings_of(trial)->ray.nan.name != NULL;
    return has_one ? &settings_of(trial)->ray.nan : NULL;
}

trc_status trc_copy_side_files(const trc_trial *trial, trc_store *store, trc_error *error) {
    if (trial->loader != &trc_tensorboard_loader)
        return TRC_OK;
    return trc_log_settings_copy(settings_of(trial), trial->metadata.hyperparameters.root, store, error);
}

static const trc_run_traits traits = {
    .noun = "log",
    .if_no_steps = "See that the job flushes or closes its writer.",
};

const trc_loader trc_tensorboard_loader = {
    .name = "tensorboard",
    .traits = &traits,
    .match = trc_tensorboard_match,
    .load = load,
    .fingerprint = fingerprint,
    .note_problems = note_problems,
    .verify = trc_log_verify,
    .add_info = trc_log_add_info,
    .copy_holds = "scalars, histograms and hyperparameters, and no images, text, audio, tensors or graphs",
    .copy_without_data = copy_without_data,
};
