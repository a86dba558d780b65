/* A record's payload: an event that holds one tensor.
 *
 * A payload is a head, the tensor's raw content, and a tail. protobuf-c sees only the head and the tail,
 * so the content is never copied here and need never be in memory at once. */
#ifndef TRC_EVENT_H
#define TRC_EVENT_H

#include "base/array.h"
#include "format/mode.h"
#include "tensor/dtype.h"

#include <protobuf-c/protobuf-c.h>

typedef ProtobufCBinaryData trc_string;

typedef struct {
    double wall_time;
    trc_step step;
    const char *name;
    trc_dtype dtype;
    trc_shape shape;
    uint64_t element_count;
    const trc_string *strings; /* element_count of them, in a string tensor; it has no raw content */
    ProtobufCMessage *owner;   /* of a decoded event's name and strings */
} trc_event;

uint64_t trc_event_content_size(const trc_event *event);

bool trc_strings_fit_a_record(const trc_string *strings, size_t count);

/* These append the bytes that go after the content, which are the same throughout a step, and before it. */
trc_status trc_event_encode_tail(trc_step step, trc_bytes *tail);
trc_status trc_event_encode_head(const trc_event *event, size_t tail_size, trc_bytes *head);

enum { TRC_EVENT_DEPTH = 4 }; /* summary, value, tensor, content */

/* Where the content lies in a payload. */
typedef struct {
    uint64_t head_size, content_size;
    size_t length_count; /* 0 if no content was found */
    struct {
        size_t offset, width;
        uint64_t value;
    } lengths[TRC_EVENT_DEPTH]; /* the length prefixes that span the content */
} trc_event_layout;

/* Looks for the content within the first `known_size` bytes. If it does not start there, the whole
 * payload counts as head. */
trc_event_layout trc_event_locate(const uint8_t *payload, size_t known_size, uint64_t payload_size);

/* On success the caller releases `event`. A message completes the phrase "the record ...". */
trc_status trc_event_decode(const trc_event_layout *layout, const uint8_t *head, const uint8_t *tail,
                            size_t tail_size, trc_event *event, trc_error *error);

void trc_event_release(trc_event *event);

#endif
