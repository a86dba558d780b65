#include "format/tensorflow/tensor_proto.h"

#include "format/wire.h"

#include <inttypes.h>
#include <stdlib.h>

enum { TENSOR_DTYPE = 1, TENSOR_SHAPE = 2, TENSOR_CONTENT = 4, TENSOR_STRINGS = 8 };
enum { SHAPE_DIMENSION = 2, DIMENSION_SIZE = 1 };

typedef struct {
    uint32_t number;
    bool has_varints;
} value_list;

static value_list list_of(trc_dtype dtype) {
    switch (dtype) {
    case TRC_FLOAT32:
        return (value_list){5, false};
    case TRC_FLOAT64:
        return (value_list){6, false};
    case TRC_COMPLEX64:
        return (value_list){9, false};
    case TRC_INT64:
        return (value_list){10, true};
    case TRC_BOOL:
        return (value_list){11, true};
    case TRC_COMPLEX128:
        return (value_list){12, false};
    case TRC_FLOAT16:
    case TRC_BFLOAT16:
        return (value_list){13, true};
    case TRC_UINT32:
        return (value_list){16, true};
    case TRC_UINT64:
        return (value_list){17, true};
    case TRC_FLOAT8_E5M2:
    case TRC_FLOAT8_E4M3FN:
        return (value_list){18, false};
    default:
        return (value_list){7, true};
    }
}

static trc_status fail_as_misshapen(const trc_event *event, trc_error *error) {
    return TRC_FAIL(error, TRC_DAMAGED, "does not hold the %" PRIu64 " %s values that its shape promises",
                    event->element_count, trc_dtype_name(event->dtype));
}

static trc_status read_shape(trc_span message, trc_event *event, trc_error *error) {
    trc_wire wire = {message, false};
    event->shape.rank = 0;
    for (trc_field dimension; trc_wire_next_numbered(&wire, SHAPE_DIMENSION, &dimension);) {
        if (event->shape.rank == TRC_MAX_RANK)
            return TRC_FAIL(error, TRC_DAMAGED, "has more dimensions than the limit of %d", TRC_MAX_RANK);
        event->shape.sizes[event->shape.rank++] =
            (int64_t)trc_wire_find(dimension.bytes, DIMENSION_SIZE).integer;
    }
    if (wire.is_malformed || !trc_shape_count(&event->shape, &event->element_count))
        return TRC_FAIL(error, TRC_DAMAGED, "has an impossible shape");
    return TRC_OK;
}

static trc_status read_strings(trc_span message, trc_tensor_proto *tensor, trc_error *error) {
    const uint64_t count = tensor->event.element_count;
    trc_wire wire = {message, false};
    trc_string last = {0};
    tensor->strings.count = 0;
    for (trc_field field; trc_wire_next_numbered(&wire, TENSOR_STRINGS, &field);) {
        last = (trc_string){field.bytes.size, (uint8_t *)field.bytes.bytes};
        TRC_TRY(TRC_ARRAY_ADD(&tensor->strings, last));
    }
    if (tensor->strings.count > count ||
        count - tensor->strings.count > TRC_MAX_REPEATED_SIZE / (sizeof last + last.len))
        return fail_as_misshapen(&tensor->event, error);
    while (tensor->strings.count < count)
        TRC_TRY(TRC_ARRAY_ADD(&tensor->strings, last));
    tensor->event.strings = tensor->strings.items;
    return TRC_OK;
}

static trc_status read_list(trc_span message, trc_tensor_proto *tensor) {
    const value_list list = list_of(tensor->event.dtype);
    if (!list.has_varints)
        return trc_wire_gather(message, list.number, &tensor->room, &tensor->content);
    tensor->room.count = 0;
    trc_varints varints = {{message, false}, list.number, {0}};
    for (uint64_t integer = 0; trc_varints_next(&varints, &integer);)
        TRC_TRY(trc_bytes_append(&tensor->room, &integer, trc_dtype_size(tensor->event.dtype)));
    tensor->content = trc_span_of(&tensor->room);
    return TRC_OK;
}

