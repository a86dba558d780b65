/* The phases: list the trial and read the roster; read the journals, the segments' heads and the collections;
 * and then, from index files or by scanning, the steps that the digest lacks or has wrong. With a sound
 * digest that is three rounds of requests.
 *
 * A refresh adds to the catalog. If the trial had problems, or the folder now holds another run, it starts
 * over in a fresh trial, which takes the old one's place only once it is whole. */
#include "load/smdebug/loader.h"

#include "fetch/digest_audit.h"
#include "fetch/file_sizes.h"
#include "fetch/listing.h"
#include "load/common/limits.h"
#include "load/smdebug/collections_loader.h"
#include "load/smdebug/digest_loader.h"
#include "load/smdebug/digest_parts.h"
#include "load/smdebug/digest_problems.h"
#include "load/smdebug/index.h"
#include "load/smdebug/match.h"
#include "load/smdebug/run_identity.h"
#include "load/smdebug/settings_loader.h"
#include "load/smdebug/step_finder.h"
#include "load/smdebug/verify.h"

#include <stdlib.h>

/* What one try at loading has found. */
typedef struct {
    trc_status root_status; /* with its message in the query */
    bool ended, has_collections_folder, has_bad_roster, skips_listings, has_listed_steps;
    trc_names roster;
    trc_digest_loader digest;
    trc_collections_loader collections;
    trc_step_finder finder;
} load_state;

typedef struct {
    trc_query query;
    trc_load_options options;
    trc_trial *replaced; /* while starting over; query.trial is then the loader's own */
    load_state found;
} loader;

static void release_load_state(load_state *found) {
    trc_names_release(&found->roster);
    trc_collections_loader_release(&found->collections);
    trc_digest_loader_release(&found->digest);
    trc_finder_release(&found->finder);
}

typedef struct {
    int64_t present, closed, open;
} digest_census;

static digest_census count_digests(const trc_trial *trial) {
    digest_census census = {0};
    for (size_t i = 0; i < trial->digest.workers.count; i++) {
        const trc_worker_digest *digest = trial->digest.workers.items[i];
        census.present += digest->journal.state != TRC_JOURNAL_ABSENT;
        census.closed += digest->journal.manifest.closed;
        census.open += trc_worker_digest_is_open(digest);
    }
    return census;
}

/* Phases, last first */

static trc_query_phase look_at_root, start_over;

static trc_status finish(trc_query *query) {
    loader *self = (loader *)query;
    trc_trial *trial = query->trial;
    /* An outage must not pass for a trial that has shrunk. */
    if (self->replaced != NULL && query->requests_refused > 0 &&
        trial->catalog.parts.count < self->replaced->catalog.parts.count) {
        TRC_TRY(trc_query_fail_at_first_problem(query));
        if (count_digests(self->replaced).present > 0)
            return TRC_FAIL(&query->error, TRC_IO_ERROR,
                            "%s/" TRC_DIGEST_FOLDER ": it cannot be read. " TRC_REMEDY_REFUSED,
                            trial->location);
    }
    trial->is_scanning = false;
    trial->is_listed = self->found.root_status == TRC_OK;
    trial->has_digest_folder = self->found.finder.has_digest_folder;
    trial->digest.has_bad_roster = self->found.has_bad_roster && trial->has_digest_folder;
    for (size_t i = 0; i < trial->digest.workers.count; i++)
        trial->digest.workers.items[i]->is_on_roster =
            trc_names_find(&self->found.roster, trial->digest.workers.items[i]->worker) != TRC_NO_ID;
    trial->ended =
        trial->is_listed ? self->found.ended : count_digests(trial).closed >= trc_trial_worker_count(trial);
    if (self->found.has_listed_steps)
        trial->identity.listed_count = trc_finder_listed_count(&self->found.finder);
    if (self->replaced == NULL)
        return TRC_OK;
    trial->replacements += trc_run_is_another(self->replaced, trial);
    trc_trial_exchange(self->replaced, trial);
    return TRC_OK;
}

