#include "load/tensorboard/events.h"

#include "format/record.h"
#include "format/wire.h"
#include "load/tensorboard/fields.h"
#include "load/tensorboard/hyperparameters.h"

#include <math.h>
#include <stdlib.h>

#define NO_EVENT "is not a valid event"

/* One value of an event. */
typedef struct {
    const trc_log_record *record;
    trc_track_point point;
    uint32_t tag;
    trc_field content;
    trc_error *phrase;
} value;

static trc_metadata *metadata_of(const trc_tensorboard_decoder *decoder) {
    return &decoder->origin.trial->metadata;
}

static trc_log_folder *folder_of(const trc_tensorboard_decoder *decoder) {
    return &decoder->origin.log->folders.items[decoder->origin.folder];
}

static trc_status pass_over(const trc_tensorboard_decoder *decoder, const value *found, const char *kind) {
    return trc_metadata_note_unshown(metadata_of(decoder), kind,
                                     folder_of(decoder)->names.texts.items[found->tag]);
}

/* Tags and plugins */

static trc_status find_tag(trc_tensorboard_decoder *decoder, trc_span name, value *found) {
    trc_log_folder *folder = folder_of(decoder);
    const bool has_tags = folder->tags.count > 0;
    const uint32_t latest = folder->latest_tag;
    found->tag = has_tags ? folder->tags.items[latest].successor : 0;
    if (!has_tags || name.size == 0 || folder->tags.items[found->tag].name_size != name.size ||
        memcmp(folder->names.texts.items[found->tag], name.bytes, name.size) != 0) {
        if (name.size > TRC_MAX_NAME_SIZE)
            return TRC_FAIL(found->phrase, TRC_DAMAGED, "has a tag of %zu bytes, over the limit of %d",
                            name.size, TRC_MAX_NAME_SIZE);
        const char *text = trc_wire_text(name, &decoder->text);
        TRC_TRY(text != NULL ? TRC_NAMES_ADD_WITH_ITEM(&folder->names, &folder->tags, text, &found->tag)
                             : TRC_NO_MEMORY);
        folder->tags.items[found->tag].name_size = name.size;
        folder->tags.items[latest].successor = found->tag;
    }
    folder->latest_tag = found->tag;
    return TRC_OK;
}

static trc_plugin plugin_named(trc_span name) {
    static const char *const names[TRC_OTHER_PLUGIN] = {"",       "scalars", "histograms",
                                                        "images", "text",    "hparams"};
    trc_plugin plugin = name.size > 0 ? TRC_SCALARS : TRC_NO_PLUGIN;
    while (name.size > 0 && plugin < TRC_OTHER_PLUGIN &&
           (strlen(names[plugin]) != name.size || memcmp(names[plugin], name.bytes, name.size) != 0))
        plugin++;
    return plugin;
}

static trc_status take_metadata(trc_tensorboard_decoder *decoder, const value *found, trc_span metadata) {
    const trc_span data = trc_wire_find(metadata, METADATA_PLUGIN).bytes;
    const trc_span name = trc_wire_find(data, PLUGIN_NAME).bytes;
    const trc_plugin plugin = plugin_named(name);
    if (plugin != TRC_NO_PLUGIN)
        folder_of(decoder)->tags.items[found->tag].plugin = plugin;
    if (plugin == TRC_HPARAMS &&
        trc_wire_find(trc_wire_find(data, PLUGIN_CONTENT).bytes, CONTENT_SESSION_END).number != 0)
        decoder->origin.log->files.items[decoder->origin.file].has_ended_session = true;
    if (plugin == TRC_HPARAMS && trc_attempts_are_shown(decoder->origin))
        return trc_hyperparameters_take(&decoder->origin.log->settings.logged, metadata_of(decoder),
                                        trc_wire_find(data, PLUGIN_CONTENT).bytes);
    if (plugin != TRC_OTHER_PLUGIN || found->content.number != VALUE_TENSOR)
        return TRC_OK;
    const char *kind = trc_wire_text(name, &decoder->text);
    return kind != NULL ? pass_over(decoder, found, kind) : TRC_NO_MEMORY;
}

/* Values */

