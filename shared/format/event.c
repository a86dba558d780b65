#include "format/event.h"

#include "base/text.h"
#include "event.pb-c.h"
#include "format/record.h"
#include "format/wire.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SMDEBUG_STRING_DTYPE = 0 };

/* Event.summary, Summary.value, Value.tensor, Tensor.tensor_content */
static const uint8_t fields_to_content[TRC_EVENT_DEPTH] = {5, 1, 8, 4};

#define MODE_PLUGIN "mode"
#define MODE_STEP_PLUGIN "mode_step"

static uint8_t key_of_level(size_t level) {
    return (uint8_t)(fields_to_content[level] << 3 | TRC_WIRE_SIZED);
}

static size_t varint_size(uint64_t number) {
    size_t size = 1;
    for (; number >= 0x80; number >>= 7)
        size++;
    return size;
}

/* A width beyond the least is valid protobuf, which lets a length shrink in place. */
static void store_varint(uint8_t *bytes, size_t width, uint64_t number) {
    for (size_t i = 0; i < width; i++, number >>= 7)
        bytes[i] = (uint8_t)((number & 0x7F) | (i + 1 < width ? 0x80 : 0));
}

uint64_t trc_event_content_size(const trc_event *event) {
    return event->element_count * trc_dtype_size(event->dtype);
}

bool trc_strings_fit_a_record(const trc_string *strings, size_t count) {
    enum { MOST_OVERHEAD_PER_STRING = 6 };
    uint64_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += strings[i].len + MOST_OVERHEAD_PER_STRING;
    return size <= TRC_MAX_FRAME_SIZE / 2;
}

/* Encoding. Messages laid end to end merge, so each level is its small fields and then the next level. */

static trc_status append_message(trc_bytes *bytes, const ProtobufCMessage *message, size_t size) {
    uint8_t *room = TRC_ARRAY_OPEN(bytes, bytes->count, size);
    if (room == NULL)
        return TRC_NO_MEMORY;
    protobuf_c_message_pack(message, room);
    return TRC_OK;
}

static trc_string decimal(char *digits, size_t capacity, int64_t number) {
    return (trc_string){.len = (size_t)snprintf(digits, capacity, "%" PRId64, number),
                        .data = (uint8_t *)digits};
}

trc_status trc_event_encode_tail(trc_step step, trc_bytes *tail) {
    char mode_step_digits[24];
    char mode_digits[4];
    Trc__PluginData mode_step = TRC__PLUGIN_DATA__INIT;
    mode_step.plugin_name = MODE_STEP_PLUGIN;
    mode_step.content = decimal(mode_step_digits, sizeof mode_step_digits, step.in_mode);
    Trc__PluginData mode = TRC__PLUGIN_DATA__INIT;
    mode.plugin_name = MODE_PLUGIN;
    mode.content = decimal(mode_digits, sizeof mode_digits, step.mode);

    Trc__PluginData *plugins[] = {&mode_step, &mode};
    Trc__Metadata metadata = TRC__METADATA__INIT;
    metadata.plugin_data = plugins;
    metadata.n_plugin_data = 2;
    Trc__Value value = TRC__VALUE__INIT;
    value.metadata = &metadata;
    return append_message(tail, &value.base, protobuf_c_message_get_packed_size(&value.base));
}

/* `small_fields[level]` holds the fields that come before the field that leads down from that level. */
static trc_status encode_levels(const ProtobufCMessage *small_fields[TRC_EVENT_DEPTH], uint64_t content_size,
                                size_t tail_size, trc_bytes *head) {
    enum { VALUE_LEVEL = 2, TENSOR_LEVEL = 3 };
    uint64_t lengths[TRC_EVENT_DEPTH] = {[TENSOR_LEVEL] = content_size};
    size_t prefix_sizes[TRC_EVENT_DEPTH] = {[TENSOR_LEVEL] =
                                                content_size > 0 ? 1 + varint_size(content_size) : 0};
    size_t small_sizes[TRC_EVENT_DEPTH];
    for (size_t level = 0; level < TRC_EVENT_DEPTH; level++)
        small_sizes[level] = protobuf_c_message_get_packed_size(small_fields[level]);
    for (size_t level = TENSOR_LEVEL; level > 0; level--) {
        lengths[level - 1] = small_sizes[level] + prefix_sizes[level] + lengths[level] +
                             (level == VALUE_LEVEL ? tail_size : 0);
        prefix_sizes[level - 1] = 1 + varint_size(lengths[level - 1]);
    }
    for (size_t level = 0; level < TRC_EVENT_DEPTH; level++) {
        uint8_t prefix[1 + TRC_MAX_VARINT_SIZE] = {key_of_level(level)};
        store_varint(prefix + 1, varint_size(lengths[level]), lengths[level]);
        TRC_TRY(append_message(head, small_fields[level], small_sizes[level]));
        TRC_TRY(trc_bytes_append(head, prefix, prefix_sizes[level]));
    }
    return TRC_OK;
}

