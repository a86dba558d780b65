/* What a worker's digest consists of, which is the first record of its journal; and the roster of workers. */
#ifndef TRC_MANIFEST_H
#define TRC_MANIFEST_H

#include "digest/segment.h"
#include "format/paths.h"

/* A segment's file is named after its journals and its head, so a lost manifest can be made from a listing.
 */
typedef struct {
    uint64_t first_journal, last_journal;
    trc_place head;
    /* What is known even if the file cannot be read */
    size_t step_count;
    int64_t first_step, last_step;
    bool all_stored;
} trc_segment_name;

void trc_segment_name_describe(trc_segment_name *name, const trc_segment *content);

trc_path trc_path_of_segment(const char *worker, const trc_segment_name *name);
bool trc_parse_segment_file(const char *file_name, trc_segment_name *name);
bool trc_segment_names_match(const trc_segment_name *a, const trc_segment_name *b);

typedef TRC_ARRAY(trc_segment_name) trc_segment_names;

/* All zeros is empty. digest.proto explains the members. */
typedef struct {
    uint32_t version;
    double created;
    uint32_t worker_count;
    bool indexed, closed, values_left_out;
    trc_segment_names segments;
    TRC_ARRAY(int64_t) restarts;
    int64_t spot_checks[2]; /* the first stored step and the last */
    size_t spot_check_count;
    int64_t whole_below;
    uint32_t closing_mark;
    uint64_t spent_max_bytes;
    int64_t spent_at;
} trc_manifest;

trc_status trc_manifest_encode(const trc_crc32c *crc, const trc_manifest *manifest, trc_bytes *out);

/* Reads the record that starts `journal`, and gives its size. Of another version it reads only the number.
 * The caller releases `manifest`, after a failure too. */
trc_status trc_manifest_decode(const trc_crc32c *crc, trc_span journal, trc_manifest *manifest, size_t *size);

/* The caller releases `copy`, after a failure too. */
trc_status trc_manifest_copy(const trc_manifest *manifest, trc_manifest *copy);

/* True if a later attempt began at or before this step. */
bool trc_manifest_retires(const trc_manifest *manifest, const trc_step_row *step);

/* The attempt to which a global step now belongs. */
uint32_t trc_manifest_attempt_at(const trc_manifest *manifest, int64_t step);

/* True if the step counted when that attempt ended. */
bool trc_manifest_shows(const trc_manifest *manifest, size_t attempt, const trc_step_row *step);

int64_t trc_manifest_attempt_start(const trc_manifest *manifest, uint32_t attempt);

trc_status trc_manifest_restart(trc_manifest *manifest, int64_t step);

/* Widen the spot checks to take in this step, or these. */
void trc_manifest_add_spot_check(trc_manifest *manifest, int64_t step);
void trc_manifest_extend_spot_checks(trc_manifest *manifest, const trc_segment *segment);

/* For a manifest that is being made anew. The first keeps, of the segments that a listing shows, those that
 * hold each journal once. The second takes each segment in turn. */
void trc_manifest_choose_segments(trc_manifest *manifest);
trc_status trc_manifest_infer_restarts(trc_manifest *manifest, const trc_segment *segment);

void trc_manifest_release(trc_manifest *manifest);

trc_status trc_roster_encode(const trc_crc32c *crc, const trc_names *workers, trc_bytes *out);

/* Adds to `workers`. */
trc_status trc_roster_decode(const trc_crc32c *crc, trc_span record, trc_names *workers);

#endif