static trc_status add_number(const trc_tensorboard_decoder *decoder, value *found, trc_dtype dtype,
                             double number) {
    found->point.number = number;
    return trc_attempts_add(decoder->origin, found->tag, TRC_POINT_NUMBER, dtype, found->point, NULL);
}

static trc_status add_detailed(const trc_tensorboard_decoder *decoder, const value *found,
                               trc_point_form form, trc_point_detail *detail) {
    detail->place = trc_message_place_of(&decoder->origin.trial->crc, found->record, found->content.bytes,
                                         found->content.number == VALUE_TENSOR);
    return trc_attempts_add(decoder->origin, found->tag, form, detail->dtype, found->point, detail);
}

static trc_summary_value summary_of(const value *found) {
    return (trc_summary_value){found->content.bytes, found->content.number == VALUE_TENSOR};
}

static trc_status take_histogram(trc_tensorboard_decoder *decoder, const value *found) {
    trc_point_detail detail = {0};
    TRC_TRY(trc_summary_histogram(summary_of(found), &decoder->tensor, &detail.figures, NULL, found->phrase));
    return add_detailed(decoder, found, TRC_POINT_HISTOGRAM, &detail);
}

static trc_status take_images(trc_tensorboard_decoder *decoder, const value *found) {
    decoder->images.count = 0;
    TRC_TRY(trc_summary_images(summary_of(found), &decoder->tensor, &decoder->images, found->phrase));
    trc_point_detail detail = {.figures =
                                   trc_figures_of(TRC_STRING, &(trc_stats){.count = decoder->images.count}),
                               .dtype = TRC_STRING};
    return add_detailed(decoder, found, TRC_POINT_IMAGES, &detail);
}

static trc_status take_tensor(trc_tensorboard_decoder *decoder, value *found) {
    const trc_plugin plugin = folder_of(decoder)->tags.items[found->tag].plugin;
    if (plugin == TRC_HPARAMS || plugin == TRC_OTHER_PLUGIN)
        return TRC_OK;
    if (plugin == TRC_HISTOGRAMS || plugin == TRC_IMAGES)
        return plugin == TRC_IMAGES ? take_images(decoder, found) : take_histogram(decoder, found);
    const trc_status status = trc_tensor_proto_decode(found->content.bytes, &decoder->tensor, found->phrase);
    if (status != TRC_OK)
        return status == TRC_NOT_FOUND ? pass_over(decoder, found, "tensors of an unknown dtype") : status;
    const trc_event *event = &decoder->tensor.event;
    const bool is_float = event->dtype == TRC_FLOAT32 || event->dtype == TRC_FLOAT64;
    /* With no plugin, since the value that named one may have been lost. */
    if (plugin == TRC_SCALARS ? event->element_count == 1 && event->dtype != TRC_STRING
                              : event->shape.rank == 0 && is_float)
        return add_number(decoder, found, trc_dtype_fits_float(event->dtype) ? TRC_FLOAT32 : TRC_FLOAT64,
                          trc_tensor_proto_at(&decoder->tensor, 0));
    const char *tag = folder_of(decoder)->names.texts.items[found->tag];
    if (event->dtype == TRC_STRING && event->element_count == 1 && trc_is_settings_tag(tag) &&
        trc_attempts_are_shown(decoder->origin))
        TRC_TRY(trc_log_settings_take_text(&decoder->origin.log->settings, tag,
                                           (trc_span){event->strings[0].data, event->strings[0].len}));
    trc_point_detail detail = {.figures = trc_tensor_proto_figures(&decoder->tensor), .dtype = event->dtype};
    return add_detailed(decoder, found, TRC_POINT_TENSOR, &detail);
}

