/* What the reader has learned of a trial's digest. */
#ifndef TRC_LOADED_DIGEST_H
#define TRC_LOADED_DIGEST_H

#include "digest/loaded_segment.h"

typedef enum {
    TRC_JOURNAL_ABSENT, /* the worker has no digest */
    TRC_JOURNAL_SOUND,
    TRC_JOURNAL_SKIPS_DAMAGE,
    TRC_JOURNAL_LACKS_MANIFEST, /* which has been made anew from a listing */
    TRC_JOURNAL_REFUSED,
    TRC_JOURNAL_TOO_NEW,
} trc_journal_state;

typedef struct {
    trc_journal_state state;
    trc_manifest manifest;
    trc_loaded_segment steps;
    uint64_t size;   /* as far as it has been read */
    uint32_t footer; /* of the last record read, by which a refresh knows that it is the same journal */
} trc_loaded_journal;

typedef enum {
    TRC_PROBE_WANTED,
    TRC_PROBE_FOUND,
    TRC_PROBE_GONE,
    TRC_PROBE_UNCLEAR, /* it cannot be read, or does not start with a record */
} trc_file_probe_state;

/* How the start of a step's event file was found, to compare with the mark in the digest. */
typedef struct {
    int64_t step;
    uint32_t mark;
    trc_file_probe_state state;
    bool was_doubted;
} trc_file_probe;

typedef struct {
    const char *worker;
    bool is_on_roster;
    trc_loaded_journal journal;
    TRC_ARRAY(trc_loaded_segment *)
    segments;                         /* the manifest's first, and then any that a refresh has fetched */
    TRC_ARRAY(trc_file_probe) probes; /* by step */

    /* As of the last settling */
    bool has_unstored_rows;
    int64_t last_step;                /* or -1 */
    TRC_ARRAY(int64_t) retired_steps; /* that had event files; ascending */
    TRC_ARRAY(int64_t)
    stale_steps; /* whose event files have been replaced or removed, and answer in its place */
    int64_t first_vanished_step;  /* of those that have been removed; or -1 */
    TRC_ARRAY(int64_t) odd_steps; /* whose event files do not match, but of which it alone has some tensors */
} trc_worker_digest;

/* All zeros is a trial with no digest. */
typedef struct {
    trc_names worker_names;
    TRC_ARRAY(trc_worker_digest *) workers;
    bool has_bad_roster;
} trc_loaded_digest;

/* Finds or adds a worker, which stays where it is. NULL when out of memory. */
trc_worker_digest *trc_loaded_digest_worker(trc_loaded_digest *digest, const char *worker);

/* NULL unless the worker has a digest. */
trc_worker_digest *trc_loaded_digest_find(const trc_loaded_digest *digest, const char *worker);

/* True if the job that keeps it has not closed it. */
bool trc_worker_digest_is_open(const trc_worker_digest *digest);

/* True if every segment's head and all of the journal could be read. */
bool trc_worker_digest_is_whole(const trc_worker_digest *digest);

/* True if event files that it lacks at this step are a retired attempt's: left by a job that was killed while
 * moving them, or by a copy that deletes nothing. */
bool trc_worker_digest_disowns(const trc_worker_digest *digest, int64_t step);

/* NULL if there is none. */
trc_file_probe *trc_worker_digest_probe(const trc_worker_digest *digest, int64_t step);

/* Finds one, or adds one that is wanted. NULL when out of memory. */
trc_file_probe *trc_worker_digest_want_probe(trc_worker_digest *digest, int64_t step);

/* Before an open journal's news are taken in: its job may have written its latest step again. */
void trc_worker_digest_forget_latest_probes(trc_worker_digest *digest);

void trc_loaded_segment_release(trc_loaded_segment *segment);
void trc_loaded_journal_release(trc_loaded_journal *journal);
void trc_loaded_digest_release(trc_loaded_digest *digest);

#endif
