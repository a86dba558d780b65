#include "load/tfdbg/dump.h"

#include "base/text.h"
#include "format/record.h"
#include "format/tensorflow/debug_tensor.h"
#include "format/wire.h"
#include "load/tfdbg/dump_order.h"
#include "load/tfdbg/dump_sources.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { EVENT_WALL_TIME = 1, EVENT_SOURCE_FILE = 4, EVENT_STACK_FRAME = 6, EVENT_OP_CREATION = 7 };
enum { EVENT_EXECUTION = 9, EVENT_TRACE = 10 };
enum { CREATION_TYPE = 1, CREATION_NAME, CREATION_GRAPH_NAME, CREATION_GRAPH_ID };
enum { CREATION_INPUT = 6, CREATION_LOCATION = 8 };
enum { EXECUTION_TYPE = 1, EXECUTION_INPUT_IDS = 4, EXECUTION_OUTPUT_IDS = 5 };
enum { EXECUTION_MODE = 6, EXECUTION_TENSOR, EXECUTION_LOCATION };
enum { TRACE_GRAPH_ID = 1, TRACE_OP_NAME, TRACE_SLOT, TRACE_MODE, TRACE_TENSOR };

/* TensorFlow keeps this many of the latest executions, and of traces, unless it is told otherwise. */
enum { USUAL_BUFFER_SIZE = 1000 };
enum { LONGEST_NAME = 1024 };

#define LACKS_HEALTH                                                                                         \
    "The dump does not tell which outputs were finite. Record it with tensor_debug_mode=\"FULL_HEALTH\"."

#define KEPT_ONLY_THE_LAST                                                                                   \
    "The dump has just 1,000 ops of one kind, which is all that TensorFlow keeps by default, so an earlier " \
    "fault may be missing. Record with circular_buffer_size=-1."

/* An op of a graph, or a place in the code that runs one eagerly. */
typedef struct {
    const char *name; /* less the output's slot; NULL until the site is known */
    trc_description said;
    size_t first_input, input_count;
} site;

struct trc_dump {
    trc_trial *trial;
    trc_dump_sources sources;
    trc_names processes;
    TRC_ARRAY(size_t) first_source_files; /* by process */
    trc_names site_keys;
    TRC_ARRAY(site) sites;
    trc_names graph_ids;
    trc_texts graph_prefixes;
    trc_names stems; /* of the names of graphs and of eager ops */
    TRC_ARRAY(size_t) stem_counts;
    trc_dumped_list outputs;
    trc_links inputs;

    /* Of the file being read */
    uint32_t file, process;
    size_t run_count;
    double wall_time;

    trc_tensor_proto tensor;
    trc_prose text;
    trc_bytes room;
};

/* Names. A failure is remembered in `text`. */

static void start_text(trc_dump *dump) {
    dump->text.bytes.count = 0;
    trc_prose_add(&dump->text, "%s", "");
}

static void add_field(trc_dump *dump, trc_span field, const char *ending) {
    field.size = field.size < LONGEST_NAME ? field.size : LONGEST_NAME;
    const char *text = trc_wire_text(field, &dump->room);
    dump->text.failed |= text == NULL;
    if (text != NULL && field.size > 0)
        trc_prose_add(&dump->text, "%s%s", text, ending);
}

static trc_status keep_text(trc_dump *dump, const char **kept, uint32_t *id) {
    trc_names *texts = &dump->trial->ops.texts;
    uint32_t found = 0;
    TRC_TRY(dump->text.failed ? TRC_NO_MEMORY : trc_names_add(texts, trc_prose_text(&dump->text), &found));
    if (kept != NULL)
        *kept = texts->texts.items[found];
    if (id != NULL)
        *id = found;
    return TRC_OK;
}