static trc_status take_value(trc_tensorboard_decoder *decoder, value *found, trc_span message) {
    trc_wire wire = {message, false};
    trc_span tag = {0};
    trc_span metadata = {0};
    found->content.number = 0;
    for (trc_field field; trc_wire_next(&wire, &field);) {
        if (field.number == VALUE_TAG || (field.number == VALUE_NODE_NAME && tag.size == 0))
            tag = field.bytes;
        else if (field.number == VALUE_METADATA)
            metadata = field.bytes;
        else if (field.number != VALUE_NODE_NAME && field.number <= VALUE_TENSOR)
            found->content = field;
    }
    if (wire.is_malformed)
        return TRC_FAIL(found->phrase, TRC_DAMAGED, NO_EVENT);
    TRC_TRY(find_tag(decoder, tag, found));
    if (metadata.size > 0)
        TRC_TRY(take_metadata(decoder, found, metadata));
    switch (found->content.number) {
    case 0:
        return TRC_OK;
    case VALUE_SIMPLE:
        return add_number(decoder, found, TRC_FLOAT32,
                          (double)trc_float_of_bits((uint32_t)found->content.integer));
    case VALUE_TENSOR:
        return take_tensor(decoder, found);
    case VALUE_HISTOGRAM:
        return take_histogram(decoder, found);
    case VALUE_IMAGE:
        return take_images(decoder, found);
    default:
        return pass_over(decoder, found,
                         found->content.number == VALUE_AUDIO ? "audio" : "obsolete histograms");
    }
}

/* Events */

/* One bad value does not cost the event its others. */
static trc_status take_summary(trc_tensorboard_decoder *decoder, value *found, trc_span summary) {
    trc_wire wire = {summary, false};
    trc_status worst = TRC_OK;
    for (trc_field field; trc_wire_next_numbered(&wire, SUMMARY_VALUE, &field);) {
        const trc_status status = take_value(decoder, found, field.bytes);
        if (status != TRC_OK && status != TRC_DAMAGED)
            return status;
        worst = status != TRC_OK ? status : worst;
    }
    if (wire.is_malformed)
        return TRC_FAIL(found->phrase, TRC_DAMAGED, NO_EVENT);
    return worst;
}

static trc_status take_other(trc_tensorboard_decoder *decoder, trc_field what, int64_t step) {
    if (what.number == EVENT_SESSION_LOG && trc_wire_find(what.bytes, SESSION_STATUS).integer == STATUS_START)
        return trc_attempts_purge(decoder->origin, step);
    if (what.number == EVENT_GRAPH || what.number == EVENT_META_GRAPH)
        return trc_metadata_note_unshown(metadata_of(decoder), "graphs", "__run_graph__");
    if (what.number != EVENT_RUN_METADATA)
        return TRC_OK;
    const char *tag = trc_wire_text(trc_wire_find(what.bytes, RUN_METADATA_TAG).bytes, &decoder->text);
    return tag != NULL ? trc_metadata_note_unshown(metadata_of(decoder), "run metadata", tag) : TRC_NO_MEMORY;
}

trc_status trc_tensorboard_take(trc_tensorboard_decoder *decoder, const trc_log_record *record,
                                trc_error *phrase) {
    value found = {.record = record, .phrase = phrase};
    trc_field what = {0};
    trc_wire wire = {record->payload, false};
    for (trc_field field; trc_wire_next(&wire, &field);) {
        if (field.number == EVENT_WALL_TIME)
            found.point.wall_time = trc_field_double(field);
        else if (field.number == EVENT_STEP)
            found.point.step = (int64_t)field.integer;
        else if (field.number <= EVENT_META_GRAPH)
            what = field;
    }
    if (wire.is_malformed)
        return TRC_FAIL(phrase, TRC_DAMAGED, NO_EVENT);
    decoder->origin.file = record->file;
    decoder->origin.wall_time = found.point.wall_time;
    if (found.point.wall_time > metadata_of(decoder)->latest_time)
        metadata_of(decoder)->latest_time = found.point.wall_time;
    trc_attempts_note_event(decoder->origin, what.number == EVENT_FILE_VERSION);
    return what.number == EVENT_SUMMARY ? take_summary(decoder, &found, what.bytes)
                                        : take_other(decoder, what, found.point.step);
}

/* Skimming. It knows only the bytes that protobuf's own encoders give for one simple value under a short tag.
 */

#define KEY(number, type) ((number) << 3 | (type))

