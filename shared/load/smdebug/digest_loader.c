/* A journal that has only grown is read from where it ended. One that has been replaced is read whole, then
 * the heads of the segments that are new, and only then does it take the old one's place. */
#include "load/smdebug/digest_loader.h"

#include "base/endian.h"
#include "digest/journal.h"
#include "fetch/digest_audit.h"
#include "fetch/segment_task.h"
#include "format/record.h"
#include "load/common/limits.h"

#include <stdlib.h>

enum { MOST_GROWTH = 4 << 20, MOST_TRIES = 16 };

struct trc_journal_update {
    trc_digest_loader *loader;
    trc_worker_digest *digest;
    trc_loaded_journal next;
    size_t heads_awaited;
    uint64_t step_count;
    bool misses_segment;
    unsigned tries;
    uint32_t manifest_crc; /* at the last try */
};

typedef struct {
    trc_task task;
    trc_loaded_segment *segment;
} head_task;

static trc_query *query_of(const trc_journal_update *update) {
    return update->loader->query;
}

static trc_task_receiver receive_journal;

static trc_status request_journal(trc_journal_update *update) {
    trc_loaded_journal_release(&update->next);
    update->misses_segment = false;
    return trc_query_request(query_of(update), TRC_REQUEST_READ,
                             trc_path_in_digest(update->digest->worker, TRC_JOURNAL).text, receive_journal,
                             update);
}

/* An outage must not pass for a digest that has shrunk. */
static trc_status fail_if_known(trc_task *task, const trc_reply *reply) {
    const trc_journal_state known = ((trc_journal_update *)task->context)->digest->journal.state;
    if (reply->outcome != TRC_REPLY_REFUSED || known == TRC_JOURNAL_ABSENT || known == TRC_JOURNAL_REFUSED)
        return TRC_OK;
    trc_error cause;
    const char *remedy = trc_reply_explain(reply, &cause);
    return TRC_FAIL(&task->query->error, TRC_IO_ERROR, "%s/%s: %s. %s", task->query->trial->location,
                    task->request.path, cause.message, remedy);
}

/* Taking the old journal's place */

/* Its index from `start` on, or SIZE_MAX. */
static size_t find_segment(const trc_worker_digest *digest, size_t start, const trc_segment_name *name) {
    for (size_t i = start; i < digest->segments.count; i++)
        if (trc_segment_names_match(&digest->segments.items[i]->name, name))
            return i;
    return SIZE_MAX;
}

static trc_status complete_manifest(trc_journal_update *update) {
    trc_manifest *manifest = &update->next.manifest;
    for (size_t i = 0; i < manifest->segments.count; i++) {
        const trc_segment *content =
            &update->digest->segments.items[find_segment(update->digest, 0, &manifest->segments.items[i])]
                 ->content;
        if (content->steps.count > 0)
            trc_segment_name_describe(&manifest->segments.items[i], content);
        TRC_TRY(trc_manifest_infer_restarts(manifest, content));
        trc_manifest_extend_spot_checks(manifest, content);
    }
    return trc_manifest_infer_restarts(manifest, &update->next.steps.content);
}

static bool is_another_run(const trc_loaded_journal *known, const trc_loaded_journal *next) {
    if (known->state == TRC_JOURNAL_ABSENT || known->state == TRC_JOURNAL_REFUSED)
        return false;
    return next->state == TRC_JOURNAL_ABSENT ||
           trc_bits_of_double(known->manifest.created) != trc_bits_of_double(next->manifest.created) ||
           known->manifest.restarts.count != next->manifest.restarts.count;
}