/* As a graph numbers its ops: "Log", and then "Log_1". */
static trc_status keep_unique_name(trc_dump *dump, trc_span stem, const char *ending, const char **kept) {
    uint32_t id = 0;
    start_text(dump);
    add_field(dump, stem, ending);
    TRC_TRY(dump->text.failed ? TRC_NO_MEMORY
                              : TRC_NAMES_ADD_WITH_ITEM(&dump->stems, &dump->stem_counts,
                                                        trc_prose_text(&dump->text), &id));
    const size_t earlier = dump->stem_counts.items[id]++;
    if (earlier > 0) {
        start_text(dump);
        add_field(dump, stem, "");
        trc_prose_add(&dump->text, "_%zu%s", earlier, ending);
    }
    return keep_text(dump, kept, NULL);
}

/* Two functions can have one name, as each layer's `call` has. */
static trc_status find_graph_prefix(trc_dump *dump, trc_span graph_id, trc_span name, const char **prefix) {
    const char *text = trc_wire_text(graph_id, &dump->room);
    uint32_t id = 0;
    TRC_TRY(text != NULL ? TRC_NAMES_ADD_WITH_ITEM(&dump->graph_ids, &dump->graph_prefixes, text, &id)
                         : TRC_NO_MEMORY);
    if (dump->graph_prefixes.items[id] == NULL)
        TRC_TRY(keep_unique_name(dump, name, "/", &dump->graph_prefixes.items[id]));
    *prefix = dump->graph_prefixes.items[id];
    return TRC_OK;
}

/* Sites */

/* By the key in `text`. The pointer dies when another is added. */
static trc_status find_site(trc_dump *dump, site **found) {
    uint32_t id = 0;
    TRC_TRY(dump->text.failed
                ? TRC_NO_MEMORY
                : TRC_NAMES_ADD_WITH_ITEM(&dump->site_keys, &dump->sites, trc_prose_text(&dump->text), &id));
    *found = &dump->sites.items[id];
    return *found != NULL ? TRC_OK : TRC_NO_MEMORY;
}

static trc_status find_graph_site(trc_dump *dump, trc_span graph_id, trc_span op_name, site **found) {
    start_text(dump);
    add_field(dump, graph_id, "/");
    add_field(dump, op_name, "");
    return find_site(dump, found);
}

static trc_status describe_op(trc_dump *dump, trc_span type, trc_span location, trc_description *said) {
    *said = TRC_NO_DESCRIPTION;
    start_text(dump);
    add_field(dump, type, "");
    TRC_TRY(keep_text(dump, &said->op, NULL));
    start_text(dump);
    TRC_TRY(trc_dump_sources_describe(&dump->sources, location, &dump->text));
    return keep_text(dump, &said->source, NULL);
}

static trc_status take_creation(trc_dump *dump, trc_span message) {
    const trc_span name = trc_wire_find(message, CREATION_NAME).bytes;
    const trc_span graph_id = trc_wire_find(message, CREATION_GRAPH_ID).bytes;
    const char *prefix = NULL;
    TRC_TRY(find_graph_prefix(dump, graph_id, trc_wire_find(message, CREATION_GRAPH_NAME).bytes, &prefix));
    site *made = NULL;
    TRC_TRY(find_graph_site(dump, graph_id, name, &made));
    TRC_TRY(describe_op(dump, trc_wire_find(message, CREATION_TYPE).bytes,
                        trc_wire_find(message, CREATION_LOCATION).bytes, &made->said));
    made->first_input = dump->inputs.count;
    made->input_count = 0;
    trc_wire wire = {message, false};
    for (trc_field input; trc_wire_next_numbered(&wire, CREATION_INPUT, &input); made->input_count++) {
        uint32_t id = 0;
        start_text(dump);
        trc_prose_add(&dump->text, "%s", prefix);
        add_field(dump, input.bytes, "");
        TRC_TRY(keep_text(dump, NULL, &id));
        TRC_TRY(TRC_ARRAY_ADD(&dump->inputs, (trc_link){dump->process, true, id}));
    }
    start_text(dump);
    trc_prose_add(&dump->text, "%s", prefix);
    add_field(dump, name, "");
    return keep_text(dump, &made->name, NULL);
}