/* Gives the tag, or no bytes if the event is anything else. */
static trc_span plain_scalar_of(trc_span event, trc_track_point *point) {
    enum { TIME_SIZE = 9, SUMMARY_HEAD_SIZE = 6, VALUE_SIZE = 5, LONGEST_SIZE = 127 };
    if (event.size <= TIME_SIZE || event.bytes[0] != KEY(EVENT_WALL_TIME, TRC_WIRE_FIXED64))
        return (trc_span){0};
    trc_span rest = trc_span_skip(event, TIME_SIZE);
    uint64_t step = 0;
    if (rest.bytes[0] == KEY(EVENT_STEP, TRC_WIRE_VARINT)) {
        rest = trc_span_skip(rest, 1);
        if (!trc_wire_take_varint(&rest, &step))
            return (trc_span){0};
    }
    if (rest.size <= SUMMARY_HEAD_SIZE + VALUE_SIZE || rest.size > LONGEST_SIZE)
        return (trc_span){0};
    const uint8_t *head = rest.bytes;
    const trc_span tag = {head + SUMMARY_HEAD_SIZE, rest.size - SUMMARY_HEAD_SIZE - VALUE_SIZE};
    const uint8_t *number = tag.bytes + tag.size;
    if (head[0] != KEY(EVENT_SUMMARY, TRC_WIRE_SIZED) || head[1] != rest.size - 2 ||
        head[2] != KEY(SUMMARY_VALUE, TRC_WIRE_SIZED) || head[3] != rest.size - 4 ||
        head[4] != KEY(VALUE_TAG, TRC_WIRE_SIZED) || head[5] != tag.size ||
        number[0] != KEY(VALUE_SIMPLE, TRC_WIRE_FIXED32))
        return (trc_span){0};
    *point = (trc_track_point){(int64_t)step, trc_double_of_bits(trc_load_u64(event.bytes + 1)),
                               (double)trc_float_of_bits(trc_load_u32(number + 1))};
    return tag;
}

/* memcmp goes byte by byte in wasm. `size` is not 0. */
static bool are_same(const uint8_t *a, const uint8_t *b, size_t size) {
    uint64_t difference = 0;
    if (size < sizeof difference) {
        for (size_t at = 0; at < size; at++)
            difference |= a[at] ^ b[at];
        return difference == 0;
    }
    const size_t last = size - sizeof difference;
    for (size_t at = 0; at < last; at += sizeof difference)
        difference |= trc_load_u64(a + at) ^ trc_load_u64(b + at);
    return difference == 0 && trc_load_u64(a + last) == trc_load_u64(b + last);
}

void trc_tensorboard_skim(trc_tensorboard_decoder *decoder, trc_sound_records *records) {
    trc_log_folder *folder = folder_of(decoder);
    decoder->origin.file = records->file;
    if (folder->tags.count == 0 || !trc_attempts_may_go_on(&decoder->origin))
        return;
    trc_sound_records left = *records;
    trc_log_tag *const tags = folder->tags.items;
    char *const *const names = folder->names.texts.items;
    const uint32_t attempt = folder->attempt;
    uint32_t latest = folder->latest_tag;
    double latest_time = -HUGE_VAL;
    for (; left.rest.size > 0; left.count++) {
        const trc_span payload = {left.rest.bytes + TRC_RECORD_HEADER_SIZE, trc_load_u32(left.rest.bytes)};
        trc_track_point point;
        const trc_span name = plain_scalar_of(payload, &point);
        const uint32_t id = tags[latest].successor;
        if (name.size == 0 || tags[id].name_size != name.size ||
            !are_same((const uint8_t *)names[id], name.bytes, name.size) ||
            !trc_log_tag_go_on(&tags[id], &point, left.file, attempt))
            break;
        latest = id;
        latest_time = point.wall_time > latest_time ? point.wall_time : latest_time;
        left.last_payload = payload;
        left.rest = trc_span_skip(left.rest, TRC_RECORD_FRAMING_SIZE + payload.size);
    }
    *records = left;
    if (left.count == 0)
        return;
    folder->latest_tag = latest;
    trc_attempts_note_going_on(&decoder->origin, latest_time);
    if (latest_time > metadata_of(decoder)->latest_time)
        metadata_of(decoder)->latest_time = latest_time;
}

void trc_tensorboard_release(trc_tensorboard_decoder *decoder) {
    trc_tensor_proto_release(&decoder->tensor);
    free(decoder->images.items);
    free(decoder->text.items);
}
