/* An excerpt is some of a run's points, under the names and modes that the reader gave them. Only a report
 * holds one, beside its own reader, so the layout has no version.
 *
 * It is one file of records. The first is JSON, and each of the others has points of one track. */
#ifndef TRC_EXCERPT_RECORDS_H
#define TRC_EXCERPT_RECORDS_H

#include "catalog/role.h"
#include "catalog/trial.h"
#include "load/log/record_stream.h"

#define TRC_EXCERPT_FILE "excerpt.trialscope"

typedef struct {
    const char *name;
    trc_mode mode;
    trc_role role; /* TRC_ROLE_OTHER leaves it to be guessed, as a log's is */
    const trc_point_track *track;
} trc_named_track;

/* Each of these appends records. Times are rounded to the millisecond. */
trc_status trc_excerpt_add_head(const trc_crc32c *crc, const trc_metadata *metadata, trc_bytes *out);
trc_status trc_excerpt_add_numbers(const trc_crc32c *crc, trc_named_track of, const trc_ids *points,
                                   trc_bytes *out);

/* A point that is not a number. `message` is what its place holds, and may be empty. */
trc_status trc_excerpt_add_detailed(const trc_crc32c *crc, trc_named_track of, size_t point, trc_span message,
                                    trc_bytes *out);

/* As a trc_record_taker does. */
trc_status trc_excerpt_take(trc_trial *trial, const trc_log_record *record, trc_error *phrase);

#endif
