#include "load/smdebug/run_identity.h"

#include "base/endian.h"

#include <string.h>

/* The starts of event files */

static uint32_t mark_in(const trc_task *task, const trc_reply *reply) {
    const trc_span bytes = trc_reply_span(reply);
    return bytes.size > 0 ? trc_crc32c_extend(&task->query->trial->crc, 0, bytes.bytes, bytes.size) : 0;
}

static trc_status remember_start(trc_task *task, const trc_reply *reply) {
    trc_file_mark *start = task->context;
    start->is_marked = reply->outcome != TRC_REPLY_REFUSED;
    start->mark = mark_in(task, reply);
    return TRC_OK;
}

static trc_status compare_start(trc_task *task, const trc_reply *reply) {
    const trc_file_mark *start = task->context;
    task->query->trial->identity.has_changed |=
        reply->outcome != TRC_REPLY_REFUSED && mark_in(task, reply) != start->mark;
    return TRC_OK;
}

static trc_status request_start(trc_query *query, trc_file_mark *start, trc_task_receiver *receive) {
    const trc_request request = {TRC_REQUEST_READ, query->trial->catalog.file_paths.texts.items[start->file],
                                 0, TRC_MARKED_SIZE};
    trc_task *task = trc_task_new(query, sizeof *task, request, receive);
    if (task == NULL)
        return TRC_NO_MEMORY;
    task->context = start;
    return TRC_OK;
}

static trc_status mark(trc_query *query, trc_file_mark *start, uint32_t file) {
    if (start->is_marked && start->file == file)
        return TRC_OK;
    *start = (trc_file_mark){.file = file};
    return request_start(query, start, remember_start);
}

trc_status trc_run_identity_mark(trc_query *query) {
    const trc_catalog *catalog = &query->trial->catalog;
    trc_run_identity *identity = &query->trial->identity;
    size_t first = 0;
    size_t end = catalog->listed.count > 0 ? catalog->parts.count : 0;
    while (end > 0 && catalog->parts.items[end - 1].file == TRC_NO_ID)
        end--;
    if (end == 0)
        return TRC_OK;
    while (catalog->parts.items[first].file == TRC_NO_ID)
        first++;
    TRC_TRY(mark(query, &identity->first, catalog->parts.items[first].file));
    return mark(query, &identity->latest, catalog->parts.items[end - 1].file);
}

trc_status trc_run_identity_check(trc_query *query) {
    trc_run_identity *identity = &query->trial->identity;
    identity->has_changed = false;
    if (identity->first.is_marked)
        TRC_TRY(request_start(query, &identity->first, compare_start));
    return identity->latest.is_marked ? request_start(query, &identity->latest, compare_start) : TRC_OK;
}

/* Another run */

/* NULL unless a job made it, and so gave it the time at which the run began. */
static const trc_manifest *job_manifest(const trc_worker_digest *digest) {
    const bool is_read = digest != NULL && (digest->journal.state == TRC_JOURNAL_SOUND ||
                                            digest->journal.state == TRC_JOURNAL_SKIPS_DAMAGE);
    return is_read && !digest->journal.manifest.indexed ? &digest->journal.manifest : NULL;
}

static bool has_job_manifest(const trc_trial *trial) {
    for (size_t i = 0; i < trial->digest.workers.count; i++)
        if (job_manifest(trial->digest.workers.items[i]) != NULL)
            return true;
    return false;
}

/* By the worker that has been known longest, since the load that began again may have added the new run's. */
static bool share_a_job(const trc_trial *old, const trc_trial *fresh) {
    size_t first = 0;
    while (job_manifest(old->digest.workers.items[first]) == NULL)
        first++;
    const trc_worker_digest *digest = old->digest.workers.items[first];
    const trc_manifest *now = job_manifest(trc_loaded_digest_find(&fresh->digest, digest->worker));
    if (now == NULL)
        return trc_names_find(&fresh->catalog.workers, digest->worker) != TRC_NO_ID;
    return trc_bits_of_double(job_manifest(digest)->created) == trc_bits_of_double(now->created);
}

/* That of the start of the part's event file; 0 if it has none, or it is not known. */
static uint32_t mark_of(const trc_trial *trial, const trc_step_part *part) {
    const trc_step_row *row = trc_catalog_step_row(&trial->catalog, part);
    if (row != NULL)
        return (uint32_t)row->events_mark;
    if (trial->identity.first.is_marked && trial->identity.first.file == part->file)
        return trial->identity.first.mark;
    return trial->identity.latest.file == part->file ? trial->identity.latest.mark : 0;
}

/* Without a job's digest, the times in the event files tell: a run keeps at least one of those that are
 * known, though it is resumed or its first steps are deleted. */
static bool share_a_step(const trc_trial *old, const trc_trial *fresh) {
    for (size_t i = 0; i < old->catalog.parts.count; i++) {
        const trc_step_part *part = &old->catalog.parts.items[i];
        const uint32_t worker =
            trc_names_find(&fresh->catalog.workers, old->catalog.workers.texts.items[part->worker]);
        const trc_step_part *now = trc_catalog_find_part(&fresh->catalog, part->step.global, worker);
        if (now == NULL)
            continue;
        const trc_step_row *row = trc_catalog_step_row(&old->catalog, part);
        const trc_step_row *row_now = trc_catalog_step_row(&fresh->catalog, now);
        if (row != NULL && row_now != NULL &&
            trc_bits_of_double(row->wall_time) == trc_bits_of_double(row_now->wall_time))
            return true;
        const uint32_t before = mark_of(old, part);
        const uint32_t after = mark_of(fresh, now);
        if (before != 0 && after != 0)
            return before == after;
    }
    return false;
}

bool trc_run_is_another(const trc_trial *old, const trc_trial *fresh) {
    if (old->catalog.parts.count == 0)
        return false;
    return has_job_manifest(old) && has_job_manifest(fresh) ? !share_a_job(old, fresh)
                                                            : !share_a_step(old, fresh);
}

/* Fingerprints */

static uint32_t crc_of(const trc_trial *trial, const uint64_t *numbers, size_t count) {
    return trc_crc32c_extend(&trial->crc, 0, (const uint8_t *)numbers, count * sizeof *numbers);
}

/* A sum, since workers are in the order in which they were met. */
uint32_t trc_smdebug_fingerprint(const trc_trial *trial) {
    const uint64_t marks[] = {trial->identity.first.mark, trial->identity.latest.mark};
    uint32_t sum = crc_of(trial, marks, TRC_COUNT_OF(marks)) + trial->collections.shown_settings_mark;
    for (size_t i = 0; i < trial->digest.workers.count; i++) {
        const trc_worker_digest *digest = trial->digest.workers.items[i];
        const uint64_t journal[] = {digest->journal.size, digest->journal.footer, digest->stale_steps.count};
        sum += crc_of(trial, journal, TRC_COUNT_OF(journal));
    }
    return sum;
}
