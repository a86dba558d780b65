#include "reader/file_host.h"

#include "base/text.h"
#include "system/crc32c_hardware.h"
#include "system/file_reading.h"
#include "system/system_call.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

int trc_file_host_read(const char *path, const trc_request *request, trc_bytes *out) {
    if (request->kind == TRC_REQUEST_LIST)
        return trc_list_folder(AT_FDCWD, path, out);
    if (request->kind == TRC_REQUEST_SIZE)
        return trc_read_file_size(AT_FDCWD, path, out);
    return trc_read_file(AT_FDCWD, path, request->offset,
                         request->size != TRC_TO_THE_END ? request->size : TRC_MAX_WHOLE_FILE_SIZE + 1, out);
}

typedef struct {
    trc_bytes path, reply;
    bool stops_at_faults;
} host;

static trc_status serve(trc_call *call, size_t batch_index, host *scratch) {
    const trc_request *request = &call->query->batch.items[batch_index]->request;
    const char *directory = call->trial->location;
    scratch->path.count = scratch->reply.count = 0;
    TRC_TRY(trc_bytes_append(&scratch->path, directory, strlen(directory)));
    TRC_TRY(trc_bytes_append(&scratch->path, "/", 1));
    TRC_TRY(trc_bytes_append(&scratch->path, request->path, strlen(request->path) + 1));

    const int code = trc_file_host_read((const char *)scratch->path.items, request, &scratch->reply);
    const bool is_fault = trc_code_unless_missing(code) != 0 && code != EISDIR && code != EINVAL;
    if (code == ENOMEM || (is_fault && scratch->stops_at_faults))
        return trc_status_of_code(code, directory, request->path, "read", &call->error);
    trc_reply reply = {TRC_REPLY_OK, scratch->reply.items, scratch->reply.count};
    char reason[128] = "unknown error";
    if (code != 0) {
        (void)strerror_r(code, reason, sizeof reason);
        const bool missing = trc_code_unless_missing(code) == 0;
        reply = (trc_reply){missing ? TRC_REPLY_MISSING : TRC_REPLY_REFUSED, (const uint8_t *)reason,
                            strlen(reason)};
    }
    return trc_call_supply(call, batch_index, &reply);
}

static trc_status serve_all(trc_call *call, host *scratch) {
    for (;;) {
        size_t request_count = 0;
        TRC_TRY(trc_call_step(call, &request_count));
        if (request_count == 0)
            return TRC_OK;
        for (size_t i = 0; i < request_count; i++)
            TRC_TRY(serve(call, i, scratch));
    }
}

static trc_status make_call(trc_trial *trial, trc_span request, bool stops_at_faults, trc_call *call) {
    TRC_TRY(trc_call_start(call, trial, request.bytes, request.size));
    host scratch = {.stops_at_faults = stops_at_faults};
    const trc_status status = serve_all(call, &scratch);
    free(scratch.path.items);
    free(scratch.reply.items);
    return status;
}

trc_status trc_file_host_call(trc_trial *trial, trc_span request, trc_call *call) {
    return make_call(trial, request, false, call);
}

trc_status trc_file_host_load(trc_trial *trial, trc_error *error) {
    trc_call call;
    const trc_status status =
        make_call(trial, trc_span_of_text("{\"method\":\"refresh\",\"notLogs\":true}"), true, &call);
    if (status != TRC_OK)
        *error = call.error;
    trc_call_release(&call);
    return status;
}

trc_trial *trc_file_host_trial_new(const char *directory) {
    trc_trial *trial = trc_trial_new(directory);
    if (trial != NULL)
        trc_crc32c_use_hardware(&trial->crc);
    return trial;
}