static trc_status take_stock(trc_query *query) {
    const load_state *found = &((loader *)query)->found;
    if (!found->finder.has_found_any && !found->collections.has_found_any &&
        count_digests(query->trial).present == 0)
        return ((loader *)query)->options.explain_no_run(query);
    query->next_phase = finish;
    TRC_TRY(trc_smdebug_settle(query->trial));
    TRC_TRY(trc_check_tensor_count(query));
    TRC_TRY(trc_collections_check_found(&found->collections));
    TRC_TRY(trc_settings_load(query->trial));
    return trc_run_identity_mark(query);
}

static trc_status scan_the_rest(trc_query *query) {
    query->next_phase = take_stock;
    return trc_finder_scan_the_rest(&((loader *)query)->found.finder);
}

static trc_status read_indexes(trc_query *query) {
    query->next_phase = scan_the_rest;
    return trc_finder_read_indexes(&((loader *)query)->found.finder);
}

static trc_status back_segment(trc_query *query, const trc_worker_digest *digest,
                               trc_loaded_segment *segment) {
    for (size_t i = 0; i < segment->content.steps.count; i++) {
        const trc_step_row *row = &segment->content.steps.items[i];
        if (row->events_size > 0 && !trc_manifest_retires(&digest->journal.manifest, row))
            TRC_TRY(trc_smdebug_load_step(query, row->global, digest->worker));
    }
    segment->is_backed = true;
    return TRC_OK;
}

static trc_status load_stand_ins(trc_query *query, const trc_worker_digest *digest) {
    for (size_t i = 0; i < digest->journal.manifest.segments.count; i++) {
        trc_loaded_segment *segment = digest->segments.items[i];
        if (segment->is_readable && segment->failure != NULL && !segment->is_backed)
            TRC_TRY(back_segment(query, digest, segment));
    }
    for (size_t i = 0; i < digest->stale_steps.count; i++) {
        const int64_t step = digest->stale_steps.items[i];
        const trc_path path = trc_path_of_events(step, digest->worker);
        if (trc_worker_digest_probe(digest, step)->state == TRC_PROBE_GONE ||
            trc_trial_file_progress(query->trial, path.text) != TRC_FILE_UNREAD)
            continue;
        trc_problems_clear_file(&query->trial->problems, path.text); /* they came of trusting the digest */
        TRC_TRY(trc_smdebug_load_step(query, step, digest->worker));
    }
    return TRC_OK;
}

/* The listings show the last attempt, so an earlier one is known from the digest alone. */
static trc_status check_attempt(loader *self) {
    const trc_trial *trial = self->query.trial;
    const int64_t attempts = trc_trial_attempt_count(trial);
    TRC_TRY(trc_trial_check_attempt(trial, &self->query.error));
    if (trial->attempts_shown > 0 && trial->attempts_shown < attempts)
        self->found.finder.event_steps.count = 0;
    return TRC_OK;
}

static trc_status work_around_digest(trc_query *query) {
    loader *self = (loader *)query;
    trc_trial *trial = query->trial;
    if (self->replaced == NULL && self->found.has_listed_steps &&
        trc_finder_listed_count(&self->found.finder) < trial->identity.listed_count)
        return start_over(query);
    query->next_phase = read_indexes;
    TRC_TRY(trc_smdebug_settle(trial));
    TRC_TRY(check_attempt(self));
    for (size_t i = 0; i < trial->digest.workers.count; i++)
        TRC_TRY(load_stand_ins(query, trial->digest.workers.items[i]));
    return trc_finder_list_indexes(&self->found.finder);
}

static trc_status list_steps(trc_query *query) {
    load_state *found = &((loader *)query)->found;
    if (found->skips_listings || found->has_listed_steps)
        return TRC_OK;
    found->has_listed_steps = true;
    return trc_finder_list_folders(&found->finder);
}

/* True if each worker's job closed a digest of all its steps, and no job has been here since. The listing of
 * steps, which grows with the run, then has nothing to add. */