static trc_status find_eager_site(trc_dump *dump, trc_span type, trc_span location, site **found) {
    start_text(dump);
    add_field(dump, type, "");
    /* A function's first call has a stack of its own, and its name is already unique. */
    if (trc_text_after(trc_prose_text(&dump->text), "__") == NULL)
        trc_prose_add(&dump->text, " %zx %" PRIx32, location.size,
                      trc_crc32c_extend(&dump->trial->crc, 0, location.bytes, location.size));
    TRC_TRY(find_site(dump, found));
    if ((*found)->name != NULL)
        return TRC_OK;
    TRC_TRY(describe_op(dump, type, location, &(*found)->said));
    return keep_unique_name(dump, type, "", &(*found)->name);
}

/* Runs of ops */

typedef struct {
    const trc_log_record *record;
    site site;
    uint64_t mode;
    trc_error *phrase;
} run;

/* The caller sets the link's number of an eager one. */
static trc_status add_output(trc_dump *dump, const run *ran, uint64_t slot, trc_span message,
                             bool is_in_graph) {
    trc_debug_tensor tensor;
    TRC_TRY(trc_debug_tensor_decode(message, ran->mode, &dump->tensor, &tensor, ran->phrase));
    trc_dumped output = {.wall_time = dump->wall_time,
                         .said = ran->site.said,
                         .detail = {.figures = tensor.figures, .dtype = tensor.dtype},
                         .negatives = tensor.negatives,
                         .first_input = ran->site.first_input,
                         .input_count = ran->site.input_count};
    if (tensor.is_value)
        output.detail.place = trc_message_place_of(&dump->trial->crc, ran->record, message, true);
    uint32_t id = 0;
    start_text(dump);
    trc_prose_add(&dump->text, "%s:%" PRIu64, ran->site.name, slot);
    TRC_TRY(keep_text(dump, &output.name, &id));
    output.link = (trc_link){dump->process, is_in_graph, is_in_graph ? id : UINT64_MAX};
    if (!isnan(tensor.figures.of[TRC_STAT_NAN]) || tensor.figures.of[TRC_STAT_FLAGS] != 0)
        dump->trial->ops.lacks_health = NULL;
    return TRC_ARRAY_ADD(&dump->outputs, output);
}

static trc_status take_trace(trc_dump *dump, run *ran, trc_span message) {
    const trc_span name = trc_wire_find(message, TRACE_OP_NAME).bytes;
    site *made = NULL;
    TRC_TRY(find_graph_site(dump, trc_wire_find(message, TRACE_GRAPH_ID).bytes, name, &made));
    if (made->name == NULL) { /* the file of graphs lacks it */
        TRC_TRY(describe_op(dump, name, (trc_span){0}, &made->said));
        made->name = made->said.op;
    }
    ran->site = *made;
    ran->mode = trc_wire_find(message, TRACE_MODE).integer;
    return add_output(dump, ran, trc_wire_find(message, TRACE_SLOT).integer,
                      trc_wire_find(message, TRACE_TENSOR).bytes, true);
}

static trc_status take_execution(trc_dump *dump, run *ran, trc_span message) {
    site *found = NULL;
    TRC_TRY(find_eager_site(dump, trc_wire_find(message, EXECUTION_TYPE).bytes,
                            trc_wire_find(message, EXECUTION_LOCATION).bytes, &found));
    ran->site = *found;
    ran->mode = trc_wire_find(message, EXECUTION_MODE).integer;
    ran->site.first_input = dump->inputs.count;
    ran->site.input_count = 0;
    trc_varints ids = {{message, false}, EXECUTION_INPUT_IDS, {0}};
    for (uint64_t id = 0; trc_varints_next(&ids, &id); ran->site.input_count++)
        TRC_TRY(TRC_ARRAY_ADD(&dump->inputs, (trc_link){dump->process, false, id}));

    ids = (trc_varints){{message, false}, EXECUTION_OUTPUT_IDS, {0}};
    trc_wire tensors = {message, false};
    uint64_t slot = 0;
    for (uint64_t id = 0; trc_varints_next(&ids, &id); slot++) {
        trc_field tensor;
        const bool has_tensor = trc_wire_next_numbered(&tensors, EXECUTION_TENSOR, &tensor);
        TRC_TRY(add_output(dump, ran, slot, has_tensor ? tensor.bytes : (trc_span){0}, false));
        dump->outputs.items[dump->outputs.count - 1].link.number = id;
    }
    return TRC_OK;
}