/* A list that is shorter than the shape repeats its last value, and an empty one means zeros. */
static trc_status repeat_last(trc_tensor_proto *tensor, size_t size) {
    const size_t element_size = trc_dtype_size(tensor->event.dtype);
    const trc_span given = tensor->content;
    uint8_t last[TRC_MAX_ELEMENT_SIZE] = {0};
    if (given.size > 0)
        memcpy(last, given.bytes + given.size - element_size, element_size);
    if (tensor->room.count == 0)
        TRC_TRY(trc_bytes_append(&tensor->room, given.bytes, given.size));
    if (TRC_ARRAY_OPEN(&tensor->room, given.size, size - given.size) == NULL)
        return TRC_NO_MEMORY;
    uint8_t *repeats = memcpy(tensor->room.items + given.size, last, element_size);
    for (size_t filled = element_size, wanted = size - given.size; filled < wanted; filled *= 2)
        memcpy(repeats + filled, repeats, filled < wanted - filled ? filled : wanted - filled);
    tensor->content = trc_span_of(&tensor->room);
    return TRC_OK;
}

static trc_status read_numbers(trc_span message, trc_tensor_proto *tensor, trc_error *error) {
    const uint64_t size = trc_event_content_size(&tensor->event);
    if (tensor->content.size > 0)
        return tensor->content.size == size ? TRC_OK : fail_as_misshapen(&tensor->event, error);
    TRC_TRY(read_list(message, tensor));
    if (tensor->content.size == size)
        return TRC_OK;
    if (tensor->content.size > size || size - tensor->content.size > TRC_MAX_REPEATED_SIZE ||
        tensor->content.size % trc_dtype_size(tensor->event.dtype) != 0)
        return fail_as_misshapen(&tensor->event, error);
    return repeat_last(tensor, (size_t)size);
}

trc_status trc_tensor_proto_decode(trc_span message, trc_tensor_proto *tensor, trc_error *error) {
    trc_wire wire = {message, false};
    trc_span shape = {0};
    uint64_t dtype = 0;
    tensor->content = (trc_span){0};
    for (trc_field field; trc_wire_next(&wire, &field);) {
        dtype = field.number == TENSOR_DTYPE ? field.integer : dtype;
        shape = field.number == TENSOR_SHAPE ? field.bytes : shape;
        tensor->content = field.number == TENSOR_CONTENT ? field.bytes : tensor->content;
    }
    if (wire.is_malformed)
        return TRC_FAIL(error, TRC_DAMAGED, "holds a tensor that is not valid");
    if (!trc_dtype_is_known((int64_t)dtype))
        return TRC_NOT_FOUND;
    tensor->event.dtype = (trc_dtype)dtype;
    TRC_TRY(read_shape(shape, &tensor->event, error));
    if (dtype != TRC_STRING)
        return read_numbers(message, tensor, error);
    tensor->content = (trc_span){0};
    return read_strings(message, tensor, error);
}

double trc_tensor_proto_at(const trc_tensor_proto *tensor, size_t index) {
    return trc_dtype_read(tensor->event.dtype,
                          tensor->content.bytes + index * trc_dtype_size(tensor->event.dtype));
}

trc_figures trc_tensor_proto_figures(const trc_tensor_proto *tensor) {
    const trc_event *event = &tensor->event;
    trc_stats_state state = {0};
    if (event->dtype != TRC_STRING) /* with no histogram it cannot fail */
        (void)trc_stats_add(trc_kernel_best(), &state, NULL, event->dtype, tensor->content.bytes,
                            (size_t)event->element_count);
    trc_stats stats = trc_stats_finish(&state);
    stats.count = event->element_count;
    return trc_figures_of(event->dtype, &stats);
}

void trc_tensor_proto_release(trc_tensor_proto *tensor) {
    free(tensor->room.items);
    free(tensor->strings.items);
}
