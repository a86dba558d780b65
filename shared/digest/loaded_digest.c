#include "digest/loaded_digest.h"

#include "catalog/steps.h"

#include <stdlib.h>

trc_worker_digest *trc_loaded_digest_worker(trc_loaded_digest *digest, const char *worker) {
    uint32_t id = trc_names_find(&digest->worker_names, worker);
    if (id != TRC_NO_ID)
        return digest->workers.items[id];
    trc_worker_digest *added = calloc(1, sizeof *added);
    if (added == NULL ||
        TRC_NAMES_ADD_WITH_ITEM(&digest->worker_names, &digest->workers, worker, &id) != TRC_OK) {
        free(added);
        return NULL;
    }
    added->worker = digest->worker_names.texts.items[id];
    return digest->workers.items[id] = added;
}

trc_worker_digest *trc_loaded_digest_find(const trc_loaded_digest *digest, const char *worker) {
    const uint32_t id = trc_names_find(&digest->worker_names, worker);
    return id != TRC_NO_ID && digest->workers.items[id]->journal.state != TRC_JOURNAL_ABSENT
               ? digest->workers.items[id]
               : NULL;
}

bool trc_worker_digest_is_open(const trc_worker_digest *digest) {
    const trc_manifest *manifest = &digest->journal.manifest;
    return digest->journal.state == TRC_JOURNAL_SOUND && !manifest->indexed && !manifest->closed;
}

bool trc_worker_digest_is_whole(const trc_worker_digest *digest) {
    for (size_t i = 0; i < digest->journal.manifest.segments.count; i++)
        if (!digest->segments.items[i]->is_readable)
            return false;
    return digest->journal.state == TRC_JOURNAL_SOUND;
}

bool trc_worker_digest_awaits(const trc_worker_digest *digest, const trc_step_part *part) {
    return part->segment == TRC_NO_ID && trc_worker_digest_is_open(digest) &&
           part->step.global > digest->last_step;
}

bool trc_worker_digest_disowns(const trc_worker_digest *digest, int64_t step) {
    size_t at = 0;
    TRC_SEEK(at, digest->retired_steps.count, digest->retired_steps.items[at] < step);
    return at < digest->retired_steps.count && digest->retired_steps.items[at] == step &&
           !digest->journal.manifest.indexed && trc_worker_digest_is_whole(digest);
}

trc_path trc_loaded_digest_events_path(const trc_loaded_digest *digest, const trc_catalog *catalog,
                                       const trc_step_part *part) {
    const trc_worker_digest *own = trc_loaded_digest_find(digest, catalog->workers.texts.items[part->worker]);
    const trc_step_row *step = trc_catalog_step_row(catalog, part);
    const trc_path usual = trc_path_of_events(step->global, own->worker);
    return trc_manifest_retires(&own->journal.manifest, step)
               ? trc_path_set_aside((uint32_t)step->attempt, usual.text)
               : usual;
}

static size_t seek_probe(const trc_worker_digest *digest, int64_t step) {
    size_t at = 0;
    TRC_SEEK(at, digest->probes.count, digest->probes.items[at].step < step);
    return at;
}

trc_file_probe *trc_worker_digest_probe(const trc_worker_digest *digest, int64_t step) {
    const size_t at = seek_probe(digest, step);
    return at < digest->probes.count && digest->probes.items[at].step == step ? &digest->probes.items[at]
                                                                              : NULL;
}

trc_file_probe *trc_worker_digest_want_probe(trc_worker_digest *digest, int64_t step) {
    trc_file_probe *probe = trc_worker_digest_probe(digest, step);
    if (probe != NULL)
        return probe;
    probe = TRC_ARRAY_OPEN(&digest->probes, seek_probe(digest, step), 1);
    if (probe != NULL)
        *probe = (trc_file_probe){.step = step, .state = TRC_PROBE_WANTED};
    return probe;
}

void trc_worker_digest_forget_latest_probes(trc_worker_digest *digest) {
    if (trc_worker_digest_is_open(digest))
        digest->probes.count = seek_probe(digest, digest->last_step);
}

/* Settling */

static trc_status add_segment(trc_worker_digest *digest, size_t attempt, trc_loaded_segment *segment,
                              trc_catalog *catalog) {
    const trc_manifest *manifest = &digest->journal.manifest;
    const size_t first_part = catalog->parts.count;
    TRC_TRY(trc_catalog_add_segment(catalog, digest->worker, manifest, attempt, segment));
    digest->has_unstored_rows = digest->has_unstored_rows || trc_segment_has_unstored_rows(&segment->content);
    for (size_t i = first_part; i < catalog->parts.count; i++)
        if (catalog->parts.items[i].step.global > digest->last_step)
            digest->last_step = catalog->parts.items[i].step.global;
    for (size_t i = 0; manifest->restarts.count > 0 && i < segment->content.steps.count; i++) {
        const trc_step_row *step = &segment->content.steps.items[i];
        if (step->events_size > 0 && trc_manifest_retires(manifest, step))
            TRC_TRY(TRC_ARRAY_ADD(&digest->retired_steps, step->global));
    }
    return TRC_OK;
}

