/* The public API: checks what callers pass, and keeps the ABI apart from the core's own types. */
#include "trialscope.h"

#include "base/text.h"
#include "format/collections.h"
#include "format/paths.h"
#include "writer/recorder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Where the first release's structs end. They must not follow the fields that are added. */
#define LEAST_OPTIONS_SIZE (offsetof(trs_writer_options, max_bytes) + sizeof(uint64_t))
#define LEAST_TENSOR_SIZE (offsetof(trs_tensor, flags) + sizeof(uint64_t))
enum { MOST_STRUCT_SIZE = 4096 };

/* Both sets of constants are the numbers stored in records, so a cast converts. */
#define SAME(name) ((int)TRS_##name == (int)TRC_##name)
_Static_assert(SAME(TRAIN) && SAME(EVAL) && SAME(PREDICT) && SAME(GLOBAL), "modes differ");
_Static_assert(SAME(BOOL) && SAME(INT8) && SAME(INT16) && SAME(INT32) && SAME(INT64) && SAME(UINT8) &&
                   SAME(UINT16) && SAME(UINT32) && SAME(UINT64) && SAME(FLOAT8_E4M3FN) && SAME(FLOAT8_E5M2) &&
                   SAME(FLOAT16) && SAME(BFLOAT16) && SAME(FLOAT32) && SAME(FLOAT64) && SAME(COMPLEX64) &&
                   SAME(COMPLEX128) && SAME(STRING),
               "dtypes differ");

struct trs_writer {
    trc_recorder *recorder;
    trc_status stopped_by; /* TRC_OK while recording */
    trc_error error;       /* of the last failure */
    trc_stopwatch stopwatch;
};

const char *trs_version(void) {
    return TRS_VERSION;
}

static trs_status report(trc_status status, const trc_error *cause, trs_error *error) {
    if (status != TRC_OK && error != NULL)
        snprintf(error->message, sizeof error->message, "%s", trc_error_message(status, cause));
    switch (status) {
    case TRC_OK:
        return TRS_OK;
    case TRC_BAD_ARGUMENT:
        return TRS_BAD_ARGUMENT;
    case TRC_EXISTS:
        return TRS_EXISTS;
    case TRC_NO_MEMORY:
        return TRS_NO_MEMORY;
    default:
        return TRS_IO_ERROR;
    }
}

static trs_status check_writer(const trs_writer *writer, trs_error *error) {
    static const trc_error no_writer = {"The writer is NULL. See what trs_writer_open returned."};
    return writer == NULL ? report(TRC_BAD_ARGUMENT, &no_writer, error)
                          : report(writer->stopped_by, &writer->error, error);
}

static int64_t nanoseconds(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static trs_status settle(trs_writer *writer, int64_t began, trc_status status, trs_error *error) {
    trc_stopwatch_add(&writer->stopwatch, began, nanoseconds());
    trc_recorder_note_cost(writer->recorder, &writer->stopwatch);
    if (status != TRC_BAD_ARGUMENT)
        writer->stopped_by = status;
    return report(status, &writer->error, error);
}

/* Evaluates `call` only if the writer is recording. */
#define WITH_WRITER(writer, error, call)                                                                     \
    do {                                                                                                     \
        const trs_status refusal = check_writer(writer, error);                                              \
        const int64_t began = nanoseconds();                                                                 \
        return refusal != TRS_OK ? refusal : settle(writer, began, call, error);                             \
    } while (0)

/* Copies a caller's struct, whose version may be older or newer than ours. `own` starts zeroed. */
static trc_status copy_sized(void *own, size_t own_size, const void *given, size_t least_size,
                             const char *macro, trc_error *error) {
    size_t given_size = 0;
    memcpy(&given_size, given, sizeof given_size);
    if (given_size < least_size || given_size > MOST_STRUCT_SIZE)
        return TRC_FAIL(error, TRC_BAD_ARGUMENT, "struct_size is not set. Start the struct from %s.", macro);
    for (size_t at = own_size; at < given_size; at++)
        /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): a newer struct is as long as it says */
        if (((const uint8_t *)given)[at] != 0)
            return TRC_FAIL(error, TRC_BAD_ARGUMENT,
                            "A field is set that libtrialscope " TRS_VERSION
                            " does not know. Upgrade the library.");
    memcpy(own, given, given_size < own_size ? given_size : own_size);
    return TRC_OK;
}