static bool is_digest_final(const loader *self) {
    const trc_trial *trial = self->query.trial;
    for (size_t i = 0; i < trial->catalog.workers.texts.count; i++) {
        const trc_worker_digest *digest =
            trc_loaded_digest_find(&trial->digest, trial->catalog.workers.texts.items[i]);
        if (digest == NULL || !trc_worker_digest_is_whole(digest) || digest->stale_steps.count > 0 ||
            digest->journal.manifest.closing_mark == 0 ||
            digest->journal.manifest.closing_mark !=
                trc_collections_mark(&self->found.collections, digest->worker))
            return false;
    }
    return self->found.ended && count_digests(trial).present > 0;
}

/* One file that has been replaced casts doubt on all of that worker's. */
static trc_status audit_digest(trc_query *query) {
    loader *self = (loader *)query;
    load_state *found = &self->found;
    trc_trial *trial = query->trial;
    if (self->replaced == NULL &&
        (found->digest.run_has_changed || (trial->is_listed && trial->ended && !found->ended)))
        return start_over(query);
    query->next_phase = work_around_digest;
    TRC_TRY(trc_smdebug_settle(trial));
    trial->trusts_closing_marks =
        !trial->doubts_closing_marks && !found->skips_listings && is_digest_final(self);
    if (!trial->trusts_closing_marks)
        TRC_TRY(list_steps(query));
    for (size_t i = 0; i < trial->digest.workers.count; i++)
        if (trial->digest.workers.items[i]->stale_steps.count > 0)
            TRC_TRY(trc_audit_remaining_steps(query, trial->digest.workers.items[i]));
    return TRC_OK;
}

static trc_status load_workers(load_state *found, const trc_names *workers) {
    for (size_t i = 0; i < workers->texts.count; i++) {
        TRC_TRY(trc_digest_load_worker(&found->digest, workers->texts.items[i]));
        TRC_TRY(trc_collections_load_worker(&found->collections, workers->texts.items[i]));
    }
    return TRC_OK;
}

/* The end marker was looked for before any of this, so a trial that has ended misses no step. */
static trc_status read_digest(trc_query *query) {
    loader *self = (loader *)query;
    load_state *found = &self->found;
    const trc_trial *trial = query->trial;
    if (query->successor != NULL)
        return TRC_OK;
    const bool was_listed = (self->replaced != NULL ? self->replaced : trial)->is_listed;
    /* Some hosts answer any folder with their home page, whose links pass for a listing. */
    if (found->root_status == TRC_OK && found->roster.texts.count > 0 && !found->finder.has_digest_folder &&
        !was_listed)
        found->root_status = TRC_NOT_A_TRIAL;
    if (found->root_status != TRC_OK && (found->roster.texts.count == 0 || was_listed))
        return found->root_status;
    if (self->replaced == NULL && trial->identity.has_changed)
        return start_over(query);
    query->next_phase = audit_digest;
    TRC_TRY(load_workers(found, &found->roster));
    TRC_TRY(load_workers(found, &trial->digest.worker_names));

    /* While every worker's job keeps a digest, the journals tell of all that is new. */
    const digest_census census = count_digests(trial);
    found->skips_listings =
        found->root_status != TRC_OK || (trial->is_listed && !found->ended && census.open > 0 &&
                                         census.open + census.closed >= trc_trial_worker_count(trial));
    if (found->skips_listings)
        return TRC_OK;
    if (found->finder.has_digest_folder)
        TRC_TRY(trc_digest_load_listed_workers(&found->digest));
    if (found->has_collections_folder)
        TRC_TRY(trc_collections_load_listed(&found->collections));
    return found->finder.has_digest_folder ? TRC_OK : list_steps(query);
}

static trc_status receive_root(trc_task *task, const trc_reply *reply) {
    load_state *found = task->context;
    if (reply->outcome != TRC_REPLY_OK)
        found->root_status = trc_fail_as_unlisted(task->query, reply);
    size_t cursor = 0;
    for (const char *name; (name = trc_reply_next_name(reply, &cursor)) != NULL;) {
        found->ended |= strcmp(name, TRC_END_MARKER) == 0;
        found->has_collections_folder |= strcmp(name, TRC_COLLECTIONS_FOLDER) == 0;
        found->finder.has_events_folder |= strcmp(name, TRC_EVENTS_FOLDER) == 0;
        found->finder.has_index_folder |= strcmp(name, TRC_INDEX_FOLDER) == 0;
        found->finder.has_digest_folder |= strcmp(name, TRC_DIGEST_FOLDER) == 0;
    }
    const trc_load_options *options = &((loader *)task->query)->options;
    return options->hand_over != NULL ? options->hand_over(task->query, reply) : TRC_OK;
}

