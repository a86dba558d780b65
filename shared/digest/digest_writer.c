/* A journal is sealed while it is small, since a reader takes it whole. That makes short segments, which are
 * merged, a few at a time, until they are full; so a series takes one read per FULL_STEPS steps however many
 * tensors there are. Rows are deflated only in their last merge. */
#include "digest/digest_writer.h"

#include "digest/journal.h"
#include "digest/sealer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef TRC_DIGEST_WRITER_IN_MINIATURE /* for tests that make a fault at every point of a merge */
enum { JOURNAL_SIZE = 900, FULL_STEPS = 16, MERGED_AT_ONCE = 3 };
#else
enum { JOURNAL_SIZE = 2 << 20, FULL_STEPS = 1024, MERGED_AT_ONCE = 16 };
#endif

/* A sealing costs as much for each track as several rows do, and a journal of many tracks fills in a few
 * steps. So a backlog is sealed this many steps at a time, and its cost stays in
 * proportion. */
enum { BATCH_STEPS = FULL_STEPS / MERGED_AT_ONCE };

/* What one more segment costs to copy: about as much as a few steps in the journal, and a request. */
enum { SEGMENT_COST_IN_STEPS = 4, REQUEST_COST = 16 << 10 };

struct trc_digest_writer {
    trc_store *store;
    const trc_crc32c *crc;
    trc_worker_name worker;
    trc_path journal_path, draft_path;
    trc_manifest manifest;
    trc_bytes manifest_record;          /* as it was last written */
    size_t journal_size, journal_steps; /* with those of a batch */
    trc_segment batch;                  /* the journal's steps and later ones, once it has been read back */
    bool has_batch;
    size_t held_size;
    bool is_copied;
    size_t copied_size;  /* of this journal's steps, in all its copies */
    size_t frozen_count; /* of the segments that are never merged, because one of them is damaged */
};

/* A draft is appended to, so what an earlier process left of one must really be gone. */
static trc_status clear_draft(trc_digest_writer *writer, trc_error *error) {
    trc_store *store = writer->store;
    store->remove(store, writer->draft_path.text);
    trc_bytes left = {0};
    const trc_status status = store->read(store, writer->draft_path.text, 0, 1, &left, error);
    free(left.items);
    if (status == TRC_OK && left.count > 0)
        return TRC_FAIL(error, TRC_IO_ERROR, "%s: cannot be removed. Check the folder and its disk.",
                        writer->draft_path.text);
    return status;
}

static trc_status publish(trc_digest_writer *writer, const char *path, trc_span bytes, trc_error *error) {
    trc_store *store = writer->store;
    TRC_TRY(clear_draft(writer, error));
    TRC_TRY(store->append(store, writer->draft_path.text, bytes, error));
    return store->rename(store, writer->draft_path.text, path, error);
}

static trc_status start_journal(trc_digest_writer *writer, trc_error *error) {
    writer->journal_size = writer->journal_steps = writer->copied_size = writer->manifest_record.count = 0;
    TRC_TRY(trc_manifest_encode(writer->crc, &writer->manifest, &writer->manifest_record));
    return publish(writer, writer->journal_path.text, trc_span_of(&writer->manifest_record), error);
}

static uint64_t journal_number(const trc_digest_writer *writer) {
    const trc_segment_names *segments = &writer->manifest.segments;
    return segments->count > 0 ? segments->items[segments->count - 1].last_journal + 1 : 0;
}

/* A damaged journal is about to be replaced, and may be the only copy of something. */
static trc_status keep_copy(trc_digest_writer *writer, trc_span journal, trc_error *error) {
    char name[64];
    snprintf(name, sizeof name, TRC_JOURNAL "-%08" PRIx32 TRC_DAMAGED_SUFFIX,
             trc_crc32c_extend(writer->crc, 0, journal.bytes, journal.size));
    return publish(writer, trc_path_in_digest(writer->worker.text, name).text, journal, error);
}

static trc_status read_steps(trc_digest_writer *writer, trc_span journal, trc_segment *steps,
                             trc_error *error) {
    if (journal.size == 0)
        return TRC_OK;
    trc_manifest old;
    size_t start = 0;
    const trc_status status = trc_manifest_decode(writer->crc, journal, &old, &start);
    trc_manifest_release(&old);
    if (status == TRC_NO_MEMORY)
        return status;
    const trc_bytes *own = &writer->manifest_record;
    if (status == TRC_OK && own->count > 0 &&
        (own->count != start || memcmp(own->items, journal.bytes, start) != 0))
        return TRC_FAIL(
            error, TRC_IO_ERROR,
            "%s: another process has taken over this digest, so this one has stopped writing. Run one "
            "job or \"trialscope index\" on a trial at a time.",
            writer->journal_path.text);
    trc_journal_progress progress;
    TRC_TRY(trc_journal_read(writer->crc, (trc_span){journal.bytes + start, journal.size - start}, steps,
                             &progress));
    return status != TRC_OK || progress.is_damaged ? keep_copy(writer, journal, error) : TRC_OK;
}

