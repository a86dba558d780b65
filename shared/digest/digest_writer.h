/* Keeps one worker's digest: appends steps to the journal, and seals and merges them into segments.
 * The files are sound at every instant. Only one digest writer may have them at a time. */
#ifndef TRC_DIGEST_WRITER_H
#define TRC_DIGEST_WRITER_H

#include "digest/manifest.h"
#include "digest/store.h"

typedef struct trc_digest_writer trc_digest_writer;

/* Starts a journal with a copy of `manifest`, after sealing any steps that the old one has. `store` and `crc`
 * must outlive the digest writer. The caller frees *writer, after a failure too. */
trc_status trc_digest_writer_open(trc_store *store, const trc_crc32c *crc, const char *worker,
                                  const trc_manifest *manifest, trc_digest_writer **writer, trc_error *error);

/* After a failure of any of these, the digest writer is fit only to be freed. */

/* `record` is from trc_step_draft_encode. It replaces any earlier one of the same step. */
trc_status trc_digest_writer_add(trc_digest_writer *writer, trc_span record, trc_error *error);

/* The same, for a caller that has fallen behind, and whose next call adds another step. Once the journal is
 * full the step may wait in memory, to be sealed with those that follow. */
trc_status trc_digest_writer_add_from_backlog(trc_digest_writer *writer, trc_span record, trc_error *error);

/* Of the records that wait so. */
size_t trc_digest_writer_held_size(const trc_digest_writer *writer);

/* For a digest that is copied to a store that cannot append, and so takes the journal whole. Call it as often
 * as that is done. It seals once the copies would have cost more than a segment, so that the bytes that are
 * copied stay in proportion to what is recorded. */
trc_status trc_digest_writer_prepare_copy(trc_digest_writer *writer, trc_error *error);

/* A segment of a few steps is mostly overhead. So a journal of steps this large, in bytes, is neither sealed
 * nor copied for this many rounds, unless it fills or stops growing. */
enum { TRC_LARGE_STEP = 32 << 10, TRC_LARGE_STEP_ROUNDS = 10 };

/* Whether the journal has no steps. */
bool trc_digest_writer_is_sealed(const trc_digest_writer *writer);

/* Begins a new attempt, which retires every step from this one on. */
trc_status trc_digest_writer_restart(trc_digest_writer *writer, int64_t step, trc_error *error);

/* Notes that no value has been stored since this step, unless the manifest has an earlier one. */
trc_status trc_digest_writer_note_spent_budget(trc_digest_writer *writer, uint64_t max_bytes, int64_t step,
                                               trc_error *error);

/* For the manifest, as digest.proto explains. One that is closed stays so. */
typedef struct {
    bool closed;
    int64_t whole_below;
    uint32_t closing_mark;
} trc_ending;

/* Seals what is left. */
trc_status trc_digest_writer_finish(trc_digest_writer *writer, trc_ending ending, trc_error *error);

trc_status trc_digest_writer_write_roster(trc_digest_writer *writer, const trc_names *workers,
                                          trc_error *error);

/* True if a segment of so many steps is never merged, and so never read by a digest writer. */
bool trc_digest_writer_leaves_alone(size_t step_count);

void trc_digest_writer_free(trc_digest_writer *writer); /* accepts NULL */

#endif