trc_status trc_event_encode_head(const trc_event *event, size_t tail_size, trc_bytes *head) {
    Trc__Dimension dimensions[TRC_MAX_RANK];
    Trc__Dimension *dimension_pointers[TRC_MAX_RANK];
    for (size_t axis = 0; axis < event->shape.rank; axis++) {
        trc__dimension__init(&dimensions[axis]);
        dimensions[axis].size = event->shape.sizes[axis];
        dimension_pointers[axis] = &dimensions[axis];
    }
    Trc__Shape shape = TRC__SHAPE__INIT;
    shape.dim = dimension_pointers;
    shape.n_dim = event->shape.rank;

    Trc__Tensor tensor = TRC__TENSOR__INIT;
    tensor.dtype = (int32_t)event->dtype;
    tensor.tensor_shape = &shape;
    if (event->dtype == TRC_STRING) {
        tensor.string_val = (trc_string *)event->strings;
        tensor.n_string_val = (size_t)event->element_count;
        if (event->shape.rank == 1) /* the only form of strings that smdebug reads */
            tensor.dtype = SMDEBUG_STRING_DTYPE;
    }
    Trc__Value value = TRC__VALUE__INIT;
    value.tag = (char *)event->name;
    const Trc__Summary summary = TRC__SUMMARY__INIT;
    Trc__Event top = TRC__EVENT__INIT;
    top.wall_time = event->wall_time;
    top.step = event->step.global;

    const ProtobufCMessage *small_fields[] = {&top.base, &summary.base, &value.base, &tensor.base};
    return encode_levels(small_fields, trc_event_content_size(event), tail_size, head);
}

/* Decoding */

/* Takes all up to and with the first `wanted_key`, whose own content may be cut off. */
static bool seek_key(trc_span *rest, uint8_t wanted_key) {
    for (uint64_t key = 0; trc_wire_take_varint(rest, &key);) {
        if (key == wanted_key)
            return true;
        if (!trc_wire_take_content(rest, &(trc_field){.type = (trc_wire_type)(key & 7)}))
            return false;
    }
    return false;
}

trc_event_layout trc_event_locate(const uint8_t *payload, size_t known_size, uint64_t payload_size) {
    const trc_event_layout no_content = {.head_size = payload_size};
    trc_event_layout layout = {.length_count = TRC_EVENT_DEPTH};
    size_t at = 0;
    uint64_t message_end = payload_size;
    for (size_t level = 0; level < TRC_EVENT_DEPTH; level++) {
        const size_t end = message_end < known_size ? (size_t)message_end : known_size;
        trc_span rest = {payload + at, end - at};
        if (!seek_key(&rest, key_of_level(level)))
            return no_content;
        const size_t offset = end - rest.size;
        uint64_t length = 0;
        const bool has_length = trc_wire_take_varint(&rest, &length);
        at = end - rest.size;
        if (!has_length || length > message_end - at)
            return no_content;
        layout.lengths[level].offset = offset;
        layout.lengths[level].width = at - offset;
        layout.lengths[level].value = length;
        message_end = at + length;
    }
    layout.head_size = at;
    layout.content_size = message_end - at;
    return layout;
}

/* Unpacks the message that is left when the content is cut out. */
static trc_status unpack_without_content(const trc_event_layout *layout, const uint8_t *head,
                                         const uint8_t *tail, size_t tail_size, void **message) {
    const size_t head_size = (size_t)layout->head_size;
    if (layout->length_count == 0)
        return trc_message_unpack(&trc__event__descriptor, (trc_span){head, head_size}, message);
    uint8_t *joined = malloc(head_size + tail_size);
    if (joined == NULL)
        return TRC_NO_MEMORY;
    memcpy(joined, head, head_size);
    memcpy(joined + head_size, tail, tail_size);
    for (size_t level = 0; level < layout->length_count; level++)
        store_varint(joined + layout->lengths[level].offset, layout->lengths[level].width,
                     layout->lengths[level].value - layout->content_size);
    const trc_status status =
        trc_message_unpack(&trc__event__descriptor, (trc_span){joined, head_size + tail_size}, message);
    free(joined);
    return status;
}

