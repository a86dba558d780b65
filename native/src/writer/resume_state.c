#include "writer/resume_state.h"

#include "reader/file_host.h"
#include "writer/budget.h"

#include <stdlib.h>

static trc_status move_if_there(const trc_folder *folder, trc_path path, uint32_t attempt, trc_error *error) {
    bool is_there = false;
    TRC_TRY(trc_folder_has(folder, path.text, &is_there, error));
    return is_there ? trc_folder_move(folder, path.text, trc_path_set_aside(attempt, path.text).text, error)
                    : TRC_OK;
}

static trc_status set_step_aside(const trc_folder *folder, const char *worker, int64_t step, uint32_t attempt,
                                 trc_error *error) {
    TRC_TRY(move_if_there(folder, trc_path_of_index(step, worker), attempt, error));
    TRC_TRY(move_if_there(folder, trc_path_of_events(step, worker), attempt, error));
    trc_folder_remove_if_empty(folder, trc_path_of_step_folder(step).text);
    return TRC_OK;
}

/* Moves the files that are still at a retired step's place: to that step's attempt, or if it has its own
 * already, to the one that was killed while repeating it. Later steps go first. */
static trc_status finish_setting_aside(const trc_folder *folder, const trc_catalog *catalog,
                                       const trc_worker_digest *digest, const trc_loaded_segment *segment,
                                       trc_error *error) {
    for (size_t end = segment->content.steps.count; end > 0; end--) {
        const trc_step_row *step = &segment->content.steps.items[end - 1];
        if (step->events_size == 0 || !trc_worker_digest_disowns(digest, step->global) ||
            trc_catalog_find_part(catalog, step->global, segment->worker) != NULL)
            continue;
        const trc_path events = trc_path_of_events(step->global, digest->worker);
        bool is_in_place = false;
        bool has_own = false;
        TRC_TRY(trc_folder_has(folder, events.text, &is_in_place, error));
        if (!is_in_place)
            continue;
        TRC_TRY(trc_folder_has(folder, trc_path_set_aside((uint32_t)step->attempt, events.text).text,
                               &has_own, error));
        const uint32_t attempt = has_own ? trc_manifest_attempt_at(&digest->journal.manifest, step->global)
                                         : (uint32_t)step->attempt;
        TRC_TRY(set_step_aside(folder, digest->worker, step->global, attempt, error));
    }
    return TRC_OK;
}

static trc_status take_digest(const trc_folder *folder, const trc_trial *trial,
                              const trc_worker_digest *digest, trc_resume_state *resumed, trc_error *error) {
    const trc_loaded_journal *journal = &digest->journal;
    if (journal->state == TRC_JOURNAL_REFUSED)
        return TRC_FAIL(error, TRC_IO_ERROR, "%s/%s: %s, so the run cannot be resumed. " TRC_REMEDY_REFUSED,
                        folder->path, journal->steps.path.text, journal->steps.failure);
    if (journal->state == TRC_JOURNAL_TOO_NEW)
        return TRC_FAIL(error, TRC_IO_ERROR,
                        "%s/%s: a later version wrote it, so the run cannot be resumed. Upgrade trialscope.",
                        folder->path, journal->steps.path.text);
    for (size_t i = journal->manifest.segments.count; i-- > 0;) {
        TRC_TRY(finish_setting_aside(folder, &trial->catalog, digest, digest->segments.items[i], error));
        resumed->stored_size += trc_budget_spent_on(&digest->segments.items[i]->content);
        /* Steps that cannot be read now must not be taken for the end of the run, and be retired. */
        if (!digest->segments.items[i]->is_readable &&
            journal->manifest.segments.items[i].last_step >= resumed->next_step)
            resumed->next_step = journal->manifest.segments.items[i].last_step + 1;
    }

    resumed->stored_size += trc_budget_spent_on(&journal->steps.content);
    resumed->exists = resumed->has_manifest = true;
    return trc_manifest_copy(&journal->manifest, &resumed->manifest);
}