static trc_status commit(trc_journal_update *update) {
    trc_worker_digest *digest = update->digest;
    if (update->next.state == TRC_JOURNAL_LACKS_MANIFEST)
        TRC_TRY(complete_manifest(update));
    if (is_another_run(&digest->journal, &update->next)) {
        update->loader->run_has_changed = true;
        return TRC_OK;
    }
    trc_catalog_clear_parts(&query_of(update)->trial->catalog);
    trc_worker_digest_forget_latest_probes(digest);
    trc_loaded_journal_release(&digest->journal);
    digest->journal = update->next;
    update->next = (trc_loaded_journal){0};

    const trc_segment_names *names = &digest->journal.manifest.segments;
    trc_loaded_segment **segments = digest->segments.items;
    for (size_t i = 0; i < names->count; i++) {
        const size_t at = find_segment(digest, i, &names->items[i]);
        trc_loaded_segment *named = segments[at];
        segments[at] = segments[i];
        segments[i] = named;
    }
    while (digest->segments.count > names->count) {
        trc_loaded_segment_release(segments[--digest->segments.count]);
        free(segments[digest->segments.count]);
    }
    return TRC_OK;
}

/* Heads */

static trc_status receive_head(trc_task *task, const trc_reply *reply) {
    trc_journal_update *update = task->context;
    trc_loaded_segment *segment = ((head_task *)task)->segment;
    if (segment->failure == NULL)
        TRC_TRY(fail_if_known(task, reply));
    trc_loaded_segment_release(segment);
    const trc_status status = trc_segment_task_check(
        task, segment, reply,
        trc_segment_decode_head(&task->query->trial->crc, trc_reply_span(reply), &segment->content));
    segment->is_readable = status == TRC_OK;
    if (!segment->is_readable)
        trc_segment_release(&segment->content);
    if (status == TRC_NO_MEMORY)
        return status;
    update->misses_segment |= reply->outcome == TRC_REPLY_MISSING;
    if (--update->heads_awaited > 0)
        return TRC_OK;
    /* The job may have merged it away since the journal was read. */
    return update->misses_segment && ++update->tries < MOST_TRIES ? request_journal(update) : commit(update);
}

/* NULL when out of memory. */
static trc_loaded_segment *find_or_add_segment(trc_worker_digest *digest, size_t likely_index,
                                               const trc_segment_name *name) {
    size_t at = find_segment(digest, likely_index, name);
    if (at == SIZE_MAX)
        at = find_segment(digest, 0, name);
    if (at != SIZE_MAX)
        return digest->segments.items[at];
    trc_loaded_segment *segment = malloc(sizeof *segment);
    const trc_status status = segment != NULL ? TRC_ARRAY_ADD(&digest->segments, segment) : TRC_NO_MEMORY;
    if (status != TRC_OK) {
        free(segment);
        return NULL;
    }
    *segment = (trc_loaded_segment){
        .name = *name, .path = trc_path_of_segment(digest->worker, name), .is_sealed = true};
    return segment;
}

/* By what the manifests say, so before any of it takes memory. */
static trc_status count_steps(trc_journal_update *update) {
    const trc_segment_names *names = &update->next.manifest.segments;
    update->loader->step_count -= update->step_count;
    update->step_count = 0;
    for (size_t i = 0; i < names->count; i++)
        update->step_count += names->items[i].step_count;
    update->loader->step_count += update->step_count;
    return trc_check_step_count(query_of(update), update->loader->step_count);
}

static trc_status request_heads(trc_journal_update *update) {
    const trc_segment_names *names = &update->next.manifest.segments;
    TRC_TRY(count_steps(update));
    for (size_t i = 0; i < names->count; i++) {
        trc_loaded_segment *segment = find_or_add_segment(update->digest, i, &names->items[i]);
        if (segment == NULL)
            return TRC_NO_MEMORY;
        if (segment->is_readable)
            continue;
        head_task *task =
            trc_segment_task_new(query_of(update), sizeof *task, segment, segment->name.head, receive_head);
        if (task == NULL)
            return TRC_NO_MEMORY;
        task->task.context = update;
        task->segment = segment;
        update->heads_awaited++;
    }
    return update->heads_awaited == 0 ? commit(update) : TRC_OK;
}

/* Journals */

