#include "load/tensorboard/loader.h"

#include "base/prose.h"
#include "base/text.h"
#include "load/log/copy.h"
#include "load/log/loader.h"
#include "load/log/paths.h"
#include "load/log/verify.h"
#include "load/tensorboard/events.h"
#include "load/tensorboard/folders.h"

#include <stdlib.h>

typedef struct {
    trc_log_load base;
    trc_names paths[TRC_LOG_FOLDERS];
    unsigned evaluation_rank;
    trc_tensorboard_decoder decoder;
} tensorboard_load;

/* Listing */

static trc_status add_path(trc_names *paths, const char *folder, const char *name) {
    trc_prose path = {0};
    trc_prose_add(&path, "%s%s", folder, name);
    const trc_status status = path.failed ? TRC_NO_MEMORY : trc_names_add(paths, trc_prose_text(&path), NULL);
    free(path.bytes.items);
    return status;
}

static trc_status receive_mode_folder(trc_task *task, const trc_reply *reply) {
    tensorboard_load *self = (tensorboard_load *)task->query;
    const char *folder = task->request.path;
    if (reply->outcome == TRC_REPLY_REFUSED) {
        trc_error cause;
        const char *remedy = trc_reply_explain(reply, &cause);
        return TRC_FAIL(&task->query->error, TRC_IO_ERROR, "%s/%s: %s. %s", task->query->trial->location,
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

static trc_status take_listing(trc_log_load *load, const trc_reply *listing) {
    tensorboard_load *self = (tensorboard_load *)load;
    self->evaluation_rank = TRC_NO_RANK;
    size_t cursor = 0;
    for (const char *name; (name = trc_reply_next_name(listing, &cursor)) != NULL;) {
        if (trc_is_log_file(load->query.trial->location, name))
            TRC_TRY(trc_names_add(&self->paths[TRC_OWN_FOLDER], name, NULL));
        else if (trc_rank_of_log_folder(name) != TRC_NO_RANK)
            TRC_TRY(trc_query_request(&load->query, TRC_REQUEST_LIST, name, receive_mode_folder, NULL));
    }
    return TRC_OK;
}

static trc_status add_all(trc_log_load *load, const trc_names *paths, uint32_t folder) {
    for (size_t i = 0; i < paths->texts.count; i++)
        TRC_TRY(trc_log_load_add_file(load, paths->texts.items[i], folder));
    return TRC_OK;
}

static trc_status add_files(trc_log_load *load) {
    const tensorboard_load *self = (tensorboard_load *)load;
    const trc_names *own = &self->paths[TRC_OWN_FOLDER];
    const bool has_training = self->paths[TRC_TRAINING_FOLDER].texts.count > 0;
    const bool own_is_training =
        !has_training && own->texts.count > 0 && self->evaluation_rank == TRC_ESTIMATOR_RANK;
    TRC_TRY(add_all(load, own, own_is_training ? TRC_TRAINING_FOLDER : TRC_OWN_FOLDER));
    TRC_TRY(add_all(load, &self->paths[TRC_TRAINING_FOLDER], TRC_TRAINING_FOLDER));
    return has_training || own_is_training
               ? add_all(load, &self->paths[TRC_EVALUATION_FOLDER], TRC_EVALUATION_FOLDER)
               : TRC_OK;
}

/* Reading */

static trc_status begin(trc_log_load *load) {
    trc_tensorboard_log *log = load->query.trial->loader_state;
    while (log->files.count < log->base.files.count)
        TRC_TRY(TRC_ARRAY_ADD(&log->files, (trc_event_file){0}));
    return TRC_OK;
}

static void begin_file(trc_log_load *load, uint32_t file) {
    trc_trial *trial = load->query.trial;
    trc_tensorboard_log *log = trial->loader_state;
    const size_t folder = log->base.files.items[file].group;
    const char *restart_path = log->folders[folder].restart_path;
    trial->is_stale |= restart_path != NULL &&
                       trc_text_compare(trial->catalog.file_paths.texts.items[file], restart_path) < 0;
    ((tensorboard_load *)load)->decoder.origin =
        (trc_log_origin){.trial = trial, .log = log, .folder = folder};
}

static trc_status take(trc_log_load *load, const trc_log_record *record, trc_error *phrase) {
    return trc_tensorboard_take(&((tensorboard_load *)load)->decoder, record, phrase);
}

static trc_status finish(trc_log_load *load) {
    trc_attempts_finish(load->query.trial);
    return TRC_OK;
}

static void release(trc_log_load *load) {
    tensorboard_load *self = (tensorboard_load *)load;
    for (size_t folder = 0; folder < TRC_LOG_FOLDERS; folder++)
        trc_names_release(&self->paths[folder]);
    trc_tensorboard_release(&self->decoder);
}

static void free_state(void *state) {
    trc_tensorboard_log *log = state;
    for (size_t i = 0; i < TRC_LOG_FOLDERS; i++) {
        trc_names_release(&log->folders[i].names);
        free(log->folders[i].tags.items);
        free(log->folders[i].restarts.items);
    }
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

static const trc_run_traits traits = {
    .noun = "log",
    .if_no_steps = "See that the job flushes or closes its writer.",
};

const trc_loader trc_tensorboard_loader = {
    .name = "tensorboard",
    .traits = &traits,
    .match = trc_tensorboard_match,
    .load = load,
    .fingerprint = trc_log_fingerprint,
    .verify = trc_log_verify,
    .add_info = trc_log_add_info,
    .copy_holds = "scalars, histograms and hyperparameters, and no images, text, audio, tensors or graphs",
    .copy_without_data = copy_without_data,
    .belongs_above = trc_tensorboard_belongs_above,
};
