/* Writes a step's event file, record by record, and then its index. */
#ifndef TRC_EVENT_WRITER_H
#define TRC_EVENT_WRITER_H

#include "digest/segment.h"
#include "format/chunks.h"
#include "format/event.h"
#include "format/index.h"
#include "writer/write_queue.h"

/* Start from zeros and the first five members, whose pointers must outlive it. */
typedef struct {
    trc_write_queue *queue;
    const trc_crc32c *crc;
    const char *worker;
    bool takes_checksums, writes_checksums;

    /* Of the open step's file */
    trc_step step;
    uint64_t size;
    uint64_t kept_size; /* Unless this is 0 the file is in place, and its records are only gone over again */
    uint8_t start[TRC_MARKED_SIZE];
    trc_index index;
    trc_bytes head, tail;
    trc_step in_tail;
    uint32_t payload_crc;
    trc_chunker chunker; /* of the latest record */
} trc_event_writer;

/* The index has this mode, whichever its records have. */
void trc_event_writer_begin_step(trc_event_writer *writer, trc_step step);

/* Fails for a new name that readers would refuse: one too long, or one too many beside `known`. */
trc_status trc_event_writer_check_name(const trc_names *known, const char *name, trc_error *error);

/* For each record: begin, add its content in any pieces, and end. The event's name must last until the index
 * has been published. Ending sets the offset, size and checksum of `place`. */
trc_status trc_event_writer_begin_record(trc_event_writer *writer, const trc_event *event, trc_error *error);
trc_status trc_event_writer_add(trc_event_writer *writer, trc_span piece, trc_error *error);
trc_status trc_event_writer_end_record(trc_event_writer *writer, trc_row *place, trc_error *error);

/* In place of a record. The name must last as long. */
trc_status trc_event_writer_add_shape(trc_event_writer *writer, const char *name, const trc_shape *shape);

/* Neither writes a file that would be empty. */
trc_status trc_event_writer_publish_events(trc_event_writer *writer, trc_error *error);
trc_status trc_event_writer_publish_index(trc_event_writer *writer, trc_error *error);

/* For the digest: 0 if the step has no records. */
uint32_t trc_event_writer_mark(const trc_event_writer *writer);

void trc_event_writer_release(trc_event_writer *writer);

#endif