bool trc_digest_writer_leaves_alone(size_t step_count) {
    return step_count >= FULL_STEPS;
}

/* Each merge is copied again, so a digest that is copied merges more at once, and so less often. */
static size_t merged_at_once(const trc_digest_writer *writer) {
    return writer->is_copied ? 2 * MERGED_AT_ONCE : MERGED_AT_ONCE;
}

static unsigned size_class(const trc_digest_writer *writer, size_t step_count) {
    unsigned class = 0;
    for (; step_count >= merged_at_once(writer); step_count /= merged_at_once(writer))
        class++;
    return class;
}

/* The index of the first segment that the journal's steps are to be merged with. */
static size_t first_to_merge(const trc_digest_writer *writer, size_t step_count, bool is_last) {
    const trc_segment_names *segments = &writer->manifest.segments;
    size_t first_short = segments->count;
    size_t short_steps = step_count;
    while (first_short > writer->frozen_count && segments->items[first_short - 1].step_count < FULL_STEPS)
        short_steps += segments->items[--first_short].step_count;
    if (is_last || short_steps >= FULL_STEPS)
        return first_short;

    size_t first = segments->count;
    size_t taken_steps = step_count;
    for (size_t next = first;
         next > first_short &&
         size_class(writer, segments->items[next - 1].step_count) <= size_class(writer, step_count);) {
        taken_steps += segments->items[--next].step_count;
        if (first - next + 1 == merged_at_once(writer)) {
            first = next;
            step_count = taken_steps;
        }
    }
    return first;
}

/* Puts `name` in the place of the segments from `first` on, whose files go only once no manifest names them.
 */
static trc_status replace_segments(trc_digest_writer *writer, size_t first, trc_segment_name name,
                                   trc_error *error) {
    const trc_segment_names old = writer->manifest.segments;
    trc_segment_names *segments = &writer->manifest.segments;
    *segments = (trc_segment_names){0};
    trc_status status = TRC_OK;
    for (size_t i = 0; status == TRC_OK && i <= first; i++)
        status = TRC_ARRAY_ADD(segments, i < first ? old.items[i] : name);
    if (status == TRC_OK)
        status = start_journal(writer, error);
    for (size_t i = first; status == TRC_OK && i < old.count; i++)
        writer->store->remove(writer->store, trc_path_of_segment(writer->worker.text, &old.items[i]).text);
    free(old.items);
    return status;
}

static trc_status merge(trc_digest_writer *writer, size_t first, const trc_segment *steps, bool is_last,
                        trc_error *error) {
    trc_store *store = writer->store;
    const trc_segment_names *segments = &writer->manifest.segments;
    trc_seal_order order = {.store = store,
                            .crc = writer->crc,
                            .worker = writer->worker.text,
                            .earlier = first < segments->count ? &segments->items[first] : NULL,
                            .earlier_count = segments->count - first,
                            .journal = steps,
                            .is_copied = writer->is_copied,
                            .draft_path = writer->draft_path.text};
    size_t step_count = steps->steps.count;
    for (size_t i = first; i < segments->count; i++)
        step_count += segments->items[i].step_count;
    order.is_temporary = !is_last && step_count < FULL_STEPS;
    trc_segment_name name = {.last_journal = journal_number(writer)};
    name.first_journal = order.earlier != NULL ? order.earlier->first_journal : name.last_journal;

    TRC_TRY(clear_draft(writer, error));
    TRC_TRY(trc_seal(&order, &name, error));
    TRC_TRY(store->rename(store, order.draft_path, trc_path_of_segment(order.worker, &name).text, error));
    return replace_segments(writer, first, name, error);
}

static trc_status seal_steps(trc_digest_writer *writer, const trc_segment *steps, bool is_last,
                             trc_error *error) {
    const size_t count = writer->manifest.segments.count;
    const size_t first = first_to_merge(writer, steps->steps.count, is_last);
    trc_manifest_extend_spot_checks(&writer->manifest, steps);
    if (steps->steps.count > 0 || first < count) {
        const trc_status status = merge(writer, first, steps, is_last, error);
        if (status != TRC_DAMAGED)
            return status;
        writer->frozen_count = count;
    }
    return steps->steps.count > 0 ? merge(writer, count, steps, is_last, error)
                                  : start_journal(writer, error);
}

/* So that no step is held between one sealing and the next. */
static trc_status read_back(trc_digest_writer *writer, trc_error *error) {
    if (writer->has_batch)
        return TRC_OK;
    writer->has_batch = true;
    trc_store *store = writer->store;
    trc_bytes journal = {0};
    trc_status status = store->read(store, writer->journal_path.text, 0, SIZE_MAX, &journal, error);
    if (status == TRC_OK)
        status = read_steps(writer, trc_span_of(&journal), &writer->batch, error);
    free(journal.items);
    return status;
}

