#include "file_host.h"

#include "base/endian.h"
#include "crc32c_hardware.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* These fill `out` and return 0, or return an errno value. */

static int append(trc_bytes *out, const void *bytes, size_t size) {
    return trc_bytes_append(out, bytes, size) == TRC_OK ? 0 : ENOMEM;
}

static int list_folder(const char *path, trc_bytes *out) {
    DIR *folder = opendir(path);
    if (folder == NULL)
        return errno;
    const int descriptor = dirfd(folder);
    int code = 0;
    for (const struct dirent *entry; code == 0 && (entry = readdir(folder)) != NULL;) {
        const char *name = entry->d_name;
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
            continue;
        struct stat facts;
        const bool is_folder =
            descriptor >= 0 && fstatat(descriptor, name, &facts, 0) == 0 && S_ISDIR(facts.st_mode);
        code = append(out, name, strlen(name));
        if (code == 0)
            code = is_folder ? append(out, "/", 2) : append(out, "", 1);
    }
    closedir(folder);
    return code;
}

static int read_range(int descriptor, uint64_t offset, size_t size, trc_bytes *out) {
    uint8_t *bytes = TRC_ARRAY_OPEN(out, 0, size);
    if (bytes == NULL)
        return ENOMEM;
    for (out->count = 0; out->count < size;) {
        const ssize_t got =
            pread(descriptor, bytes + out->count, size - out->count, (off_t)(offset + out->count));
        if (got == 0)
            break;
        if (got > 0)
            out->count += (size_t)got;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

static int serve_open_file(int descriptor, const trc_request *request, trc_bytes *out) {
    struct stat facts;
    if (fstat(descriptor, &facts) != 0)
        return errno;
    if (!S_ISREG(facts.st_mode))
        return S_ISDIR(facts.st_mode) ? EISDIR : EINVAL;
    const uint64_t file_size = (uint64_t)facts.st_size;
    if (request->kind == TRC_REQUEST_SIZE) {
        uint8_t encoded[sizeof file_size];
        trc_store_u64(encoded, file_size);
        return append(out, encoded, sizeof encoded);
    }
    const uint64_t left = file_size > request->offset ? file_size - request->offset : 0;
    const uint64_t size = request->size != TRC_TO_THE_END && request->size < left ? request->size : left;
    return read_range(descriptor, request->offset, (size_t)size, out);
}

static int serve_path(const char *path, const trc_request *request, trc_bytes *out) {
    if (request->kind == TRC_REQUEST_LIST)
        return list_folder(path, out);
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a pipe would wait forever */
    if (descriptor < 0)
        return errno;
    const int code = serve_open_file(descriptor, request, out);
    close(descriptor);
    return code;
}

typedef struct {
    trc_bytes path, reply;
} buffers;

static trc_status serve(trc_call *call, size_t batch_index, buffers *scratch) {
    const trc_request *request = &call->query->batch.items[batch_index]->request;
    const char *directory = call->trial->location;
    scratch->path.count = scratch->reply.count = 0;
    TRC_TRY(trc_bytes_append(&scratch->path, directory, strlen(directory)));
    TRC_TRY(trc_bytes_append(&scratch->path, "/", 1));
    TRC_TRY(trc_bytes_append(&scratch->path, request->path, strlen(request->path) + 1));

    const int code = serve_path((const char *)scratch->path.items, request, &scratch->reply);
    if (code == ENOMEM)
        return TRC_NO_MEMORY;
    trc_reply reply = {TRC_REPLY_OK, scratch->reply.items, scratch->reply.count};
    char reason[128] = "unknown error";
    if (code != 0) {
        (void)strerror_r(code, reason, sizeof reason);
        const bool missing = code == ENOENT || code == ENOTDIR;
        reply = (trc_reply){missing ? TRC_REPLY_MISSING : TRC_REPLY_REFUSED, (const uint8_t *)reason,
                            strlen(reason)};
    }
    return trc_call_supply(call, batch_index, &reply);
}

static trc_status serve_all(trc_call *call, buffers *scratch) {
    for (;;) {
        size_t request_count = 0;
        TRC_TRY(trc_call_step(call, &request_count));
        if (request_count == 0)
            return TRC_OK;
        for (size_t i = 0; i < request_count; i++)
            TRC_TRY(serve(call, i, scratch));
    }
}

trc_status trc_file_host_call(trc_trial *trial, const char *request, trc_call *call) {
    TRC_TRY(trc_call_start(call, trial, (const uint8_t *)request, strlen(request)));
    buffers scratch = {0};
    const trc_status status = serve_all(call, &scratch);
    free(scratch.path.items);
    free(scratch.reply.items);
    return status;
}

trc_trial *trc_file_host_trial_new(const char *directory) {
    trc_trial *trial = trc_trial_new(directory);
    if (trial != NULL)
        trc_crc32c_use_hardware(&trial->crc);
    return trial;
}
