#include "format/tensorflow/event_filter.h"

#include "base/secrets.h"
#include "format/tensorflow/debug_tensor.h"
#include "format/wire.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { EVENT_VERSION = 3, EVENT_FILTERED = 1000 }; /* the time and the step come before the version */
enum { BOARD_GRAPH = 4, BOARD_SUMMARY = 5, BOARD_SESSION_LOG = 7, BOARD_META_GRAPH = 9 };
enum { SESSION_STATUS = 1, SUMMARY_VALUE = 1 };
enum { VALUE_TAG = 1, VALUE_SIMPLE = 2, VALUE_HISTOGRAM = 5, VALUE_NODE_NAME = 7, VALUE_TENSOR = 8 };
enum { VALUE_METADATA = 9, METADATA_PLUGIN = 1, METADATA_DATA_CLASS = 4, PLUGIN_NAME = 1 };
enum { PLUGIN_CONTENT = 2, CONTENT_EXPERIMENT = 2, CONTENT_SESSION_START = 3 };
enum { EXPERIMENT_SETTING = 4, SESSION_SETTING = 1, SETTING_NAME = 1, SETTING_VALUE = 2, VALUE_STRING = 3 };
enum { VALUE_BOOL = 4, SETTING_DOMAIN = 5 };
enum {
    DUMP_SOURCE_FILE = 4,
    DUMP_STACK_FRAME = 6,
    DUMP_OP_CREATION = 7,
    DUMP_EXECUTION = 9,
    DUMP_TRACE = 10
};
enum { SOURCE_PATH = 1, EXECUTION_MODE = 6, EXECUTION_LOCATION = 8 };
enum { TRACE_MODE = 4 };
enum { TENSOR_DTYPE = 1, TENSOR_SHAPE = 2, TENSOR_CONTENT = 4, SHAPE_AXIS = 2, AXIS_SIZE = 1 };

/* The numbers of the FULL_HEALTH mode, after two ids. */
enum { HEALTH_DTYPE = 2, HEALTH_RANK, HEALTH_COUNT, HEALTH_BELOW, HEALTH_ABOVE, HEALTH_NAN };
enum { HEALTH_NEGATIVE = HEALTH_NAN + 1, HEALTH_ZERO, HEALTH_POSITIVE, HEALTH_SIZE };

enum { NO_PLUGIN, SCALARS, HISTOGRAMS, HYPERPARAMETERS, OTHER_PLUGIN };

/* Writing fields */

static size_t encode_varint(uint64_t number, uint8_t *bytes) {
    size_t size = 0;
    for (; number >= 0x80; number >>= 7)
        bytes[size++] = (uint8_t)(number | 0x80);
    bytes[size] = (uint8_t)number;
    return size + 1;
}

static trc_status add_varint(trc_bytes *out, uint64_t number) {
    uint8_t bytes[TRC_MAX_VARINT_SIZE];
    return trc_bytes_append(out, bytes, encode_varint(number, bytes));
}

static trc_status add_integer(trc_bytes *out, uint32_t number, uint64_t integer) {
    TRC_TRY(add_varint(out, (uint64_t)number << 3 | TRC_WIRE_VARINT));
    return add_varint(out, integer);
}

/* Makes what has been appended since `start` the content of a field. */
static trc_status wrap(trc_bytes *out, size_t start, uint32_t number) {
    uint8_t prefix[2 * TRC_MAX_VARINT_SIZE];
    size_t size = encode_varint((uint64_t)number << 3 | TRC_WIRE_SIZED, prefix);
    size += encode_varint(out->count - start, prefix + size);
    uint8_t *room = TRC_ARRAY_OPEN(out, start, size);
    if (room == NULL)
        return TRC_NO_MEMORY;
    memcpy(room, prefix, size);
    return TRC_OK;
}

static trc_status add_field(trc_bytes *out, trc_field field) {
    if (field.number == 0)
        return TRC_OK;
    TRC_TRY(add_varint(out, (uint64_t)field.number << 3 | field.type));
    if (field.type == TRC_WIRE_SIZED)
        TRC_TRY(add_varint(out, field.bytes.size));
    return trc_bytes_append(out, field.bytes.bytes, field.bytes.size);
}

/* A message with just one of its fields. */
static trc_status add_narrowed(trc_bytes *out, trc_field message, uint32_t kept) {
    const size_t start = out->count;
    TRC_TRY(add_field(out, trc_wire_find(message.bytes, kept)));
    return wrap(out, start, message.number);
}

