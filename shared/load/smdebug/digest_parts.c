#include "load/smdebug/digest_parts.h"

#include "catalog/steps.h"

#include <stdlib.h>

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

static trc_status settle(trc_trial *trial) {
    const trc_loaded_digest *digest = &trial->digest;
    trc_catalog *catalog = &trial->catalog;
    const size_t attempt = trial->attempts_shown > 0 ? (size_t)trial->attempts_shown - 1 : SIZE_MAX;
    for (size_t i = 0; i < digest->workers.count; i++)
        TRC_TRY(add_segments(digest->workers.items[i], attempt, catalog));
    TRC_TRY(trc_catalog_settle(catalog));
    for (size_t i = 0; i < digest->workers.count; i++)
        TRC_TRY(disown_stale_steps(digest->workers.items[i], catalog));
    trc_catalog_drop_empty_parts(catalog);
    return TRC_OK;
}

trc_status trc_smdebug_settle(trc_trial *trial) {
    if (trial->catalog.is_settled)
        return TRC_OK;
    trc_catalog_clear_parts(&trial->catalog);
    const trc_status status = settle(trial);
    if (status != TRC_OK)
        trc_catalog_clear_parts(&trial->catalog);
    return status;
}