static trc_status take_steps(const trc_catalog *catalog, uint32_t worker, const trc_worker_digest *digest,
                             trc_resume_state *resumed) {
    size_t awaited = 0;
    size_t lacking = 0;
    for (const trc_step_part *part = catalog->parts.items; part < catalog->parts.items + catalog->parts.count;
         part++) {
        if (part->worker != worker)
            continue;
        awaited += digest != NULL && trc_worker_digest_awaits(digest, part);
        lacking += part->segment == TRC_NO_ID;
        TRC_TRY(TRC_ARRAY_ADD(&resumed->steps, part->step));
        resumed->exists = true;
    }
    /* One step's files and no more come before the journal's record of it. */
    resumed->finished_count = resumed->steps.count - (awaited == 1);
    resumed->has_gaps = lacking > 0;
    if (resumed->finished_count > 0 &&
        resumed->steps.items[resumed->finished_count - 1].global >= resumed->next_step)
        resumed->next_step = resumed->steps.items[resumed->finished_count - 1].global + 1;
    return TRC_OK;
}

static trc_status take_resume_state(const trc_folder *folder, trc_trial *trial, const char *worker,
                                    trc_resume_state *resumed, trc_error *error) {
    const trc_status status = trc_file_host_load(trial, error);
    if (status != TRC_OK)
        return status == TRC_NOT_A_TRIAL ? TRC_OK : status;
    resumed->collections = trial->collections;
    trial->collections = (trc_collections){0};
    const trc_worker_digest *digest = trc_loaded_digest_find(&trial->digest, worker);
    if (digest != NULL)
        TRC_TRY(take_digest(folder, trial, digest, resumed, error));
    return take_steps(&trial->catalog, trc_names_find(&trial->catalog.workers, worker), digest, resumed);
}

trc_status trc_resume_state_read(const trc_folder *folder, const char *worker, trc_resume_state *resumed,
                                 trc_error *error) {
    trc_trial *trial = trc_file_host_trial_new(folder->path);
    const trc_status status =
        trial != NULL ? take_resume_state(folder, trial, worker, resumed, error) : TRC_NO_MEMORY;
    trc_trial_free(trial);
    return status;
}

int64_t trc_resume_state_first_retired(const trc_resume_state *resumed, int64_t step) {
    const int64_t unfinished = resumed->finished_count < resumed->steps.count
                                   ? resumed->steps.items[resumed->finished_count].global
                                   : step;
    return unfinished < step ? unfinished : step;
}

void trc_resume_state_next_mode_steps(const trc_resume_state *resumed, int64_t step,
                                      int64_t next[TRC_GLOBAL + 1]) {
    memset(next, 0, (TRC_GLOBAL + 1) * sizeof *next);
    for (size_t i = 0; i < resumed->steps.count && resumed->steps.items[i].global <= step; i++) {
        const trc_step known = resumed->steps.items[i];
        next[known.mode] =
            known.in_mode + (known.global < step); /* a step that is repeated keeps its number */
    }
}

/* From the last, so that what is left is always a sound trial. */
trc_status trc_resume_state_set_aside(const trc_resume_state *resumed, const trc_folder *folder,
                                      const char *worker, int64_t step, trc_error *error) {
    for (size_t end = resumed->steps.count; end > 0 && resumed->steps.items[end - 1].global >= step; end--) {
        const int64_t global = resumed->steps.items[end - 1].global;
        TRC_TRY(set_step_aside(folder, worker, global, trc_manifest_attempt_at(&resumed->manifest, global),
                               error));
    }
    return TRC_OK;
}

void trc_resume_state_release(trc_resume_state *resumed) {
    free(resumed->steps.items);
    trc_manifest_release(&resumed->manifest);
    trc_collections_release(&resumed->collections);
    *resumed = (trc_resume_state){0};
}