static trc_status read_mode(const Trc__Metadata *metadata, trc_step *step, trc_error *error) {
    for (size_t i = 0; metadata != NULL && i < metadata->n_plugin_data; i++) {
        const Trc__PluginData *plugin = metadata->plugin_data[i];
        const bool is_mode = strcmp(plugin->plugin_name, MODE_PLUGIN) == 0;
        if (!is_mode && strcmp(plugin->plugin_name, MODE_STEP_PLUGIN) != 0)
            continue;
        /* smdebug's count for a scalar that it writes between set_mode and that mode's first step. */
        if (!is_mode && plugin->content.len == 2 && memcmp(plugin->content.data, "-1", 2) == 0) {
            step->in_mode = 0;
            continue;
        }
        int64_t number = 0;
        const size_t digits =
            trc_text_read_integer((const char *)plugin->content.data, plugin->content.len, &number);
        if (digits == 0 || digits != plugin->content.len || (is_mode && !trc_mode_is_known(number)))
            return TRC_FAIL(error, TRC_DAMAGED, "has an invalid %s", plugin->plugin_name);
        if (is_mode)
            step->mode = (trc_mode)number;
        else
            step->in_mode = number;
    }
    return TRC_OK;
}

static trc_status read_tensor(const Trc__Tensor *tensor, uint64_t content_size, trc_event *event,
                              trc_error *error) {
    const int32_t dtype = tensor->dtype == SMDEBUG_STRING_DTYPE ? TRC_STRING : tensor->dtype;
    if (!trc_dtype_is_known(dtype))
        return TRC_FAIL(error, TRC_DAMAGED, "has the unknown dtype %" PRId32, dtype);
    event->dtype = (trc_dtype)dtype;

    const size_t rank = tensor->tensor_shape != NULL ? tensor->tensor_shape->n_dim : 0;
    if (rank > TRC_MAX_RANK)
        return TRC_FAIL(error, TRC_DAMAGED, "has %zu dimensions, over the limit of %d", rank, TRC_MAX_RANK);
    event->shape.rank = rank;
    for (size_t axis = 0; axis < rank; axis++)
        event->shape.sizes[axis] = tensor->tensor_shape->dim[axis]->size;
    if (!trc_shape_count(&event->shape, &event->element_count))
        return TRC_FAIL(error, TRC_DAMAGED, "has an impossible shape");

    event->strings = tensor->string_val;
    if (content_size != trc_event_content_size(event) ||
        (event->dtype == TRC_STRING && tensor->n_string_val != event->element_count))
        return TRC_FAIL(error, TRC_DAMAGED, "does not hold the %" PRIu64 " %s values that its shape promises",
                        event->element_count, trc_dtype_name(event->dtype));
    return TRC_OK;
}

static trc_status read_event(const Trc__Event *message, uint64_t content_size, trc_event *event,
                             trc_error *error) {
    const Trc__Summary *summary = message->summary;
    if (summary == NULL || summary->n_value != 1 || summary->value[0]->tensor == NULL)
        return TRC_FAIL(error, TRC_DAMAGED, "holds no tensor");
    const Trc__Value *value = summary->value[0];
    if (!trc_text_is_utf8(value->tag))
        return TRC_FAIL(error, TRC_DAMAGED, "has a name that is not UTF-8");
    if (strlen(value->tag) > TRC_MAX_NAME_SIZE)
        return TRC_FAIL(error, TRC_DAMAGED, "has a name over the limit of %d bytes", TRC_MAX_NAME_SIZE);
    if (message->step < 0 || message->step > TRC_MAX_INTEGER)
        return TRC_FAIL(error, TRC_DAMAGED, "has the step %" PRId64 ", outside the limits of 0 and 2^53 - 1",
                        message->step);
    event->name = value->tag;
    event->wall_time = message->wall_time;
    event->step = (trc_step){.global = message->step, .in_mode = message->step, .mode = TRC_GLOBAL};
    TRC_TRY(read_mode(value->metadata, &event->step, error));
    return read_tensor(value->tensor, content_size, event, error);
}

trc_status trc_event_decode(const trc_event_layout *layout, const uint8_t *head, const uint8_t *tail,
                            size_t tail_size, trc_event *event, trc_error *error) {
    event->owner = NULL;
    void *message = NULL;
    trc_status status = unpack_without_content(layout, head, tail, tail_size, &message);
    if (status != TRC_OK)
        return TRC_FAIL(error, status, "is not a valid event");
    event->owner = message;
    status = read_event(message, layout->content_size, event, error);
    if (status != TRC_OK)
        trc_event_release(event);
    return status;
}

void trc_event_release(trc_event *event) {
    trc_message_free(event->owner);
    event->owner = NULL;
}
