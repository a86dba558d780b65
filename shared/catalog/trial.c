#include "catalog/trial.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>

const trc_run_traits trc_recorded_traits = {
    .has_end_marker = true,
    .has_incomplete_steps = true,
    .has_common_steps = true,
    .evaluates_by_batch = true,
    .has_collections = true,
    .observes_passes = true,
    .noun = "trial",
    .if_no_steps = "Register the model, and see that its save interval fits the run.",
};

trc_trial *trc_trial_new(const char *location) {
    trc_trial *trial = calloc(1, sizeof *trial);
    if (trial == NULL)
        return NULL;
    trial->location = trc_text_copy(location);
    if (trial->location == NULL) {
        free(trial);
        return NULL;
    }
    trial->traits = &trc_recorded_traits;
    trc_crc32c_init(&trial->crc);
    return trial;
}

trc_trial *trc_trial_new_like(const trc_trial *model) {
    trc_trial *trial = trc_trial_new(model->location);
    if (trial != NULL && trc_trial_set_address(trial, model->address) != TRC_OK) {
        trc_trial_free(trial);
        return NULL;
    }
    if (trial != NULL) {
        trial->crc.advance = model->crc.advance;
        trial->replacements = model->replacements;
        trial->doubts_closing_marks = model->doubts_closing_marks;
        trial->attempts_shown = model->attempts_shown;
    }
    return trial;
}

trc_status trc_trial_set_address(trc_trial *trial, const char *address) {
    if (address == NULL || trial->address != NULL)
        return TRC_OK;
    trial->address = trc_text_copy(address);
    return trial->address != NULL ? TRC_OK : TRC_NO_MEMORY;
}

void trc_trial_free(trc_trial *trial) {
    if (trial == NULL)
        return;
    trc_catalog_release(&trial->catalog);
    trc_loaded_digest_release(&trial->digest);
    if (trial->loader_state != NULL)
        trial->free_loader_state(trial->loader_state);
    if (trial->sweep != NULL)
        trial->free_sweep(trial->sweep);
    trc_metadata_release(&trial->metadata);
    trc_op_trace_release(&trial->ops);
    trc_collections_release(&trial->collections);
    trc_problems_release(&trial->problems);
    trc_verified_release(&trial->verified);
    trc_names_release(&trial->seen_files);
    free(trial->seen_file_progress.items);
    free(trial->location);
    free(trial->address);
    free(trial);
}

void trc_trial_exchange(trc_trial *a, trc_trial *b) {
    const trc_trial first = *a;
    *a = *b;
    *b = first;
    b->reloads = a->reloads;
    a->reloads = first.reloads;
}

int64_t trc_trial_worker_count(const trc_trial *trial) {
    int64_t stated = trial->collections.worker_count;
    for (size_t i = 0; stated == 0 && i < trial->digest.workers.count; i++)
        stated = trial->digest.workers.items[i]->journal.manifest.worker_count;
    return stated > 0 ? stated : (int64_t)trial->catalog.workers.texts.count;
}

int64_t trc_trial_attempt_count(const trc_trial *trial) {
    size_t restarts = trial->metadata.restart_count;
    for (size_t i = 0; i < trial->digest.workers.count; i++)
        if (trial->digest.workers.items[i]->journal.manifest.restarts.count > restarts)
            restarts = trial->digest.workers.items[i]->journal.manifest.restarts.count;
    return (int64_t)restarts + 1;
}

bool trc_trial_lacks_values(const trc_trial *trial) {
    for (size_t i = 0; i < trial->digest.workers.count; i++)
        if (trial->digest.workers.items[i]->journal.manifest.values_left_out)
            return true;
    return trial->metadata.values_left_out;
}

trc_status trc_trial_check_attempt(const trc_trial *trial, trc_error *error) {
    const int64_t attempts = trc_trial_attempt_count(trial);
    if (trial->attempts_shown > attempts)
        return TRC_FAIL(error, TRC_NOT_FOUND,
                        "%s has no attempt %" PRId64 ". They count from 0, and the last is %" PRId64 ".",
                        trial->location, trial->attempts_shown - 1, attempts - 1);
    return TRC_OK;
}

bool trc_worker_digest_awaits(const trc_worker_digest *digest, const trc_step_part *part) {
    return part->segment == TRC_NO_ID && trc_worker_digest_is_open(digest) &&
           part->step.global > digest->last_step;
}

trc_path trc_trial_events_path(const trc_trial *trial, const trc_step_part *part) {
    const trc_worker_digest *own =
        trc_loaded_digest_find(&trial->digest, trial->catalog.workers.texts.items[part->worker]);
    const trc_step_row *step = trc_catalog_step_row(&trial->catalog, part);
    const trc_path usual = trc_path_of_events(step->global, own->worker);
    return trc_manifest_retires(&own->journal.manifest, step)
               ? trc_path_set_aside((uint32_t)step->attempt, usual.text)
               : usual;
}

trc_file_progress trc_trial_file_progress(const trc_trial *trial, const char *path) {
    const uint32_t id = trc_names_find(&trial->seen_files, path);
    return id == TRC_NO_ID ? TRC_FILE_UNREAD : trial->seen_file_progress.items[id];
}

trc_status trc_trial_set_file_progress(trc_trial *trial, const char *path, trc_file_progress progress) {
    uint32_t id = 0;
    TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&trial->seen_files, &trial->seen_file_progress, path, &id));
    trial->seen_file_progress.items[id] = progress;
    return TRC_OK;
}
