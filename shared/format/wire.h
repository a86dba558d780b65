/* Walks a protobuf message where it lies. protobuf-c allocates for every message and copies every `bytes`
 * field, which is too slow for a log of millions of events, and would copy its images and graphs. */
#ifndef TRC_WIRE_H
#define TRC_WIRE_H

#include "base/array.h"
#include "base/endian.h"

#include <stdbool.h>

typedef enum {
    TRC_WIRE_VARINT = 0,
    TRC_WIRE_FIXED64 = 1,
    TRC_WIRE_SIZED = 2,
    TRC_WIRE_FIXED32 = 5,
} trc_wire_type;

enum { TRC_MAX_VARINT_SIZE = 10 };

/* All zeros is a field that is absent. */
typedef struct {
    uint32_t number;
    trc_wire_type type;
    uint64_t integer; /* a varint, or the bits of a fixed field */
    trc_span bytes;   /* the content, of any type */
} trc_field;

/* Start from the message and `false`. */
typedef struct {
    trc_span rest;
    bool is_malformed;
} trc_wire;

static inline trc_span trc_span_skip(trc_span span, size_t size) {
    return (trc_span){span.bytes + size, span.size - size};
}

/* Takes one from the start of *bytes. False if there is none, or it is cut off. */
static inline bool trc_wire_take_varint(trc_span *bytes, uint64_t *number) {
    if (bytes->size > 0 && bytes->bytes[0] < 0x80) { /* as nearly all keys and sizes are */
        *number = bytes->bytes[0];
        *bytes = trc_span_skip(*bytes, 1);
        return true;
    }
    *number = 0;
    for (size_t i = 0; i < TRC_MAX_VARINT_SIZE && i < bytes->size; i++) {
        *number |= (uint64_t)(bytes->bytes[i] & 0x7F) << 7 * i;
        if (bytes->bytes[i] < 0x80) {
            *bytes = trc_span_skip(*bytes, i + 1);
            return true;
        }
    }
    return false;
}

__attribute__((always_inline)) static inline bool trc_wire_take_content(trc_span *rest, trc_field *field) {
    const trc_span start = *rest;
    field->integer = 0;
    if (field->type == TRC_WIRE_VARINT) {
        const bool is_whole = trc_wire_take_varint(rest, &field->integer);
        field->bytes = (trc_span){start.bytes, start.size - rest->size};
        return is_whole;
    }
    uint64_t size = field->type == TRC_WIRE_FIXED64 ? 8 : 4;
    const bool is_fixed = field->type == TRC_WIRE_FIXED64 || field->type == TRC_WIRE_FIXED32;
    if ((!is_fixed && (field->type != TRC_WIRE_SIZED || !trc_wire_take_varint(rest, &size))) ||
        size > rest->size)
        return false;
    field->bytes = (trc_span){rest->bytes, (size_t)size};
    if (is_fixed)
        field->integer = size == 8 ? trc_load_u64(rest->bytes) : trc_load_u32(rest->bytes);
    *rest = trc_span_skip(*rest, (size_t)size);
    return true;
}

/* False at the end, and at a field that is malformed. Inlined, so that the field stays in registers. */
__attribute__((always_inline)) static inline bool trc_wire_next(trc_wire *wire, trc_field *field) {
    if (wire->rest.size == 0)
        return false;
    uint64_t key = 0;
    const bool has_key = trc_wire_take_varint(&wire->rest, &key);
    field->number = (uint32_t)(key >> 3);
    field->type = (trc_wire_type)(key & 7);
    if (has_key && field->number > 0 && trc_wire_take_content(&wire->rest, field))
        return true;
    *wire = (trc_wire){.is_malformed = true};
    return false;
}

/* The next field that has this number. */
static inline bool trc_wire_next_numbered(trc_wire *wire, uint32_t number, trc_field *field) {
    while (trc_wire_next(wire, field))
        if (field->number == number)
            return true;
    return false;
}

/* The first field that has this number. */
static inline trc_field trc_wire_find(trc_span message, uint32_t number) {
    trc_field field;
    return trc_wire_next_numbered(&(trc_wire){message, false}, number, &field) ? field : (trc_field){0};
}

static inline double trc_field_double(trc_field field) {
    return field.type == TRC_WIRE_FIXED64 ? trc_double_of_bits(field.integer) : 0;
}

/* Walks a repeated field of varints, packed or not. Start from the message, the number and zeros. */
typedef struct {
    trc_wire wire;
    uint32_t number;
    trc_span packed;
} trc_varints;

static inline bool trc_varints_next(trc_varints *varints, uint64_t *integer) {
    for (trc_field field; varints->packed.size == 0; varints->packed = field.bytes)
        if (!trc_wire_next_numbered(&varints->wire, varints->number, &field))
            return false;
    return trc_wire_take_varint(&varints->packed, integer);
}

/* Gives a repeated field of fixed-size numbers as one array: where it lies if it is packed, and otherwise in
 * `room`, whose content it replaces. */
trc_status trc_wire_gather(trc_span message, uint32_t number, trc_bytes *room, trc_span *array);

/* Replaces the content of `room` with a string field, as UTF-8 with a NUL after it. A byte that does not
 * belong in that becomes '?'. NULL when out of memory. */
const char *trc_wire_text(trc_span field, trc_bytes *room);

#endif
