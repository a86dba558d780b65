#include "indexing/digest_update.h"

#include <stdio.h>
#include <stdlib.h>

static size_t count_parts_in_files(const trc_catalog *catalog, uint32_t worker,
                                   const trc_segment_name *name) {
    size_t count = 0;
    for (size_t i = trc_catalog_seek_step(catalog, name->first_step);
         i < catalog->parts.count && catalog->parts.items[i].step.global <= name->last_step; i++)
        count += catalog->parts.items[i].worker == worker && catalog->parts.items[i].segment == TRC_NO_ID;
    return count;
}

/* A segment is rebuilt only if the event files have all that it had. One that is missing may yet be copied
 * in. */
static bool is_to_be_rebuilt(const trc_catalog *catalog, const trc_worker_digest *digest, size_t index) {
    const trc_loaded_segment *segment = digest->segments.items[index];
    const trc_segment_name *name = &digest->journal.manifest.segments.items[index];
    if (segment->failure == NULL || segment->is_refused || !name->all_stored)
        return false;
    if (!segment->is_readable)
        return count_parts_in_files(catalog, segment->worker, name) >= name->step_count;
    for (size_t i = 0; i < segment->content.steps.count; i++) {
        const trc_step_row *step = &segment->content.steps.items[i];
        const trc_file_probe *probe = trc_worker_digest_probe(digest, step->global);
        if (trc_manifest_retires(&digest->journal.manifest, step) ||
            (probe != NULL && probe->state != TRC_PROBE_FOUND))
            return false;
    }
    return true;
}

static trc_status continue_manifest(const trc_catalog *catalog, const trc_worker_digest *digest,
                                    trc_digest_update *update) {
    TRC_TRY(trc_manifest_copy(&digest->journal.manifest, &update->manifest));
    trc_segment_names *names = &update->manifest.segments;
    size_t kept = 0;
    for (size_t i = 0; i < names->count; i++) {
        if (is_to_be_rebuilt(catalog, digest, i))
            TRC_TRY(trc_texts_push(&update->set_aside, digest->segments.items[i]->path.text));
        else
            names->items[kept++] = names->items[i];
    }
    names->count = kept;
    /* Only a restart takes steps out of a digest. */
    return digest->first_vanished_step >= 0
               ? trc_manifest_restart(&update->manifest, digest->first_vanished_step)
               : TRC_OK;
}

static bool is_set_aside(const trc_digest_update *update, const trc_loaded_segment *segment) {
    for (size_t i = 0; i < update->set_aside.count; i++)
        if (update->set_aside.items[i] == segment->path.text)
            return true;
    return false;
}

static trc_status list_steps(const trc_catalog *catalog, uint32_t worker, trc_digest_update *update) {
    for (const trc_step_part *part = catalog->parts.items; part < catalog->parts.items + catalog->parts.count;
         part++)
        if (part->worker == worker &&
            (part->segment == TRC_NO_ID || is_set_aside(update, catalog->segments.items[part->segment]) ||
             trc_manifest_retires(&update->manifest, trc_catalog_step_row(catalog, part))))
            TRC_TRY(TRC_ARRAY_ADD(&update->steps, part->step.global));
    return TRC_OK;
}

static trc_digest_update_kind kind_of(const trc_trial *trial, const trc_worker_digest *digest,
                                      const trc_digest_update *update) {
    const trc_loaded_journal *journal = &digest->journal;
    if (journal->state == TRC_JOURNAL_REFUSED || journal->state == TRC_JOURNAL_TOO_NEW)
        return TRC_UPDATE_BLOCKED;
    const bool is_finished = journal->manifest.indexed || journal->manifest.closed || trial->ended;
    const bool has_changes =
        update->steps.count > 0 || update->set_aside.count > 0 || digest->first_vanished_step >= 0;
    const bool is_tidy =
        journal->state == TRC_JOURNAL_SOUND && journal->steps.content.steps.count == 0 &&
        digest->is_on_roster && journal->manifest.closed >= trial->ended &&
        (!journal->manifest.indexed || journal->manifest.whole_below >= trc_digest_update_end_step(trial));
    if (!has_changes && is_tidy)
        return TRC_UPDATE_NOT_NEEDED;
    return is_finished ? TRC_UPDATE_NEEDED : TRC_UPDATE_NEEDED_IF_STOPPED;
}

int64_t trc_digest_update_end_step(const trc_trial *trial) {
    const trc_catalog *catalog = &trial->catalog;
    /* While the job runs, another worker may yet write the last step. */
    return catalog->parts.count > 0
               ? catalog->parts.items[catalog->parts.count - 1].step.global + trial->ended
               : 0;
}

trc_status trc_digest_update_prepare(const trc_trial *trial, uint32_t worker, double now,
                                     trc_digest_update *update) {
    *update =
        (trc_digest_update){.kind = TRC_UPDATE_NEEDED, .worker = trial->catalog.workers.texts.items[worker]};
    const trc_worker_digest *digest = trc_loaded_digest_find(&trial->digest, update->worker);
    if (digest != NULL)
        TRC_TRY(continue_manifest(&trial->catalog, digest, update));
    else
        update->manifest = (trc_manifest){.created = now, .indexed = true};
    update->manifest.closed &= trial->ended || !update->manifest.indexed;
    update->manifest.worker_count = (uint32_t)trc_trial_worker_count(trial);
    TRC_TRY(list_steps(&trial->catalog, worker, update));
    /* A step that its job was killed within would pass for whole, without the tensors that were not stored.
     */
    if (digest != NULL && digest->has_unstored_rows && update->steps.count > 0)
        update->steps.count -=
            trc_worker_digest_awaits(
                digest, trc_catalog_find_part(&trial->catalog, update->steps.items[update->steps.count - 1],
                                              worker)) &&
            !trial->ended;
    if (digest != NULL)
        update->kind = kind_of(trial, digest, update);
    return TRC_OK;
}

trc_status trc_digest_update_begin(const trc_trial *trial, const trc_digest_update *update, trc_store *store,
                                   trc_digest_writer **digest_writer, trc_error *error) {
    /* First, since the segment that is rebuilt may get the same name. */
    for (size_t i = 0; i < update->set_aside.count; i++) {
        char aside[sizeof(trc_path) + sizeof TRC_DAMAGED_SUFFIX];
        snprintf(aside, sizeof aside, "%s" TRC_DAMAGED_SUFFIX, update->set_aside.items[i]);
        (void)store->rename(store, update->set_aside.items[i], aside, error); /* it may be missing */
    }
    TRC_TRY(
        trc_digest_writer_open(store, &trial->crc, update->worker, &update->manifest, digest_writer, error));
    return trc_digest_writer_write_roster(*digest_writer, &trial->catalog.workers, error);
}

void trc_digest_update_release(trc_digest_update *update) {
    free(update->steps.items);
    free(update->set_aside.items);
    trc_manifest_release(&update->manifest);
}