/* Files */

static void end_file(trc_dump *dump) {
    if (dump->run_count == USUAL_BUFFER_SIZE)
        dump->trial->ops.may_lack_start = KEPT_ONLY_THE_LAST;
}

/* The files of one process differ only in what follows the last dot. */
static trc_status begin_file(trc_dump *dump, uint32_t file) {
    const char *path = dump->trial->catalog.file_paths.texts.items[file];
    end_file(dump);
    dump->file = file;
    dump->run_count = 0;
    dump->wall_time = 0;
    start_text(dump);
    trc_prose_add(&dump->text, "%.*s", (int)(strrchr(path, '.') - path), path);
    return dump->text.failed ? TRC_NO_MEMORY
                             : TRC_NAMES_ADD_WITH_ITEM(&dump->processes, &dump->first_source_files,
                                                       trc_prose_text(&dump->text), &dump->process);
}

trc_status trc_dump_take(trc_dump *dump, const trc_log_record *record, trc_error *phrase) {
    if (record->file != dump->file)
        TRC_TRY(begin_file(dump, record->file));
    trc_field what = {0};
    trc_wire wire = {record->payload, false};
    for (trc_field field; trc_wire_next(&wire, &field);) {
        if (field.number == EVENT_WALL_TIME) /* a clock that goes back must not reorder a file */
            dump->wall_time = fmax(dump->wall_time, trc_field_double(field));
        else if (field.type == TRC_WIRE_SIZED)
            what = field;
    }
    if (wire.is_malformed)
        return TRC_FAIL(phrase, TRC_DAMAGED, "is not a valid event");
    dump->trial->metadata.latest_time = fmax(dump->trial->metadata.latest_time, dump->wall_time);
    dump->run_count += what.number == EVENT_EXECUTION || what.number == EVENT_TRACE;
    size_t *first_file = &dump->first_source_files.items[dump->process];
    run ran = {.record = record, .phrase = phrase};
    switch (what.number) {
    case EVENT_SOURCE_FILE:
        if (record->offset == TRC_RECORD_HEADER_SIZE)
            *first_file = dump->sources.files.count;
        return trc_dump_sources_add_file(&dump->sources, what.bytes);
    case EVENT_STACK_FRAME:
        return trc_dump_sources_add_frame(&dump->sources, what.bytes, *first_file);
    case EVENT_OP_CREATION:
        return take_creation(dump, what.bytes);
    case EVENT_EXECUTION:
        return take_execution(dump, &ran, what.bytes);
    case EVENT_TRACE:
        return take_trace(dump, &ran, what.bytes);
    default:
        return TRC_OK;
    }
}

trc_status trc_dump_finish(trc_dump *dump) {
    end_file(dump);
    return trc_dump_order(dump->trial, &dump->outputs, &dump->inputs);
}

trc_dump *trc_dump_new(trc_trial *trial) {
    trc_dump *dump = calloc(1, sizeof *dump);
    if (dump != NULL) {
        trial->ops.lacks_health = LACKS_HEALTH;
        dump->trial = trial;
        dump->file = TRC_NO_ID;
    }
    return dump;
}

void trc_dump_free(trc_dump *dump) {
    if (dump == NULL)
        return;
    trc_dump_sources_release(&dump->sources);
    trc_names_release(&dump->processes);
    trc_names_release(&dump->site_keys);
    trc_names_release(&dump->graph_ids);
    trc_names_release(&dump->stems);
    trc_tensor_proto_release(&dump->tensor);
    free(dump->first_source_files.items);
    free(dump->sites.items);
    free((void *)dump->graph_prefixes.items);
    free(dump->stem_counts.items);
    free(dump->outputs.items);
    free(dump->inputs.items);
    free(dump->text.bytes.items);
    free(dump->room.items);
    free(dump);
}
