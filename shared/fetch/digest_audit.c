#include "fetch/digest_audit.h"

#include "format/record.h"

typedef struct {
    trc_task task;
    int64_t step;
} start_task;

static trc_file_probe_state state_of(const trc_crc32c *crc, const trc_reply *reply) {
    uint64_t size = 0;
    if (reply->outcome == TRC_REPLY_MISSING)
        return TRC_PROBE_GONE;
    return reply->outcome == TRC_REPLY_OK && reply->size == TRC_MARKED_SIZE &&
                   trc_record_decode_header(crc, reply->bytes, &size)
               ? TRC_PROBE_FOUND
               : TRC_PROBE_UNCLEAR;
}

static trc_status receive_start(trc_task *task, const trc_reply *reply) {
    trc_catalog *catalog = &task->query->trial->catalog;
    const trc_crc32c *crc = &task->query->trial->crc;
    trc_worker_digest *digest = task->context;
    trc_file_probe *probe = trc_worker_digest_want_probe(digest, ((start_task *)task)->step);
    if (probe == NULL)
        return TRC_NO_MEMORY;
    const trc_file_probe before = *probe;
    probe->state = state_of(crc, reply);
    probe->mark = probe->state == TRC_PROBE_FOUND ? trc_crc32c_extend(crc, 0, reply->bytes, reply->size) : 0;
    if (probe->state != before.state || probe->mark != before.mark)
        catalog->is_settled = false;

    const trc_step_part *part =
        trc_catalog_find_part(catalog, probe->step, trc_names_find(&catalog->workers, digest->worker));
    const trc_step_row *row = part != NULL ? trc_catalog_step_row(catalog, part) : NULL;
    task->query->wants_reload |= row != NULL && !trc_manifest_retires(&digest->journal.manifest, row) &&
                                 probe->state == TRC_PROBE_FOUND && probe->mark != row->events_mark;
    return TRC_OK;
}

trc_status trc_audit_step(trc_query *query, trc_worker_digest *digest, int64_t step) {
    const trc_path path = trc_path_of_events(step, digest->worker);
    start_task *task = trc_task_new(
        query, sizeof *task, (trc_request){TRC_REQUEST_READ, path.text, 0, TRC_MARKED_SIZE}, receive_start);
    if (task == NULL)
        return TRC_NO_MEMORY;
    task->task.context = digest;
    task->step = step;
    return TRC_OK;
}

trc_status trc_audit_wanted_steps(trc_query *query, trc_worker_digest *digest) {
    for (size_t i = 0; i < digest->probes.count; i++)
        if (digest->probes.items[i].state == TRC_PROBE_WANTED)
            TRC_TRY(trc_audit_step(query, digest, digest->probes.items[i].step));
    return TRC_OK;
}

trc_status trc_audit_remaining_steps(trc_query *query, trc_worker_digest *digest) {
    const trc_catalog *catalog = &query->trial->catalog;
    const uint32_t worker = trc_names_find(&catalog->workers, digest->worker);
    for (size_t i = 0; i < catalog->parts.count; i++) {
        const trc_step_part *part = &catalog->parts.items[i];
        const trc_step_row *row = part->worker == worker ? trc_catalog_step_row(catalog, part) : NULL;
        if (row != NULL && row->events_size > 0 && trc_worker_digest_probe(digest, row->global) == NULL)
            TRC_TRY(trc_audit_step(query, digest, row->global));
    }
    return TRC_OK;
}

trc_status trc_audit_all(trc_query *query) {
    for (size_t i = 0; i < query->trial->digest.workers.count; i++)
        TRC_TRY(trc_audit_remaining_steps(query, query->trial->digest.workers.items[i]));
    return TRC_OK;
}

trc_status trc_audit_doubt(trc_query *query, const trc_step_part *part) {
    trc_trial *trial = query->trial;
    trc_worker_digest *digest =
        trc_loaded_digest_find(&trial->digest, trial->catalog.workers.texts.items[part->worker]);
    trc_file_probe *probe = trc_worker_digest_want_probe(digest, part->step.global);
    if (probe == NULL)
        return TRC_NO_MEMORY;
    if (!probe->was_doubted)
        probe->state = TRC_PROBE_WANTED;
    probe->was_doubted = true;
    query->wants_reload |= probe->state == TRC_PROBE_WANTED;
    return TRC_OK;
}

trc_status trc_audit_inherit(trc_trial *fresh, const trc_trial *old) {
    for (size_t id = 0; id < old->digest.workers.count; id++) {
        const trc_worker_digest *from = old->digest.workers.items[id];
        for (size_t i = 0; i < from->stale_steps.count; i++) {
            trc_worker_digest *to = trc_loaded_digest_worker(&fresh->digest, from->worker);
            if (to == NULL || trc_worker_digest_want_probe(to, from->stale_steps.items[i]) == NULL)
                return TRC_NO_MEMORY;
        }
    }
    return TRC_OK;
}