static trc_status receive_segment_files(trc_task *task, const trc_reply *reply) {
    trc_journal_update *update = task->context;
    trc_manifest *manifest = &update->next.manifest;
    size_t cursor = 0;
    trc_segment_name name;
    for (const char *file; (file = trc_reply_next_name(reply, &cursor)) != NULL;)
        if (trc_parse_segment_file(file, &name))
            TRC_TRY(TRC_ARRAY_ADD(&manifest->segments, name));
    trc_manifest_choose_segments(manifest);
    if (manifest->segments.count > 0 && update->next.state == TRC_JOURNAL_ABSENT)
        update->next.state = TRC_JOURNAL_LACKS_MANIFEST;
    return request_heads(update);
}

static trc_status read_steps(const trc_crc32c *crc, trc_span records, trc_loaded_journal *journal) {
    trc_journal_progress progress;
    TRC_TRY(trc_journal_read(crc, records, &journal->steps.content, &progress));
    if (progress.is_damaged && journal->state == TRC_JOURNAL_SOUND)
        journal->state = TRC_JOURNAL_SKIPS_DAMAGE;
    if (journal->state == TRC_JOURNAL_SOUND) /* so a record ends there, before `records` if not within */
        journal->footer = trc_load_u32(records.bytes + progress.used - TRC_RECORD_FOOTER_SIZE);
    journal->size += progress.used;
    trc_manifest_extend_spot_checks(&journal->manifest, &journal->steps.content);
    return TRC_OK;
}

static trc_status request_spot_checks(trc_journal_update *update, const trc_manifest *manifest) {
    for (size_t i = 0; i < manifest->spot_check_count; i++)
        TRC_TRY(trc_audit_step(query_of(update), update->digest, manifest->spot_checks[i]));
    return TRC_OK;
}

static trc_status read_manifest(trc_journal_update *update, trc_span bytes) {
    const trc_crc32c *crc = &query_of(update)->trial->crc;
    trc_loaded_journal *next = &update->next;
    size_t size = 0;
    const trc_status status = trc_manifest_decode(crc, bytes, &next->manifest, &size);
    next->size = size;
    if (status != TRC_OK) {
        trc_manifest_release(&next->manifest);
        next->state = TRC_JOURNAL_LACKS_MANIFEST;
        return status == TRC_DAMAGED ? TRC_OK : status;
    }
    next->state = next->manifest.version == TRC_DIGEST_VERSION ? TRC_JOURNAL_SOUND : TRC_JOURNAL_TOO_NEW;
    const uint32_t manifest_crc = trc_load_u32(bytes.bytes + size - TRC_RECORD_FOOTER_SIZE);
    if (manifest_crc == update->manifest_crc)
        update->tries = MOST_TRIES; /* it still names the segment that is missing */
    update->manifest_crc = manifest_crc;
    return TRC_OK;
}

static trc_status receive_journal(trc_task *task, const trc_reply *reply) {
    trc_journal_update *update = task->context;
    trc_loaded_journal *next = &update->next;
    TRC_TRY(fail_if_known(task, reply));
    next->steps.path = trc_path_in_digest(update->digest->worker, TRC_JOURNAL);
    next->steps.is_readable = true;
    if (reply->outcome == TRC_REPLY_OK) {
        TRC_TRY(read_manifest(update, trc_reply_span(reply)));
    } else if (reply->outcome != TRC_REPLY_MISSING) {
        next->state = TRC_JOURNAL_REFUSED;
        TRC_TRY(trc_segment_note_failure(task, &next->steps, reply));
    }
    if (next->state == TRC_JOURNAL_TOO_NEW || next->state == TRC_JOURNAL_REFUSED)
        return commit(update);
    if (next->state != TRC_JOURNAL_ABSENT && reply->size > 0)
        TRC_TRY(read_steps(&task->query->trial->crc,
                           (trc_span){reply->bytes + next->size, reply->size - (size_t)next->size}, next));
    if (next->state == TRC_JOURNAL_ABSENT || next->state == TRC_JOURNAL_LACKS_MANIFEST)
        return trc_query_request(task->query, TRC_REQUEST_LIST,
                                 trc_path_in_digest(update->digest->worker, "").text, receive_segment_files,
                                 update);
    if (next->manifest.closing_mark == 0)
        TRC_TRY(update->loader->on_unmarked(task->query));
    if (!trc_worker_digest_is_open(update->digest))
        TRC_TRY(request_spot_checks(update, &next->manifest));
    return request_heads(update);
}