static trc_status receive_roster(trc_task *task, const trc_reply *reply) {
    load_state *found = task->context;
    if (reply->outcome != TRC_REPLY_OK && reply->outcome != TRC_REPLY_TOO_LARGE)
        return TRC_OK;
    const trc_status status =
        trc_roster_decode(&task->query->trial->crc, trc_reply_span(reply), &found->roster);
    found->has_bad_roster = status == TRC_DAMAGED;
    return found->has_bad_roster ? TRC_OK : status;
}

static void forget_failures(trc_trial *trial) {
    for (size_t i = 0; i < trial->catalog.segments.count; i++) {
        trc_loaded_segment *segment = trial->catalog.segments.items[i];
        if (segment->is_sealed && segment->is_readable) {
            free(segment->failure);
            segment->failure = NULL;
        }
    }
}

static trc_status look_at_root(trc_query *query) {
    loader *self = (loader *)query;
    trc_trial *trial = query->trial;
    if (self->options.kind == TRC_LOAD_AFRESH && trc_problems_first(&trial->problems) != NULL)
        return start_over(query);
    if (self->options.kind == TRC_LOAD_AFRESH)
        forget_failures(trial);
    query->next_phase = read_digest;
    self->found = (load_state){.digest = {.query = query, .on_unmarked = list_steps},
                               .collections.query = query,
                               .finder.query = query};
    TRC_TRY(trc_query_request(query, TRC_REQUEST_LIST, "", receive_root, &self->found));
    if (!trial->is_listed || trial->has_digest_folder)
        TRC_TRY(trc_query_request(query, TRC_REQUEST_READ, TRC_ROSTER, receive_roster, &self->found));
    return trc_run_identity_check(query);
}

/* This happens at most once. */
static trc_status start_over(trc_query *query) {
    loader *self = (loader *)query;
    TRC_TRY(trc_smdebug_settle(query->trial));
    trc_trial *fresh = trc_trial_new_like(query->trial);
    if (fresh == NULL)
        return TRC_NO_MEMORY;
    release_load_state(&self->found);
    self->replaced = query->trial;
    query->trial = fresh;
    query->next_phase = look_at_root;
    return trc_audit_inherit(fresh, self->replaced);
}

static void release(trc_query *query) {
    loader *self = (loader *)query;
    release_load_state(&self->found);
    if (self->replaced != NULL) {
        trc_trial_free(query->trial);
        return;
    }
    if (query->trial->loader != NULL) /* it has been handed over */
        return;
    /* It may have been dropped half way. */
    (void)trc_smdebug_settle(query->trial);
    if (query->trial->is_scanning)
        (void)trc_problems_note(&query->trial->problems, TRC_EVENTS_FOLDER, 0,
                                "a refresh was interrupted, so the latest steps may lack tensors",
                                "Refresh again.");
}

static trc_status load(trc_trial *trial, trc_load_options options, const trc_reply *listing,
                       trc_query **query) {
    (void)listing;
    loader *self = trc_query_new(trial, sizeof *self, look_at_root);
    if (self == NULL)
        return TRC_NO_MEMORY;
    self->query.release = release;
    self->options = options;
    *query = &self->query;
    return TRC_OK;
}

const trc_loader trc_smdebug_loader = {
    .name = "smdebug",
    .traits = &trc_recorded_traits,
    .match = trc_smdebug_match,
    .load = load,
    .fingerprint = trc_smdebug_fingerprint,
    .verify = trc_smdebug_verify,
    .copy_holds = "names, statistics, histograms and curves, and no stored values: no inputs, labels, "
                  "activations or weights",
    .takes_digest = true,
    .check_files = trc_file_sizes_check,
    .note_problems = trc_digest_note_problems,
    .shows_run_above = trc_smdebug_shows_run_above,
};
