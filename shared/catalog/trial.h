/* An open trial: everything that the reader has learned about it so far. Use it from one thread. */
#ifndef TRC_TRIAL_H
#define TRC_TRIAL_H

#include "catalog/catalog.h"
#include "catalog/metadata.h"
#include "catalog/op_trace.h"
#include "catalog/problems.h"
#include "catalog/traits.h"
#include "catalog/verified_records.h"
#include "digest/loaded_digest.h"
#include "format/collections.h"
#include "format/crc32c.h"

/* How far the loader has come with a file of records, so that a refresh reads only what is new. */
typedef enum { TRC_FILE_UNREAD, TRC_FILE_SCANNED, TRC_FILE_INDEXED } trc_file_progress;

/* The CRC32C of an event file's start, where its first record's time is. */
typedef struct {
    bool is_marked;
    uint32_t file, mark;
} trc_file_mark;

/* What tells this run from one that later replaces it, or that resumes it and overwrites its last steps. */
typedef struct {
    size_t listed_count;         /* of index files and step folders, which a run only adds to */
    trc_file_mark first, latest; /* of the steps that the digest lacks */
    bool has_changed;
} trc_run_identity;

/* The loads that calls make on meeting files that have changed: see api/call.h. */
typedef struct {
    bool is_due, has_failed;
    uint32_t count;
} trc_reloads;

typedef struct {
    char *location; /* what messages call the trial: a path or a URL */
    char *address;  /* what opens it again, if `location` is only a short name; or NULL */
    const trc_run_traits *traits;

    /* For shared/load */
    const struct trc_loader *loader; /* NULL unless another than the default one has taken it */
    void *loader_state;
    void (*free_loader_state)(void *state);
    bool is_stale;          /* the files no longer fit what has been loaded, so the next load starts over */
    int64_t attempts_shown; /* or 0 for all */

    /* For shared/sweep: the runs under its folder, once they have been searched for */
    struct trc_sweep *sweep;
    void (*free_sweep)(struct trc_sweep *sweep);

    bool ended;                        /* it has an end marker */
    bool is_listed, has_digest_folder; /* as of the last load */
    bool trusts_closing_marks;         /* the last load listed no steps, because of those */
    bool doubts_closing_marks;         /* so loads list them */
    bool is_scanning;                  /* a scanned step enters the catalog record by record */
    trc_run_identity identity;
    uint32_t replacements; /* how often a load has found another run here */
    trc_reloads reloads;
    trc_crc32c crc;
    trc_loaded_digest digest;
    trc_catalog catalog;
    trc_metadata metadata;
    trc_op_trace ops;
    trc_collections collections;
    trc_problems problems;
    trc_verified_records verified;
    trc_names seen_files;
    TRC_ARRAY(trc_file_progress) seen_file_progress;
} trc_trial;

/* Those of our own recordings, which a new trial has. */
extern const trc_run_traits trc_recorded_traits;

/* An empty trial, for a loader to fill. Copies `location`. NULL when
 * out of memory. */
trc_trial *trc_trial_new(const char *location);

/* The same, at the location of `model`, and with what its host has given that. */
trc_trial *trc_trial_new_like(const trc_trial *model);

/* Copies `address`, unless that is NULL or the trial has one. */
trc_status trc_trial_set_address(trc_trial *trial, const char *address);

static inline const char *trc_trial_address(const trc_trial *trial) {
    return trial->address != NULL ? trial->address : trial->location;
}

void trc_trial_free(trc_trial *trial); /* accepts NULL */

/* Swaps what two trials know. Each keeps its reloads. */
void trc_trial_exchange(trc_trial *a, trc_trial *b);

/* How many workers write each step: as the collections files or the digest say, or else as many as have been
 * seen. */
int64_t trc_trial_worker_count(const trc_trial *trial);

/* One more than the most restarts that any worker has had. */
int64_t trc_trial_attempt_count(const trc_trial *trial);

/* True of a copy that "trialscope pack" made without the run's data. */
bool trc_trial_lacks_values(const trc_trial *trial);

/* Fails if it was opened at an attempt that it lacks. */
trc_status trc_trial_check_attempt(const trc_trial *trial, trc_error *error);

/* True if `part`, which is the worker's, is in event files but has yet to reach the journal of a job that
 * keeps one. */
bool trc_worker_digest_awaits(const trc_worker_digest *digest, const trc_step_part *part);

/* For a part that is in a segment. A later attempt may have moved its file. */
trc_path trc_trial_events_path(const trc_trial *trial, const trc_step_part *part);

trc_file_progress trc_trial_file_progress(const trc_trial *trial, const char *path);
trc_status trc_trial_set_file_progress(trc_trial *trial, const char *path, trc_file_progress progress);

#endif
