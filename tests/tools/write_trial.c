/* Makes the calls that a script describes, through the public API. tests/support/writer.js writes scripts.
 *
 *     write_trial FOLDER < a line of JSON for each call */
#include <trialscope.h>

#include "writer/recorder.h"

#include <cJSON.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *text(const cJSON *call, const char *key) {
    return cJSON_GetStringValue(cJSON_GetObjectItem(call, key));
}

static int64_t number(const cJSON *call, const char *key) {
    const cJSON *item = cJSON_GetObjectItem(call, key);
    return cJSON_IsNumber(item) ? (int64_t)item->valuedouble : 0;
}

static uint64_t flag(const cJSON *call, const char *key, uint64_t bit) {
    return cJSON_IsTrue(cJSON_GetObjectItem(call, key)) ? bit : 0;
}

static void *allocate(size_t size) {
    void *memory = malloc(size + 1);
    if (memory == NULL)
        abort();
    return memory;
}

static int digit_value(char digit) {
    return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

static void *bytes_of(const char *hex) {
    const size_t size = strlen(hex) / 2;
    uint8_t *bytes = allocate(size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(digit_value(hex[2 * i]) << 4 | digit_value(hex[2 * i + 1]));
    return bytes;
}

static void *strings_of(const cJSON *list) {
    const char **strings = allocate((size_t)cJSON_GetArraySize(list) * sizeof(char *));
    size_t count = 0;
    for (const cJSON *item = list->child; item != NULL; item = item->next)
        strings[count++] = item->valuestring;
    return strings;
}

static trs_status write_tensor(trs_writer *writer, const cJSON *call, trs_error *error) {
    int64_t shape[64];
    trs_tensor tensor = TRS_TENSOR_INIT;
    for (const cJSON *size = cJSON_GetObjectItem(call, "shape")->child; size != NULL; size = size->next)
        shape[tensor.rank++] = (int64_t)size->valuedouble;
    tensor.shape = shape;
    tensor.name = text(call, "name");
    tensor.collection = text(call, "collection");
    tensor.role = text(call, "role");
    tensor.module = text(call, "module");
    tensor.of = text(call, "of");
    tensor.op = text(call, "op");
    tensor.source = text(call, "source");
    tensor.flags = flag(call, "statisticsOnly", TRS_STATISTICS_ONLY);
    tensor.dtype = (trs_dtype)number(call, "dtype");
    void *data = tensor.dtype == TRS_STRING ? strings_of(cJSON_GetObjectItem(call, "strings"))
                                            : bytes_of(text(call, "hex"));
    tensor.data = data;
    const trs_status status = trs_writer_write(writer, &tensor, error);
    free(data);
    return status;
}

/* For what the public API has no call for. It is a writer's first member. */
static trc_recorder *recorder_of(trs_writer *writer) {
    return *(trc_recorder **)writer;
}

static trs_status attach(trs_writer *writer, const cJSON *call, trs_error *error) {
    trc_recorder *recorder = recorder_of(writer);
    const char *content = text(call, "content");
    const trc_span bytes = {(const uint8_t *)content, strlen(content)};
    const int64_t step = number(call, "step");
    trc_error cause = {""};
    const char *kind = text(call, "kind");
    const trc_status status =
        strcmp(kind, "replay") != 0
            ? trc_recorder_attach_json(
                  recorder, step, strcmp(kind, "trace") == 0 ? TRC_ATTACHED_OPS : TRC_ATTACHED_OBSERVATIONS,
                  bytes, &cause)
            : trc_recorder_write_replay(recorder, step, (trc_chunks){&bytes, 1}, &(bool){false}, &cause);
    snprintf(error->message, sizeof error->message, "%s", cause.message);
    return status == TRC_OK ? TRS_OK : TRS_IO_ERROR;
}

/* A trial tells the cost that the call gives, if any, so that it is the same at each run. */
static void replace_cost(trs_writer *writer, const cJSON *call) {
    const trc_stopwatch given = {.has_started = number(call, "elapsed") > 0,
                                 .end = number(call, "elapsed"),
                                 .spent = number(call, "spent")};
    if (writer != NULL)
        trc_recorder_note_cost(recorder_of(writer), &given);
}

static trs_status perform(const char *folder, trs_writer **writer, const cJSON *call, trs_error *error) {
    const char *name = text(call, "call");
    if (strcmp(name, "open") == 0) {
        trs_writer_options options = TRS_WRITER_OPTIONS_INIT;
        options.worker = text(call, "worker");
        options.worker_count = (size_t)number(call, "workerCount");
        options.queue_size_bytes = (size_t)number(call, "queueSize");
        options.flags = flag(call, "checksums", TRS_WRITE_CHECKSUMS) | flag(call, "noDigest", TRS_NO_DIGEST) |
                        flag(call, "resume", TRS_RESUME) | flag(call, "sync", TRS_SYNC);
        options.max_bytes = (uint64_t)number(call, "maxBytes");
        return trs_writer_open(folder, &options, writer, error);
    }
    replace_cost(*writer, call);
    if (strcmp(name, "begin") == 0)
        return trs_writer_begin_step(*writer, number(call, "step"), (trs_mode)number(call, "mode"),
                                     number(call, "modeStep"), error);
    if (strcmp(name, "write") == 0)
        return write_tensor(*writer, call, error);
    if (strcmp(name, "attach") == 0 && *writer != NULL)
        return attach(*writer, call, error);
    if (strcmp(name, "end") == 0)
        return trs_writer_end_step(*writer, error);
    if (strcmp(name, "pattern") == 0)
        return trs_writer_add_collection_pattern(*writer, text(call, "collection"), text(call, "pattern"),
                                                 error);
    if (strcmp(name, "flush") == 0) {
        const trs_status status = trs_writer_flush(*writer, error);
        if (status == TRS_OK)
            puts("flushed");
        fflush(stdout);
        return status;
    }
    if (strcmp(name, "close") == 0)
        return trs_writer_close(*writer, error);
    /* "die": as a job that is killed, after what it had finished reached the disk. */
    _exit(trs_writer_flush(*writer, error) == TRS_OK ? 0 : 1);
}

int main(int argc, char **argv) {
    if (argc != 2)
        return 2;
    trs_writer *writer = NULL;
    trs_error error;
    trs_status status = TRS_OK;
    char *line = NULL;
    size_t capacity = 0;
    while (status == TRS_OK && getline(&line, &capacity, stdin) > 0) {
        cJSON *call = cJSON_Parse(line);
        status = perform(argv[1], &writer, call, &error);
        cJSON_Delete(call);
    }
    free(line);
    if (status != TRS_OK) {
        fprintf(stderr, "%s\n", error.message);
        _exit(1); /* with the writer open, which is no leak to report */
    }
    return 0;
}
