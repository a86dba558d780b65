#include "digest/loaded_digest.h"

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

bool trc_worker_digest_disowns(const trc_worker_digest *digest, int64_t step) {
    size_t at = 0;
    TRC_SEEK(at, digest->retired_steps.count, digest->retired_steps.items[at] < step);
    return at < digest->retired_steps.count && digest->retired_steps.items[at] == step &&
           !digest->journal.manifest.indexed && trc_worker_digest_is_whole(digest);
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