static trc_status check_text(const char *text, const char *what, trc_error *error) {
    if (text == NULL || text[0] == '\0' || !trc_text_is_utf8(text))
        return TRC_FAIL(error, TRC_BAD_ARGUMENT, "%s must be UTF-8, and neither NULL nor empty.", what);
    return TRC_OK;
}

static trc_status open_recorder(const char *directory, const trs_writer_options *given,
                                trc_recorder **recorder, trc_error *error) {
    if (directory == NULL || directory[0] == '\0')
        return TRC_FAIL(error, TRC_BAD_ARGUMENT, "A folder to record into is needed.");
    trs_writer_options options = {0};
    if (given != NULL)
        TRC_TRY(copy_sized(&options, sizeof options, given, LEAST_OPTIONS_SIZE, "TRS_WRITER_OPTIONS_INIT",
                           error));
    if ((options.flags & ~(TRS_WRITE_CHECKSUMS | TRS_NO_DIGEST | TRS_RESUME | TRS_SYNC)) != 0)
        return TRC_FAIL(error, TRC_BAD_ARGUMENT,
                        "`flags` has a bit that this version of the library does not know.");
    if ((options.flags & TRS_NO_DIGEST) && (options.flags & TRS_RESUME))
        return TRC_FAIL(error, TRC_BAD_ARGUMENT,
                        "TRS_RESUME needs the digest, which counts the attempts. Leave out TRS_NO_DIGEST.");
    if ((options.flags & TRS_NO_DIGEST) && options.max_bytes > 0)
        return TRC_FAIL(error, TRC_BAD_ARGUMENT,
                        "max_bytes needs the digest, which keeps the statistics. Leave out TRS_NO_DIGEST.");
    const trc_recorder_options filled = {
        .worker = options.worker != NULL ? options.worker : TRC_DEFAULT_WORKER,
        .worker_count = options.worker_count > 0 ? options.worker_count : 1,
        .queue_size_bytes = options.queue_size_bytes > 0 ? options.queue_size_bytes : TRC_DEFAULT_QUEUE_SIZE,
        .max_bytes = options.max_bytes,
        .checksums = (options.flags & TRS_WRITE_CHECKSUMS) != 0,
        .keeps_digest = (options.flags & TRS_NO_DIGEST) == 0,
        .resumes = (options.flags & TRS_RESUME) != 0,
        .syncs = (options.flags & TRS_SYNC) != 0,
    };
    return trc_recorder_open(directory, &filled, recorder, error);
}

trs_status trs_writer_open(const char *directory, const trs_writer_options *options, trs_writer **writer,
                           trs_error *error) {
    trc_error cause;
    if (writer == NULL)
        return report(TRC_FAIL(&cause, TRC_BAD_ARGUMENT, "A place for the writer is needed."), &cause, error);
    *writer = calloc(1, sizeof **writer);
    const trc_status status =
        *writer != NULL ? open_recorder(directory, options, &(*writer)->recorder, &cause) : TRC_NO_MEMORY;
    if (status != TRC_OK) {
        free(*writer);
        *writer = NULL;
    }
    return report(status, &cause, error);
}

static trc_status begin_step(trs_writer *writer, int64_t step, trs_mode mode, int64_t mode_step) {
    if (!trc_mode_is_known(mode))
        return TRC_FAIL(&writer->error, TRC_BAD_ARGUMENT,
                        "The mode must be TRS_TRAIN, TRS_EVAL, TRS_PREDICT or TRS_GLOBAL.");
    if (step < TRS_NEXT_STEP || (mode != TRS_GLOBAL && mode_step < TRS_NEXT_STEP))
        return TRC_FAIL(&writer->error, TRC_BAD_ARGUMENT,
                        "A step's numbers must be 0 or more, or TRS_NEXT_STEP.");
    return trc_recorder_begin_step(writer->recorder, (trc_step){step, mode_step, (trc_mode)mode},
                                   &writer->error);
}