static trc_status seal(trc_digest_writer *writer, bool is_last, trc_error *error) {
    trc_status status = read_back(writer, error);
    if (status == TRC_OK) {
        status = seal_steps(writer, &writer->batch, is_last, error);
        writer->store->remove(writer->store, writer->draft_path.text);
    }
    trc_segment_release(&writer->batch);
    writer->has_batch = false;
    writer->held_size = 0;
    return status;
}

trc_status trc_digest_writer_open(trc_store *store, const trc_crc32c *crc, const char *worker,
                                  const trc_manifest *manifest, trc_digest_writer **writer,
                                  trc_error *error) {
    trc_digest_writer *opened = *writer = calloc(1, sizeof *opened);
    if (opened == NULL)
        return TRC_NO_MEMORY;
    opened->store = store;
    opened->crc = crc;
    snprintf(opened->worker.text, sizeof opened->worker.text, "%s", worker);
    opened->journal_path = trc_path_in_digest(worker, TRC_JOURNAL);
    opened->draft_path = trc_path_in_digest(worker, "draft" TRC_UNFINISHED_SUFFIX);
    TRC_TRY(trc_manifest_copy(manifest, &opened->manifest));
    return seal(opened, false, error);
}

static bool is_full(const trc_digest_writer *writer) {
    return writer->journal_size >= JOURNAL_SIZE || writer->journal_steps >= FULL_STEPS;
}

static trc_status take_step(trc_digest_writer *writer, trc_span record, trc_error *error) {
    if (is_full(writer)) {
        trc_journal_progress progress;
        TRC_TRY(read_back(writer, error));
        TRC_TRY(trc_journal_read(writer->crc, record, &writer->batch, &progress));
        writer->held_size += record.size;
    } else {
        TRC_TRY(writer->store->append(writer->store, writer->journal_path.text, record, error));
    }
    writer->journal_size += record.size;
    writer->journal_steps++;
    return TRC_OK;
}

trc_status trc_digest_writer_add(trc_digest_writer *writer, trc_span record, trc_error *error) {
    TRC_TRY(take_step(writer, record, error));
    return is_full(writer) ? seal(writer, false, error) : TRC_OK;
}

trc_status trc_digest_writer_add_from_backlog(trc_digest_writer *writer, trc_span record, trc_error *error) {
    const bool ends_batch = writer->journal_steps + 1 >= BATCH_STEPS;
    return ends_batch ? trc_digest_writer_add(writer, record, error) : take_step(writer, record, error);
}

size_t trc_digest_writer_held_size(const trc_digest_writer *writer) {
    return writer->held_size;
}

trc_status trc_digest_writer_prepare_copy(trc_digest_writer *writer, trc_error *error) {
    writer->is_copied = true;
    if (writer->journal_steps == 0)
        return TRC_OK;
    writer->copied_size += writer->journal_size;
    const size_t step_size = writer->journal_size / writer->journal_steps;
    return writer->copied_size >= SEGMENT_COST_IN_STEPS * step_size + REQUEST_COST
               ? seal(writer, false, error)
               : TRC_OK;
}

bool trc_digest_writer_is_sealed(const trc_digest_writer *writer) {
    return writer->journal_steps == 0;
}

trc_status trc_digest_writer_restart(trc_digest_writer *writer, int64_t step, trc_error *error) {
    TRC_TRY(trc_manifest_restart(&writer->manifest, step));
    if (step <= writer->manifest.spent_at)
        writer->manifest.spent_max_bytes = 0;
    return seal(writer, false, error);
}

trc_status trc_digest_writer_note_spent_budget(trc_digest_writer *writer, uint64_t max_bytes, int64_t step,
                                               trc_error *error) {
    if (writer->manifest.spent_max_bytes > 0)
        return TRC_OK;
    writer->manifest.spent_max_bytes = max_bytes;
    writer->manifest.spent_at = step;
    return seal(writer, false, error);
}

trc_status trc_digest_writer_finish(trc_digest_writer *writer, trc_ending ending, trc_error *error) {
    writer->manifest.closed |= ending.closed;
    writer->manifest.whole_below = ending.whole_below;
    writer->manifest.closing_mark = ending.closing_mark;
    return seal(writer, true, error);
}

trc_status trc_digest_writer_write_roster(trc_digest_writer *writer, const trc_names *workers,
                                          trc_error *error) {
    trc_bytes record = {0};
    trc_status status = trc_roster_encode(writer->crc, workers, &record);
    if (status == TRC_OK)
        status = publish(writer, TRC_ROSTER, trc_span_of(&record), error);
    free(record.items);
    return status;
}

void trc_digest_writer_free(trc_digest_writer *writer) {
    if (writer == NULL)
        return;
    trc_manifest_release(&writer->manifest);
    trc_segment_release(&writer->batch);
    free(writer->manifest_record.items);
    free(writer);
}