static bool is_numeric(trc_event_filter *filter, trc_span message, trc_status *status) {
    trc_error unused;
    const trc_status decoded = trc_tensor_proto_decode(message, &filter->tensor, &unused);
    *status = decoded == TRC_NO_MEMORY ? decoded : TRC_OK;
    return decoded == TRC_OK && filter->tensor.event.dtype != TRC_STRING;
}

/* TensorBoard */

static trc_status find_plugin(trc_event_filter *filter, trc_span tag, trc_span metadata, uint8_t *plugin) {
    static const char *const names[OTHER_PLUGIN] = {"", "scalars", "histograms", "hparams"};
    const char *text = trc_wire_text(tag, &filter->text);
    uint32_t id = 0;
    TRC_TRY(text != NULL ? TRC_NAMES_ADD_WITH_ITEM(&filter->tags, &filter->plugins, text, &id)
                         : TRC_NO_MEMORY);
    text = trc_wire_text(trc_wire_find(trc_wire_find(metadata, METADATA_PLUGIN).bytes, PLUGIN_NAME).bytes,
                         &filter->text);
    if (text == NULL)
        return TRC_NO_MEMORY;
    for (*plugin = NO_PLUGIN; *plugin < OTHER_PLUGIN && strcmp(text, names[*plugin]) != 0;)
        ++*plugin;
    if (*plugin != NO_PLUGIN)
        filter->plugins.items[id] = *plugin;
    *plugin = filter->plugins.items[id];
    return TRC_OK;
}

static bool may_share_tensor(const trc_event *tensor, uint8_t plugin) {
    if (plugin == HISTOGRAMS)
        return tensor->shape.rank == 2 && tensor->shape.sizes[1] == 3;
    if (plugin == NO_PLUGIN)
        return tensor->shape.rank == 0 && (tensor->dtype == TRC_FLOAT32 || tensor->dtype == TRC_FLOAT64);
    return plugin != OTHER_PLUGIN && tensor->element_count <= 1;
}

static trc_status add_stand_in(trc_bytes *out) {
    TRC_TRY(wrap(out, out->count, VALUE_TENSOR));
    const size_t start = out->count;
    TRC_TRY(trc_bytes_append(out, TRC_LEFT_OUT_PLUGIN, strlen(TRC_LEFT_OUT_PLUGIN)));
    TRC_TRY(wrap(out, start, PLUGIN_NAME));
    TRC_TRY(wrap(out, start, METADATA_PLUGIN));
    return wrap(out, start, VALUE_METADATA);
}

static trc_field value_of(trc_field setting) {
    trc_field value = {0};
    (void)trc_wire_next(&(trc_wire){trc_wire_find(setting.bytes, SETTING_VALUE).bytes, false}, &value);
    return value;
}

/* NULL if there is no memory. */
static const char *text_of(trc_event_filter *filter, trc_field setting) {
    const trc_field value = value_of(setting);
    return setting.number == SESSION_SETTING && value.number == VALUE_STRING
               ? trc_wire_text(value.bytes, &filter->text)
               : "";
}

/* Gives each setting a member. They are masked together, since one may quote another's secret. */
static trc_status mask_texts(trc_event_filter *filter, trc_span part, uint32_t number, trc_json *masked) {
    trc_wire wire = {part, false};
    for (trc_field setting; trc_wire_next_numbered(&wire, number, &setting);) {
        const char *text = text_of(filter, setting);
        cJSON *item = text != NULL ? cJSON_CreateString(text) : NULL;
        const char *name = trc_wire_text(trc_wire_find(setting.bytes, SETTING_NAME).bytes, &filter->text);
        trc_json_add_named(masked, masked->root, name != NULL ? name : "", item);
        masked->failed |= name == NULL;
    }
    return masked->failed ? TRC_NO_MEMORY : trc_json_mask_secrets(masked->root);
}

/* A setting's value, or the list of those that it may have. What is nested may hide one. */
static bool may_be_secret(trc_event_filter *filter, trc_field setting, const cJSON *masked) {
    if (trc_names_a_secret(masked->string) || strstr(masked->string, TRC_SECRET_MASK) != NULL)
        return true;
    if (setting.number == EXPERIMENT_SETTING)
        return trc_wire_find(setting.bytes, SETTING_DOMAIN).bytes.size > 0;
    const char *text = text_of(filter, setting);
    return value_of(setting).number > VALUE_BOOL || text == NULL || strcmp(text, masked->valuestring) != 0;
}

