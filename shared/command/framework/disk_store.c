#include "command/framework/disk_store.h"

#include "base/prose.h"

#include <string.h>

static trc_location *location_of(trc_store *store) {
    return &((trc_disk_store *)store)->location;
}

static trc_status fail(trc_store *store, const char *path, const char *reason, trc_error *error) {
    static const char *const of_space[] = {"ENOSPC", "EDQUOT", "EFBIG"};
    const char *remedy = "The digest goes inside the trial: get permission to write there, or index a copy.";
    for (size_t i = 0; i < TRC_COUNT_OF(of_space); i++)
        if (strcmp(reason, trc_host_reason(of_space[i])) == 0)
            remedy = "Free some space, and run the command again: it carries on from here.";
    return TRC_FAIL(error, TRC_IO_ERROR, "%s/%s: the digest cannot be written (%s). %s",
                    location_of(store)->source.name, path, reason, remedy);
}

static trc_status read_file(trc_store *store, const char *path, uint64_t offset, size_t size, trc_bytes *out,
                            trc_error *error) {
    const trc_request request = {TRC_REQUEST_READ, path, offset, size == SIZE_MAX ? TRC_TO_THE_END : size};
    trc_reply reply = {0};
    TRC_TRY(trc_source_fetch(&location_of(store)->source, request, &reply.outcome, out));
    if (reply.outcome == TRC_REPLY_OK)
        return TRC_OK;
    reply.bytes = out->items;
    reply.size = out->count;
    out->count = 0;
    if (reply.outcome == TRC_REPLY_MISSING)
        return TRC_OK;
    trc_error cause;
    trc_reply_explain(&reply, &cause);
    return fail(store, path, cause.message, error);
}

/* The caller releases it. If that runs out of memory, the path is "", which is no file's. */
static trc_prose path_on_disk(trc_store *store, const char *path) {
    trc_prose whole = {0};
    trc_prose_add(&whole, "%s/%s", location_of(store)->opened, path);
    return whole;
}

static trc_status append_to_file(trc_store *store, const char *path, trc_span bytes, trc_error *error) {
    TRC_SCOPED(trc_prose) whole = path_on_disk(store, path);
    trc_stream file = trc_stream_open(location_of(store)->command->host, trc_prose_text(&whole));
    trc_stream_write(&file, bytes.bytes, bytes.size);
    const trc_status status = trc_stream_close(&file);
    return status == TRC_IO_ERROR ? fail(store, path, file.reason.message, error) : status;
}

/* A merge goes on to delete what may be the only other copy, so this one must outlast a power cut. */
static trc_status rename_file(trc_store *store, const char *from, const char *to, trc_error *error) {
    TRC_SCOPED(trc_prose) source = path_on_disk(store, from);
    TRC_SCOPED(trc_prose) target = path_on_disk(store, to);
    trc_error reason;
    const trc_status status =
        TRC_ACT(location_of(store)->command->host, NULL, &reason, "renameDurably",
                {"source", .text = trc_prose_text(&source)}, {"target", .text = trc_prose_text(&target)});
    return status == TRC_IO_ERROR ? fail(store, to, reason.message, error) : status;
}

static void remove_file(trc_store *store, const char *path) {
    TRC_SCOPED(trc_prose) whole = path_on_disk(store, path);
    trc_error unused;
    (void)TRC_ACT(location_of(store)->command->host, NULL, &unused, "removeFile",
                  {"path", .text = trc_prose_text(&whole)});
}

trc_status trc_disk_store_open(trc_command *command, const char *folder, trc_disk_store *disk) {
    disk->store = (trc_store){read_file, append_to_file, rename_file, remove_file};
    TRC_TRY(trc_location_open(command, folder, &disk->location));
    if (disk->location.is_on_disk && disk->location.only_file == NULL)
        return TRC_OK;
    return TRC_FAIL(&command->error, TRC_NOT_A_TRIAL, "%s: this is a file, and a trial is a folder. %s",
                    folder,
                    disk->location.is_on_disk ? "Open the folder that holds events/, index/ and collections/."
                                              : "Unpack the archive, and open the folder in it.");
}

void trc_disk_store_release(trc_disk_store *disk) {
    trc_location_release(&disk->location);
}