static trc_status add_segments(trc_worker_digest *digest, size_t attempt, trc_catalog *catalog) {
    digest->has_unstored_rows = false;
    digest->last_step = digest->first_vanished_step = -1;
    digest->retired_steps.count = digest->stale_steps.count = digest->odd_steps.count = 0;
    if (digest->journal.state == TRC_JOURNAL_ABSENT)
        return TRC_OK;
    for (size_t i = 0; i < digest->journal.manifest.segments.count; i++)
        TRC_TRY(add_segment(digest, attempt, digest->segments.items[i], catalog));
    if (digest->retired_steps.count > 1)
        qsort(digest->retired_steps.items, digest->retired_steps.count, sizeof(int64_t), trc_steps_compare);
    return add_segment(digest, attempt, &digest->journal.steps, catalog); /* which a restart has emptied */
}

static trc_status disown(trc_worker_digest *digest, trc_catalog *catalog, trc_step_part *part) {
    if (trc_segment_step_has_unstored_rows(&catalog->segments.items[part->segment]->content,
                                           part->step_index))
        return TRC_ARRAY_ADD(&digest->odd_steps, part->step.global);
    part->segment = TRC_NO_ID;
    if (part->file != TRC_NO_ID) {
        const trc_step listed = catalog->listed.items[catalog->files.items[part->file].listed].part.step;
        part->step = (trc_step){part->step.global, listed.in_mode, listed.mode};
    }
    return TRC_ARRAY_ADD(&digest->stale_steps, part->step.global);
}

static trc_status disown_probed(trc_worker_digest *digest, trc_catalog *catalog, trc_file_probe_state state) {
    for (size_t i = 0; i < digest->probes.count; i++) {
        const trc_file_probe *probe = &digest->probes.items[i];
        trc_step_part *part = probe->state == state
                                  ? trc_catalog_find_part(catalog, probe->step, digest->journal.steps.worker)
                                  : NULL;
        const trc_step_row *row = part != NULL ? trc_catalog_step_row(catalog, part) : NULL;
        if (row == NULL || row->events_size == 0 || trc_manifest_retires(&digest->journal.manifest, row) ||
            (state == TRC_PROBE_FOUND && probe->mark == row->events_mark))
            continue;
        if (state == TRC_PROBE_GONE && digest->first_vanished_step < 0)
            digest->first_vanished_step = probe->step;
        TRC_TRY(disown(digest, catalog, part));
    }
    return TRC_OK;
}

/* A file that is gone says nothing against its statistics: people delete values to save space. It counts only
 * beside files that another run has replaced, and never at the cost of what the digest alone has. */
static trc_status disown_stale_steps(trc_worker_digest *digest, trc_catalog *catalog) {
    if (digest->journal.state == TRC_JOURNAL_ABSENT)
        return TRC_OK;
    TRC_TRY(disown_probed(digest, catalog, TRC_PROBE_FOUND));
    return digest->stale_steps.count > 0 && !digest->has_unstored_rows
               ? disown_probed(digest, catalog, TRC_PROBE_GONE)
               : TRC_OK;
}

static trc_status settle(trc_loaded_digest *digest, trc_catalog *catalog) {
    const size_t attempt = digest->attempts_shown > 0 ? (size_t)digest->attempts_shown - 1 : SIZE_MAX;
    for (size_t i = 0; i < digest->workers.count; i++)
        TRC_TRY(add_segments(digest->workers.items[i], attempt, catalog));
    TRC_TRY(trc_catalog_settle(catalog));
    for (size_t i = 0; i < digest->workers.count; i++)
        TRC_TRY(disown_stale_steps(digest->workers.items[i], catalog));
    trc_catalog_drop_empty_parts(catalog);
    return TRC_OK;
}

trc_status trc_loaded_digest_settle(trc_loaded_digest *digest, trc_catalog *catalog) {
    if (catalog->is_settled)
        return TRC_OK;
    trc_catalog_clear_parts(catalog);
    const trc_status status = settle(digest, catalog);
    if (status != TRC_OK)
        trc_catalog_clear_parts(catalog);
    return status;
}

void trc_loaded_segment_release(trc_loaded_segment *segment) {
    trc_segment_release(&segment->content);
    free(segment->failure);
    segment->failure = NULL;
}

void trc_loaded_journal_release(trc_loaded_journal *journal) {
    trc_manifest_release(&journal->manifest);
    trc_loaded_segment_release(&journal->steps);
    *journal = (trc_loaded_journal){0};
}

void trc_loaded_digest_release(trc_loaded_digest *digest) {
    for (size_t id = 0; id < digest->workers.count; id++) {
        trc_worker_digest *worker = digest->workers.items[id];
        for (size_t i = 0; i < worker->segments.count; i++) {
            trc_loaded_segment_release(worker->segments.items[i]);
            free(worker->segments.items[i]);
        }
        trc_loaded_journal_release(&worker->journal);
        free(worker->segments.items);
        free(worker->probes.items);
        free(worker->stale_steps.items);
        free(worker->odd_steps.items);
        free(worker->retired_steps.items);
        free(worker);
    }
    free(digest->workers.items);
    trc_names_release(&digest->worker_names);
    *digest = (trc_loaded_digest){0};
}