trs_status trs_writer_begin_step(trs_writer *writer, int64_t step, trs_mode mode, int64_t mode_step,
                                 trs_error *error) {
    WITH_WRITER(writer, error, begin_step(writer, step, mode, mode_step));
}

static trc_status describe_tensor(const trs_tensor *tensor, trc_event *event, trc_error *error) {
    TRC_TRY(check_text(tensor->name, "A tensor's name", error));
    if (!trc_dtype_is_known(tensor->dtype))
        return TRC_FAIL(error, TRC_BAD_ARGUMENT, "\"%s\": its dtype is not one of trs_dtype's.",
                        tensor->name);
    event->dtype = (trc_dtype)tensor->dtype;
    if (tensor->rank > TRC_MAX_RANK || (tensor->rank > 0 && tensor->shape == NULL))
        return TRC_FAIL(error, TRC_BAD_ARGUMENT,
                        "\"%s\": its rank must be at most %d, with that many sizes in `shape`.", tensor->name,
                        TRC_MAX_RANK);
    event->shape.rank = tensor->rank;
    for (size_t axis = 0; axis < tensor->rank; axis++)
        event->shape.sizes[axis] = tensor->shape[axis];
    if (!trc_shape_count(&event->shape, &event->element_count) ||
        trc_event_content_size(event) > TRC_MAX_CONTENT_SIZE)
        return TRC_FAIL(error, TRC_BAD_ARGUMENT,
                        "\"%s\": its shape has a negative size, or comes to over 16 GiB.", tensor->name);
    if (tensor->data == NULL && event->element_count > 0)
        return TRC_FAIL(error, TRC_BAD_ARGUMENT, "\"%s\": its data is NULL.", tensor->name);
    return TRC_OK;
}

static const char *or_empty(const char *text) {
    return text != NULL ? text : "";
}

static trc_status read_news(const trs_tensor *tensor, trc_tensor_news *news, trc_error *error) {
    *news = (trc_tensor_news){
        .collection = tensor->collection != NULL ? tensor->collection : TRC_DEFAULT_COLLECTION,
        .said = {or_empty(tensor->role), or_empty(tensor->module), or_empty(tensor->of), or_empty(tensor->op),
                 or_empty(tensor->source)},
    };
    if ((tensor->flags & ~TRS_STATISTICS_ONLY) != 0)
        return TRC_FAIL(error, TRC_BAD_ARGUMENT, "\"%s\": `flags` has a bit that is not one of a tensor's.",
                        tensor->name);
    if (!trc_description_is_utf8(&news->said))
        return TRC_FAIL(error, TRC_BAD_ARGUMENT, "\"%s\": its role, module, of, op and source must be UTF-8.",
                        tensor->name);
    return check_text(news->collection, "A collection's name", error);
}

static trc_status measure_strings(const trs_tensor *tensor, size_t count, trc_string *strings,
                                  trc_error *error) {
    const char *const *texts = tensor->data;
    for (size_t i = 0; i < count; i++) {
        if (texts[i] == NULL || !trc_text_is_utf8(texts[i]))
            return TRC_FAIL(error, TRC_BAD_ARGUMENT, "\"%s\": string %zu is NULL or not UTF-8.", tensor->name,
                            i);
        strings[i] = (trc_string){.len = strlen(texts[i]), .data = (uint8_t *)texts[i]};
    }
    if (!trc_strings_fit_a_record(strings, count))
        return TRC_FAIL(error, TRC_BAD_ARGUMENT, "\"%s\": its strings come to over 256 MiB.", tensor->name);
    return TRC_OK;
}