static trc_status add_settings(trc_event_filter *filter, trc_field part, trc_bytes *out) {
    const uint32_t setting = part.number == CONTENT_EXPERIMENT ? EXPERIMENT_SETTING : SESSION_SETTING;
    trc_json masked = trc_json_begin();
    trc_status status = mask_texts(filter, part.bytes, setting, &masked);
    const cJSON *next = status == TRC_OK ? masked.root->child : NULL;
    const size_t start = out->count;
    trc_wire wire = {part.bytes, false};
    for (trc_field field; status == TRC_OK && trc_wire_next(&wire, &field);) {
        const bool is_setting = field.number == setting;
        if (!is_setting || (next != NULL && !may_be_secret(filter, field, next)))
            status = add_field(out, field);
        next = is_setting && next != NULL ? next->next : next;
    }
    trc_json_discard(&masked);
    return status == TRC_OK ? wrap(out, start, part.number) : status;
}

/* The hparams plugin's data, less the secrets among the settings. */
static trc_status add_hyperparameters(trc_event_filter *filter, trc_span data, trc_bytes *out) {
    const size_t start = out->count;
    TRC_TRY(add_field(out, trc_wire_find(data, PLUGIN_NAME)));
    const size_t content_start = out->count;
    trc_wire wire = {trc_wire_find(data, PLUGIN_CONTENT).bytes, false};
    for (trc_field part; trc_wire_next(&wire, &part);)
        TRC_TRY(part.number == CONTENT_EXPERIMENT || part.number == CONTENT_SESSION_START
                    ? add_settings(filter, part, out)
                    : add_field(out, part));
    TRC_TRY(wrap(out, content_start, PLUGIN_CONTENT));
    return wrap(out, start, METADATA_PLUGIN);
}

static trc_status add_value(trc_event_filter *filter, trc_span value, trc_bytes *out) {
    trc_field tag = {0};
    trc_field content = {0};
    trc_span metadata = {0};
    trc_wire wire = {value, false};
    for (trc_field field; trc_wire_next(&wire, &field);) {
        if (field.number == VALUE_TAG || (field.number == VALUE_NODE_NAME && tag.bytes.size == 0))
            tag = field;
        else if (field.number == VALUE_METADATA)
            metadata = field.bytes;
        else if (field.number != VALUE_NODE_NAME && field.number <= VALUE_TENSOR)
            content = field;
    }
    uint8_t plugin = NO_PLUGIN;
    TRC_TRY(find_plugin(filter, tag.bytes, metadata, &plugin));
    TRC_TRY(add_field(out, tag));
    trc_status status = TRC_OK;
    const bool is_kept = content.number == VALUE_SIMPLE || content.number == VALUE_HISTOGRAM ||
                         (content.number == VALUE_TENSOR && is_numeric(filter, content.bytes, &status) &&
                          may_share_tensor(&filter->tensor.event, plugin));
    TRC_TRY(status);
    if (is_kept)
        TRC_TRY(add_field(out, content));
    else if (plugin != HYPERPARAMETERS)
        return add_stand_in(out);
    const size_t start = out->count;
    const trc_field data = trc_wire_find(metadata, METADATA_PLUGIN);
    TRC_TRY(plugin == HYPERPARAMETERS && data.number != 0 ? add_hyperparameters(filter, data.bytes, out)
                                                          : add_field(out, data));
    TRC_TRY(add_field(out, trc_wire_find(metadata, METADATA_DATA_CLASS)));
    return out->count > start ? wrap(out, start, VALUE_METADATA) : TRC_OK;
}

static trc_status add_summary(trc_event_filter *filter, trc_span summary, trc_bytes *out) {
    const size_t start = out->count;
    trc_wire wire = {summary, false};
    for (trc_field value; trc_wire_next_numbered(&wire, SUMMARY_VALUE, &value);) {
        const size_t value_start = out->count;
        TRC_TRY(add_value(filter, value.bytes, out));
        TRC_TRY(wrap(out, value_start, SUMMARY_VALUE));
    }
    return wrap(out, start, BOARD_SUMMARY);
}

trc_status trc_filter_tensorboard_event(trc_event_filter *filter, trc_span event, trc_bytes *out) {
    trc_wire wire = {event, false};
    for (trc_field field; trc_wire_next(&wire, &field);) {
        if (field.number <= EVENT_VERSION)
            TRC_TRY(add_field(out, field));
        else if (field.number == BOARD_SUMMARY)
            TRC_TRY(add_summary(filter, field.bytes, out));
        else if (field.number == BOARD_SESSION_LOG)
            TRC_TRY(add_narrowed(out, field, SESSION_STATUS));
        else if (field.number == BOARD_GRAPH || field.number == BOARD_META_GRAPH) /* constants may be data */
            TRC_TRY(wrap(out, out->count, field.number));
    }
    return TRC_OK;
}

