#include "digest/manifest.h"

#include "base/text.h"
#include "format/record.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define SEGMENT_SUFFIX ".segment"

enum { MAX_ATTEMPTS = 1 << 20 };

/* Segments' names */

trc_path trc_path_of_segment(const char *worker, const trc_segment_name *name) {
    char file_name[96];
    snprintf(file_name, sizeof file_name, "%" PRIu64 "-%" PRIu64 "-%" PRIu64 "-%" PRIu64 SEGMENT_SUFFIX,
             name->first_journal, name->last_journal, name->head.offset, name->head.size);
    return trc_path_in_digest(worker, file_name);
}

static bool is_possible(const trc_segment_name *name) {
    return name->first_journal <= name->last_journal && name->last_journal <= TRC_MAX_INTEGER &&
           name->head.size >= TRC_RECORD_FRAMING_SIZE && name->head.size <= TRC_MAX_DIGEST_RECORD_SIZE &&
           name->head.offset <= TRC_MAX_INTEGER - name->head.size &&
           name->step_count <= TRC_MAX_SEGMENT_STEPS && name->last_step <= TRC_MAX_INTEGER;
}

bool trc_parse_segment_file(const char *file_name, trc_segment_name *name) {
    int64_t numbers[4];
    const char *rest = file_name;
    for (size_t i = 0; i < TRC_COUNT_OF(numbers); i++) {
        if (i > 0 && *rest++ != '-')
            return false;
        const size_t digits = trc_text_read_integer(rest, strlen(rest), &numbers[i]);
        if (digits == 0)
            return false;
        rest += digits;
    }
    *name = (trc_segment_name){.first_journal = (uint64_t)numbers[0],
                               .last_journal = (uint64_t)numbers[1],
                               .head = {(uint64_t)numbers[2], (uint64_t)numbers[3]}};
    return strcmp(rest, SEGMENT_SUFFIX) == 0 && is_possible(name);
}

void trc_segment_name_describe(trc_segment_name *name, const trc_segment *content) {
    name->step_count = content->steps.count;
    name->all_stored = !trc_segment_has_unstored_rows(content);
    for (size_t i = 0; i < content->steps.count; i++) {
        const int64_t step = content->steps.items[i].global;
        name->first_step = i == 0 || step < name->first_step ? step : name->first_step;
        name->last_step = i == 0 || step > name->last_step ? step : name->last_step;
    }
}

bool trc_segment_names_match(const trc_segment_name *a, const trc_segment_name *b) {
    return a->first_journal == b->first_journal && a->last_journal == b->last_journal &&
           a->head.offset == b->head.offset && a->head.size == b->head.size;
}

/* The manifest's record */

trc_status trc_manifest_encode(const trc_crc32c *crc, const trc_manifest *manifest, trc_bytes *out) {
    const size_t count = manifest->segments.count;
    Trc__SegmentName *names = calloc(count + 1, sizeof *names);
    Trc__SegmentName **pointers = calloc(count + 1, sizeof(Trc__SegmentName *));
    trc_status status = names != NULL && pointers != NULL ? TRC_OK : TRC_NO_MEMORY;
    for (size_t i = 0; status == TRC_OK && i < count; i++) {
        const trc_segment_name *name = &manifest->segments.items[i];
        trc__segment_name__init(pointers[i] = &names[i]);
        names[i].first_journal = name->first_journal;
        names[i].last_journal = name->last_journal;
        names[i].head_offset = name->head.offset;
        names[i].head_size = name->head.size;
        names[i].step_count = (uint32_t)name->step_count;
        names[i].first_step = name->first_step;
        names[i].last_step = name->last_step;
        names[i].all_stored = name->all_stored;
    }
    Trc__Manifest message = TRC__MANIFEST__INIT;
    message.version = TRC_DIGEST_VERSION;
    message.created = manifest->created;
    message.worker_count = manifest->worker_count;
    message.indexed = manifest->indexed;
    message.closed = manifest->closed;
    message.values_left_out = manifest->values_left_out;
    message.whole_below = manifest->whole_below;
    message.closing_mark = manifest->closing_mark;
    message.spent_max_bytes = manifest->spent_max_bytes;
    message.spent_at = manifest->spent_at;
    message.segments = pointers;
    message.n_segments = count;
    message.restarts = manifest->restarts.items;
    message.n_restarts = manifest->restarts.count;
    message.spot_checks = (int64_t *)manifest->spot_checks;
    message.n_spot_checks = manifest->spot_check_count;
    if (status == TRC_OK)
        status = trc_record_append(crc, &message.base, out);
    free(names);
    free(pointers);
    return status;
}

