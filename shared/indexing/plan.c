#include "indexing/plan.h"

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
    const trc_held_segment *segment = digest->segments.items[index];
    const trc_segment_name *name = &digest->journal.manifest.segments.items[index];
    if (segment->failure == NULL || segment->is_refused || !name->all_stored)
        return false;
    if (!segment->is_loaded)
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
                                    trc_plan *plan) {
    TRC_TRY(trc_manifest_copy(&digest->journal.manifest, &plan->manifest));
    trc_segment_names *names = &plan->manifest.segments;
    size_t kept = 0;
    for (size_t i = 0; i < names->count; i++) {
        if (is_to_be_rebuilt(catalog, digest, i))
            TRC_TRY(trc_texts_push(&plan->set_aside, digest->segments.items[i]->path.text));
        else
            names->items[kept++] = names->items[i];
    }
    names->count = kept;
    /* Only a restart takes steps out of a digest. */
    return digest->first_vanished_step >= 0
               ? trc_manifest_restart(&plan->manifest, digest->first_vanished_step)
               : TRC_OK;
}

static bool is_set_aside(const trc_plan *plan, const trc_held_segment *segment) {
    for (size_t i = 0; i < plan->set_aside.count; i++)
        if (plan->set_aside.items[i] == segment->path.text)
            return true;
    return false;
}

static trc_status list_steps(const trc_catalog *catalog, uint32_t worker, trc_plan *plan) {
    for (const trc_part *part = catalog->parts.items; part < catalog->parts.items + catalog->parts.count;
         part++)
        if (part->worker == worker &&
            (part->segment == TRC_NO_ID || is_set_aside(plan, catalog->segments.items[part->segment]) ||
             trc_manifest_retires(&plan->manifest, trc_catalog_step_row(catalog, part))))
            TRC_TRY(TRC_ARRAY_ADD(&plan->steps, part->step.global));
    return TRC_OK;
}

static trc_plan_kind kind_of(const trc_trial *trial, const trc_worker_digest *digest, const trc_plan *plan) {
    const trc_held_journal *journal = &digest->journal;
    if (journal->state == TRC_JOURNAL_REFUSED || journal->state == TRC_JOURNAL_TOO_NEW)
        return TRC_PLAN_BLOCKED;
    const bool is_finished = journal->manifest.indexed || journal->manifest.closed || trial->ended;
    const bool has_changes =
        plan->steps.count > 0 || plan->set_aside.count > 0 || digest->first_vanished_step >= 0;
    const bool is_tidy =
        journal->state == TRC_JOURNAL_SOUND && journal->steps.content.steps.count == 0 &&
        digest->is_on_roster && journal->manifest.closed >= trial->ended &&
        (!journal->manifest.indexed || journal->manifest.whole_below >= trc_plan_end_step(trial));
    if (!has_changes && is_tidy)
        return TRC_PLAN_NOTHING;
    return is_finished ? TRC_PLAN_WORK : TRC_PLAN_WORK_IF_STOPPED;
}

int64_t trc_plan_end_step(const trc_trial *trial) {
    const trc_catalog *catalog = &trial->catalog;
    /* While the job runs, another worker may yet write the last step. */
    return catalog->parts.count > 0
               ? catalog->parts.items[catalog->parts.count - 1].step.global + trial->ended
               : 0;
}

trc_status trc_plan_make(const trc_trial *trial, uint32_t worker, double now, trc_plan *plan) {
    *plan = (trc_plan){.kind = TRC_PLAN_WORK};
    const trc_worker_digest *digest =
        trc_held_digest_find(&trial->digest, trial->catalog.workers.texts.items[worker]);
    if (digest != NULL)
        TRC_TRY(continue_manifest(&trial->catalog, digest, plan));
    else
        plan->manifest = (trc_manifest){.created = now, .indexed = true};
    plan->manifest.closed &= trial->ended || !plan->manifest.indexed;
    plan->manifest.worker_count = (uint32_t)trc_trial_worker_count(trial);
    TRC_TRY(list_steps(&trial->catalog, worker, plan));
    /* A step that its job was killed within would pass for whole, without the tensors that were not stored.
     */
    if (digest != NULL && digest->has_unstored_rows && plan->steps.count > 0)
        plan->steps.count -=
            trc_worker_digest_awaits(
                digest,
                trc_catalog_find_part(&trial->catalog, plan->steps.items[plan->steps.count - 1], worker)) &&
            !trial->ended;
    if (digest != NULL)
        plan->kind = kind_of(trial, digest, plan);
    return TRC_OK;
}

trc_status trc_plan_begin(const trc_trial *trial, uint32_t worker, const trc_plan *plan, trc_store *store,
                          trc_digest_writer **digest_writer, trc_error *error) {
    const trc_names *workers = &trial->catalog.workers;
    /* First, since the segment that is rebuilt may get the same name. */
    for (size_t i = 0; i < plan->set_aside.count; i++) {
        char aside[sizeof(trc_path) + sizeof TRC_DAMAGED_SUFFIX];
        snprintf(aside, sizeof aside, "%s" TRC_DAMAGED_SUFFIX, plan->set_aside.items[i]);
        (void)store->rename(store, plan->set_aside.items[i], aside, error); /* it may be missing */
    }
    TRC_TRY(trc_digest_writer_open(store, &trial->crc, workers->texts.items[worker], &plan->manifest,
                                   digest_writer, error));
    return trc_digest_writer_write_roster(*digest_writer, workers, error);
}

void trc_plan_release(trc_plan *plan) {
    free(plan->steps.items);
    free(plan->set_aside.items);
    trc_manifest_release(&plan->manifest);
}
