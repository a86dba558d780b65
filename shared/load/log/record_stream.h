/* Reads a file of records from where it was last left, and holds each to its checksum. After damage it finds
 * the next record, and the bytes skipped become a problem of the trial. A last record that is not all there
 * is no damage: the next read takes it up. */
#ifndef TRC_RECORD_STREAM_H
#define TRC_RECORD_STREAM_H

#include "load/log/log.h"

typedef struct {
    uint32_t file;
    uint64_t offset; /* of the payload */
    trc_span payload;
    uint32_t crc;
} trc_log_record;

/* Records that lie one after another in a file, all whole and sound. */
typedef struct {
    uint32_t file;
    trc_span rest;
    /* Of those that have been taken from its front */
    int64_t count;
    trc_span last_payload;
} trc_sound_records;

typedef struct {
    void *context;
    /* Optional. TRC_DAMAGED, with a message that completes "the record ...", becomes a problem too. */
    trc_status (*take)(void *context, const trc_log_record *record, trc_error *phrase);
    /* Optional. Also called if the file cannot be read, which is a problem as well. */
    trc_status (*end)(void *context);
    /* Optional. Takes records for as long as they are of the commonest kind, sooner than `take` would. */
    void (*skim)(void *context, trc_sound_records *records);
} trc_record_taker;

/* `state` must stay where it is until the query's tasks are done. */
trc_status trc_record_stream_start(trc_query *query, uint32_t file, trc_log_file *state,
                                   trc_record_taker taker);

/* Where a message within a record is to be found again. */
trc_message_place trc_message_place_of(const trc_crc32c *crc, const trc_log_record *record, trc_span message,
                                       bool is_tensor);

#endif
