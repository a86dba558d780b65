/* The digest's side of a recording: measures tensors on the caller's thread, and keeps the files on the
 * write queue's. */
#ifndef TRC_DIGEST_RECORDER_H
#define TRC_DIGEST_RECORDER_H

#include "digest/manifest.h"
#include "format/event.h"
#include "writer/write_queue.h"

typedef struct trc_digest_recorder trc_digest_recorder;

/* Goes on from `manifest`, and puts the worker on the roster. `folder`, `crc` and `worker` must outlive it.
 * `copy_seconds` is as in trc_recorder_options.
 * The caller frees *recorder, after a failure too, but only once the write queue has stopped. */
trc_status trc_digest_recorder_open(const trc_folder *folder, trc_write_queue *queue, const trc_crc32c *crc,
                                    const char *worker, const trc_manifest *manifest, double copy_seconds,
                                    trc_digest_recorder **recorder, trc_error *error);

/* Retires the steps from this one on, and waits until that is on disk. */
trc_status trc_digest_recorder_restart(trc_digest_recorder *recorder, int64_t step, trc_error *error);

/* Between files. */
trc_status trc_digest_recorder_note_spent_budget(trc_digest_recorder *recorder, uint64_t max_bytes,
                                                 int64_t step, trc_error *error);

/* For each tensor: begin, measure its content in pieces of whole chunks, and add. `place` has the
 * record's offset, size and checksum, or zeros. The label's texts must last until the step ends. */
void trc_digest_recorder_begin_tensor(trc_digest_recorder *recorder);
trc_status trc_digest_recorder_measure(trc_digest_recorder *recorder, trc_dtype dtype, trc_span piece);
trc_status trc_digest_recorder_add_tensor(trc_digest_recorder *recorder, const trc_event *event,
                                          const void *content, const trc_label *label, trc_row place,
                                          const trc_ids *chunk_crcs);

/* In place of those three, for a tensor that was measured elsewhere. `histogram` may be NULL. */
trc_status trc_digest_recorder_add_row(trc_digest_recorder *recorder, const trc_label *label, trc_row *row,
                                       const trc_shape *shape, const trc_histogram *histogram);

/* Queues the step, unless it has no tensors. `step` need not have its attempt or its roll-up. */
trc_status trc_digest_recorder_end_step(trc_digest_recorder *recorder, const trc_step_row *step,
                                        trc_error *error);

/* Seals and closes the digest, and waits for that. */
trc_status trc_digest_recorder_finish(trc_digest_recorder *recorder, uint32_t closing_mark, trc_error *error);

void trc_digest_recorder_free(trc_digest_recorder *recorder); /* accepts NULL */

#endif