/* tfdbg */

static size_t place_in_health(double number) {
    if (isnan(number))
        return HEALTH_NAN;
    if (isinf(number))
        return number < 0 ? HEALTH_BELOW : HEALTH_ABOVE;
    if (number == 0)
        return HEALTH_ZERO;
    return number < 0 ? HEALTH_NEGATIVE : HEALTH_POSITIVE;
}

static trc_status add_health(const trc_tensor_proto *tensor, trc_bytes *out) {
    double health[HEALTH_SIZE] = {-1, -1, (double)tensor->event.dtype, (double)tensor->event.shape.rank,
                                  (double)tensor->event.element_count};
    for (size_t i = 0; i < tensor->event.element_count; i++)
        health[place_in_health(trc_tensor_proto_at(tensor, i))]++;
    TRC_TRY(add_integer(out, TENSOR_DTYPE, TRC_FLOAT64));
    size_t start = out->count;
    TRC_TRY(add_integer(out, AXIS_SIZE, HEALTH_SIZE));
    TRC_TRY(wrap(out, start, SHAPE_AXIS));
    TRC_TRY(wrap(out, start, TENSOR_SHAPE));
    start = out->count;
    TRC_TRY(trc_bytes_append(out, health, sizeof health));
    return wrap(out, start, TENSOR_CONTENT);
}

/* Outputs go by their places, so one that cannot be kept stays as an empty one. */
static trc_status add_output(trc_event_filter *filter, trc_field output, uint64_t mode, trc_bytes *out) {
    const size_t start = out->count;
    trc_status status = TRC_OK;
    if (is_numeric(filter, output.bytes, &status)) {
        if (mode == TRC_FULL_TENSOR)
            status = add_health(&filter->tensor, out);
        else if (mode >= TRC_CURT_HEALTH && mode <= TRC_SHAPE_ONLY &&
                 filter->tensor.event.element_count <= HEALTH_SIZE)
            return add_field(out, output);
    }
    TRC_TRY(status);
    return wrap(out, start, output.number);
}

/* In an execution and in a trace, names and ids come first, then the mode, and then the outputs. */
static trc_status add_run(trc_event_filter *filter, trc_field run, uint32_t mode_number, trc_bytes *out) {
    const size_t start = out->count;
    const uint64_t mode = trc_wire_find(run.bytes, mode_number).integer;
    trc_wire wire = {run.bytes, false};
    for (trc_field field; trc_wire_next(&wire, &field);) {
        if (field.number < mode_number ||
            (run.number == DUMP_EXECUTION && field.number == EXECUTION_LOCATION))
            TRC_TRY(add_field(out, field));
        else if (field.number == mode_number)
            TRC_TRY(add_integer(out, mode_number, mode == TRC_FULL_TENSOR ? TRC_FULL_HEALTH : mode));
        else if (field.number == mode_number + 1)
            TRC_TRY(add_output(filter, field, mode, out));
    }
    return wrap(out, start, run.number);
}

trc_status trc_filter_dump_event(trc_event_filter *filter, trc_span event, trc_bytes *out) {
    trc_wire wire = {event, false};
    for (trc_field field; trc_wire_next(&wire, &field);) {
        if (field.number <= EVENT_VERSION || field.number == DUMP_STACK_FRAME ||
            field.number == DUMP_OP_CREATION)
            TRC_TRY(add_field(out, field));
        else if (field.number == DUMP_SOURCE_FILE)
            TRC_TRY(add_narrowed(out, field, SOURCE_PATH));
        else if (field.number == DUMP_EXECUTION || field.number == DUMP_TRACE)
            TRC_TRY(add_run(filter, field, field.number == DUMP_TRACE ? TRACE_MODE : EXECUTION_MODE, out));
    }
    return TRC_OK;
}

void trc_event_filter_release(trc_event_filter *filter) {
    trc_names_release(&filter->tags);
    free(filter->plugins.items);
    trc_tensor_proto_release(&filter->tensor);
    free(filter->text.items);
}

trc_status trc_event_mark_as_filtered(trc_bytes *event) {
    return add_integer(event, EVENT_FILTERED, 1);
}

bool trc_event_is_filtered(trc_span event) {
    return trc_wire_find(event, EVENT_FILTERED).integer == 1;
}