static trc_status write_tensor(trs_writer *writer, const trs_tensor *given) {
    trc_error *error = &writer->error;
    if (given == NULL)
        return TRC_FAIL(error, TRC_BAD_ARGUMENT, "The tensor is NULL.");
    trs_tensor tensor = {0};
    TRC_TRY(copy_sized(&tensor, sizeof tensor, given, LEAST_TENSOR_SIZE, "TRS_TENSOR_INIT", error));
    trc_event event = {0};
    trc_tensor_news news;
    trc_write_options options = {.news = &news, .stores_value = (tensor.flags & TRS_STATISTICS_ONLY) == 0};
    TRC_TRY(describe_tensor(&tensor, &event, error));
    TRC_TRY(read_news(&tensor, &news, error));
    TRC_TRY(trc_recorder_find_slot(writer->recorder, tensor.name, &options.slot, error));
    if (event.dtype != TRC_STRING)
        return trc_recorder_write(writer->recorder, &event, tensor.data, &options, error);

    trc_string *strings = calloc((size_t)event.element_count + 1, sizeof *strings);
    if (strings == NULL)
        return TRC_NO_MEMORY;
    event.strings = strings;
    trc_status status = measure_strings(&tensor, (size_t)event.element_count, strings, error);
    if (status == TRC_OK)
        status = trc_recorder_write(writer->recorder, &event, NULL, &options, error);
    free(strings);
    return status;
}

trs_status trs_writer_write(trs_writer *writer, const trs_tensor *tensor, trs_error *error) {
    WITH_WRITER(writer, error, write_tensor(writer, tensor));
}

trs_status trs_writer_write_scalar(trs_writer *writer, const char *name, double value, const char *collection,
                                   trs_error *error) {
    const trs_tensor tensor = {.struct_size = sizeof tensor,
                               .name = name,
                               .dtype = TRS_FLOAT64,
                               .data = &value,
                               .collection = collection};
    return trs_writer_write(writer, &tensor, error);
}

trs_status trs_writer_end_step(trs_writer *writer, trs_error *error) {
    WITH_WRITER(writer, error, trc_recorder_end_step(writer->recorder, &writer->error));
}

static trc_status add_member(trs_writer *writer, const char *collection, trc_member_kind kind,
                             const char *text) {
    TRC_TRY(check_text(collection, "A collection's name", &writer->error));
    TRC_TRY(check_text(text, kind == TRC_MEMBER_BY_NAME ? "A tensor's name" : "A pattern", &writer->error));
    return trc_recorder_add_member(writer->recorder, collection, kind, text);
}

trs_status trs_writer_add_to_collection(trs_writer *writer, const char *collection, const char *tensor_name,
                                        trs_error *error) {
    WITH_WRITER(writer, error, add_member(writer, collection, TRC_MEMBER_BY_NAME, tensor_name));
}

trs_status trs_writer_add_collection_pattern(trs_writer *writer, const char *collection, const char *pattern,
                                             trs_error *error) {
    WITH_WRITER(writer, error, add_member(writer, collection, TRC_MEMBER_BY_PATTERN, pattern));
}

static trc_status set_config(trs_writer *writer, const char *json) {
    TRC_TRY(check_text(json, "A config", &writer->error));
    return trc_recorder_set_settings(writer->recorder, json, "{\"trialscope\":\"" TRS_VERSION "\"}",
                                     &writer->error);
}

trs_status trs_writer_set_config(trs_writer *writer, const char *json, trs_error *error) {
    WITH_WRITER(writer, error, set_config(writer, json));
}

int trs_writer_stores_values(const trs_writer *writer) {
    return check_writer(writer, NULL) == TRS_OK && trc_recorder_stores_values(writer->recorder);
}

trs_status trs_writer_flush(trs_writer *writer, trs_error *error) {
    WITH_WRITER(writer, error, trc_recorder_flush(writer->recorder, &writer->error));
}

trs_status trs_writer_close(trs_writer *writer, trs_error *error) {
    if (writer == NULL)
        return TRS_OK;
    if (writer->stopped_by == TRC_OK)
        writer->stopped_by = trc_recorder_finish(writer->recorder, &writer->error);
    const trs_status result = report(writer->stopped_by, &writer->error, error);
    trc_recorder_free(writer->recorder);
    free(writer);
    return result;
}
