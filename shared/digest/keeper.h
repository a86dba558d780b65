/* Keeps one worker's digest: appends steps to the journal, and seals and merges them into segments.
 * The files are sound at every instant. Only one keeper may have them at a time. */
#ifndef TRC_KEEPER_H
#define TRC_KEEPER_H

#include "digest/manifest.h"
#include "digest/store.h"

typedef struct trc_keeper trc_keeper;

/* Starts a journal with a copy of `manifest`, after sealing any steps that the old one has. `store` and `crc`
 * must outlive the keeper. The caller frees *keeper, after a failure too. */
trc_status trc_keeper_open(trc_store *store, const trc_crc32c *crc, const char *worker,
                           const trc_manifest *manifest, trc_keeper **keeper, trc_error *error);

/* After a failure of any of these, the keeper is fit only to be freed. */

/* `record` is from trc_step_draft_encode. It replaces any earlier one of the same step. */
trc_status trc_keeper_add(trc_keeper *keeper, trc_span record, trc_error *error);

/* Begins a new attempt, which retires every step from this one on. */
trc_status trc_keeper_restart(trc_keeper *keeper, int64_t step, trc_error *error);

/* Notes that no value has been stored since this step, unless the manifest has an earlier one. */
trc_status trc_keeper_note_spent_budget(trc_keeper *keeper, uint64_t max_bytes, int64_t step,
                                        trc_error *error);

/* For the manifest, as digest.proto explains. One that is closed stays so. */
typedef struct {
    bool closed;
    int64_t whole_below;
    uint32_t closing_mark;
} trc_ending;

/* Seals what is left. */
trc_status trc_keeper_finish(trc_keeper *keeper, trc_ending ending, trc_error *error);

trc_status trc_keeper_write_roster(trc_keeper *keeper, const trc_names *workers, trc_error *error);

/* True if a segment of so many steps is never merged, and so never read by a keeper. */
bool trc_keeper_leaves_alone(size_t step_count);

void trc_keeper_free(trc_keeper *keeper); /* accepts NULL */

#endif