static trc_status receive_growth(trc_task *task, const trc_reply *reply) {
    trc_journal_update *update = task->context;
    trc_loaded_journal *journal = &update->digest->journal;
    const trc_span bytes = trc_reply_span(reply);
    if (bytes.size < TRC_RECORD_FOOTER_SIZE || bytes.size == MOST_GROWTH ||
        trc_load_u32(bytes.bytes) != journal->footer)
        return request_journal(update);
    if (bytes.size > TRC_RECORD_FOOTER_SIZE) {
        trc_catalog_clear_parts(&task->query->trial->catalog);
        trc_worker_digest_forget_latest_probes(update->digest);
        const trc_status status = read_steps(
            &task->query->trial->crc,
            (trc_span){bytes.bytes + TRC_RECORD_FOOTER_SIZE, bytes.size - TRC_RECORD_FOOTER_SIZE}, journal);
        if (status != TRC_OK) {
            trc_loaded_journal_release(journal);
            return status;
        }
    }
    return trc_worker_digest_is_open(update->digest) ? TRC_OK
                                                     : request_spot_checks(update, &journal->manifest);
}

trc_status trc_digest_load_worker(trc_digest_loader *loader, const char *worker) {
    uint32_t id = 0;
    TRC_TRY(TRC_NAMES_ADD_WITH_ITEM(&loader->workers, &loader->updates, worker, &id));
    if (loader->updates.items[id] != NULL)
        return TRC_OK;
    trc_worker_digest *digest = trc_loaded_digest_worker(&loader->query->trial->digest, worker);
    trc_journal_update *update = loader->updates.items[id] = digest != NULL ? malloc(sizeof *update) : NULL;
    if (update == NULL)
        return TRC_NO_MEMORY;
    *update = (trc_journal_update){.loader = loader, .digest = digest};
    TRC_TRY(trc_audit_wanted_steps(loader->query, digest));
    if (!trc_worker_digest_is_whole(digest))
        return request_journal(update);
    const trc_request request = {TRC_REQUEST_READ, digest->journal.steps.path.text,
                                 digest->journal.size - TRC_RECORD_FOOTER_SIZE, MOST_GROWTH};
    trc_task *task = trc_task_new(loader->query, sizeof *task, request, receive_growth);
    if (task == NULL)
        return TRC_NO_MEMORY;
    task->context = update;
    return TRC_OK;
}

static trc_status receive_worker_folders(trc_task *task, const trc_reply *reply) {
    size_t cursor = 0;
    trc_worker_name worker;
    for (const char *name; (name = trc_reply_next_name(reply, &cursor)) != NULL;)
        if (trc_parse_worker_folder(name, &worker))
            TRC_TRY(trc_digest_load_worker(task->context, worker.text));
    return TRC_OK;
}

trc_status trc_digest_load_listed_workers(trc_digest_loader *loader) {
    return trc_query_request(loader->query, TRC_REQUEST_LIST, TRC_DIGEST_WORKERS_FOLDER,
                             receive_worker_folders, loader);
}

void trc_digest_loader_release(trc_digest_loader *loader) {
    for (size_t i = 0; i < loader->updates.count; i++) {
        if (loader->updates.items[i] != NULL)
            trc_loaded_journal_release(&loader->updates.items[i]->next);
        free(loader->updates.items[i]);
    }
    free(loader->updates.items);
    trc_names_release(&loader->workers);
    *loader = (trc_digest_loader){0};
}