void trc_manifest_add_spot_check(trc_manifest *manifest, int64_t step) {
    if (manifest->spot_check_count == 0 || step < manifest->spot_checks[0])
        manifest->spot_checks[0] = step;
    if (manifest->spot_check_count == 0 || step > manifest->spot_checks[1])
        manifest->spot_checks[1] = step;
    manifest->spot_check_count = manifest->spot_checks[0] < manifest->spot_checks[1] ? 2 : 1;
}

static trc_status read_manifest(const Trc__Manifest *message, trc_manifest *manifest) {
    manifest->version = message->version;
    if (message->version != TRC_DIGEST_VERSION)
        return message->version > TRC_DIGEST_VERSION ? TRC_OK : TRC_DAMAGED;
    manifest->created = message->created;
    manifest->worker_count = message->worker_count;
    manifest->indexed = message->indexed;
    manifest->closed = message->closed;
    manifest->values_left_out = message->values_left_out;
    manifest->whole_below = message->whole_below;
    manifest->closing_mark = message->closing_mark;
    manifest->spent_max_bytes = message->spent_max_bytes;
    manifest->spent_at = message->spent_at;
    for (size_t i = 0; i < message->n_segments; i++) {
        const Trc__SegmentName *given = message->segments[i];
        const trc_segment_name name = {
            given->first_journal, given->last_journal, {given->head_offset, given->head_size},
            given->step_count,    given->first_step,   given->last_step,
            given->all_stored};
        if (!is_possible(&name) || (i > 0 && name.first_journal <= message->segments[i - 1]->last_journal))
            return TRC_DAMAGED;
        TRC_TRY(TRC_ARRAY_ADD(&manifest->segments, name));
    }
    for (size_t i = 0; i < message->n_restarts; i++)
        TRC_TRY(TRC_ARRAY_ADD(&manifest->restarts, message->restarts[i]));
    for (size_t i = 0; i < message->n_spot_checks; i++)
        if (message->spot_checks[i] >= 0 && message->spot_checks[i] <= TRC_MAX_INTEGER)
            trc_manifest_add_spot_check(manifest, message->spot_checks[i]);
    return TRC_OK;
}

trc_status trc_manifest_decode(const trc_crc32c *crc, trc_span journal, trc_manifest *manifest,
                               size_t *size) {
    *manifest = (trc_manifest){0};
    uint64_t stated_size = 0;
    if (journal.size < TRC_RECORD_HEADER_SIZE ||
        !trc_record_decode_header(crc, journal.bytes, &stated_size) || stated_size > journal.size)
        return TRC_DAMAGED;
    *size = (size_t)stated_size;
    void *message = NULL;
    TRC_TRY(trc_frame_decode(crc, (trc_span){journal.bytes, *size}, &trc__manifest__descriptor, &message));
    const trc_status status = read_manifest(message, manifest);
    trc_message_free(message);
    return status;
}

trc_status trc_manifest_copy(const trc_manifest *manifest, trc_manifest *copy) {
    *copy = *manifest;
    memset(&copy->segments, 0, sizeof copy->segments);
    memset(&copy->restarts, 0, sizeof copy->restarts);
    for (size_t i = 0; i < manifest->segments.count; i++)
        TRC_TRY(TRC_ARRAY_ADD(&copy->segments, manifest->segments.items[i]));
    for (size_t i = 0; i < manifest->restarts.count; i++)
        TRC_TRY(TRC_ARRAY_ADD(&copy->restarts, manifest->restarts.items[i]));
    return TRC_OK;
}

void trc_manifest_release(trc_manifest *manifest) {
    free(manifest->segments.items);
    free(manifest->restarts.items);
    *manifest = (trc_manifest){0};
}

/* Attempts */

static uint32_t attempt_at(const trc_manifest *manifest, size_t last_attempt, int64_t step) {
    size_t attempt = last_attempt;
    while (attempt > 0 && manifest->restarts.items[attempt - 1] > step)
        attempt--;
    return (uint32_t)attempt;
}

uint32_t trc_manifest_attempt_at(const trc_manifest *manifest, int64_t step) {
    return attempt_at(manifest, manifest->restarts.count, step);
}

bool trc_manifest_retires(const trc_manifest *manifest, const trc_step_row *step) {
    return step->attempt < trc_manifest_attempt_at(manifest, step->global);
}

bool trc_manifest_shows(const trc_manifest *manifest, size_t attempt, const trc_step_row *step) {
    if (attempt >= manifest->restarts.count)
        return !trc_manifest_retires(manifest, step);
    return step->attempt <= attempt && step->attempt >= attempt_at(manifest, attempt, step->global);
}

int64_t trc_manifest_attempt_start(const trc_manifest *manifest, uint32_t attempt) {
    return attempt > 0 ? manifest->restarts.items[attempt - 1] : 0;
}

trc_status trc_manifest_restart(trc_manifest *manifest, int64_t step) {
    if (manifest->spot_check_count > 0 && manifest->spot_checks[1] >= step) {
        manifest->spot_check_count = manifest->spot_checks[0] < step;
        manifest->spot_checks[1] = manifest->spot_checks[0];
    }
    return TRC_ARRAY_ADD(&manifest->restarts, step);
}

void trc_manifest_extend_spot_checks(trc_manifest *manifest, const trc_segment *segment) {
    for (size_t i = 0; i < segment->steps.count; i++) {
        const trc_step_row *step = &segment->steps.items[i];
        if (step->events_size > 0 && !trc_manifest_retires(manifest, step))
            trc_manifest_add_spot_check(manifest, step->global);
    }
}

/* Recovery */

/* The widest last, of those that end alike. */
static int compare_names(const void *left, const void *right) {
    const trc_segment_name *a = left;
    const trc_segment_name *b = right;
    if (a->last_journal != b->last_journal)
        return a->last_journal < b->last_journal ? -1 : 1;
    return (a->first_journal < b->first_journal) - (a->first_journal > b->first_journal);
}

/* From the newest back, since a job that was killed in a merge may have left one that later ones overlap. */
void trc_manifest_choose_segments(trc_manifest *manifest) {
    trc_segment_name *names = manifest->segments.items;
    const size_t count = manifest->segments.count;
    if (count < 2)
        return;
    qsort(names, count, sizeof *names, compare_names);
    size_t first_kept = count - 1;
    for (size_t i = count - 1; i-- > 0;)
        if (names[i].last_journal < names[first_kept].first_journal)
            names[--first_kept] = names[i];
    manifest->segments.count = count - first_kept;
    memmove(names, names + first_kept, manifest->segments.count * sizeof *names);
}

trc_status trc_manifest_infer_restarts(trc_manifest *manifest, const trc_segment *segment) {
    for (size_t i = 0; i < segment->steps.count; i++) {
        const trc_step_row *step = &segment->steps.items[i];
        while (step->attempt > manifest->restarts.count && step->attempt < MAX_ATTEMPTS)
            TRC_TRY(trc_manifest_restart(manifest, step->attempt_start));
    }
    return TRC_OK;
}

/* The roster */

trc_status trc_roster_encode(const trc_crc32c *crc, const trc_names *workers, trc_bytes *out) {
    Trc__Roster message = TRC__ROSTER__INIT;
    message.workers = workers->texts.items;
    message.n_workers = workers->texts.count;
    return trc_record_append(crc, &message.base, out);
}

trc_status trc_roster_decode(const trc_crc32c *crc, trc_span record, trc_names *workers) {
    void *message = NULL;
    TRC_TRY(trc_frame_decode(crc, record, &trc__roster__descriptor, &message));
    const Trc__Roster *roster = message;
    trc_status status = TRC_OK;
    trc_error unused;
    for (size_t i = 0; status == TRC_OK && i < roster->n_workers; i++)
        status = trc_worker_check(roster->workers[i], &unused) == TRC_OK
                     ? trc_names_add(workers, roster->workers[i], NULL)
                     : TRC_DAMAGED;
    trc_message_free(message);
    return status;
}
