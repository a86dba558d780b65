#include "command/index/rivals.h"

#include "base/prose.h"
#include "base/text.h"
#include "format/holder.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    trc_onlooker onlooker;
    trc_location *location;
} command_onlooker;

static trc_status read_from_kernel(trc_onlooker *onlooker, const char *path, char *text, size_t size) {
    trc_host *host = ((command_onlooker *)onlooker)->location->command->host;
    TRC_SCOPED(trc_bytes) content = {0};
    trc_error reason = {""};
    const trc_status status = TRC_ACT(host, &content, &reason, "readFile", {"path", .text = path});
    if (status != TRC_OK)
        return strcmp(reason.message, trc_host_reason("ENOENT")) == 0 ? TRC_NOT_FOUND : TRC_IO_ERROR;
    snprintf(text, size, "%s", (const char *)content.items);
    return TRC_OK;
}

static bool is_this_folder(trc_onlooker *onlooker, const char *path) {
    const trc_location *location = ((command_onlooker *)onlooker)->location;
    TRC_SCOPED(trc_json) is_same = {0};
    trc_error unused;
    return path[0] != '\0' &&
           TRC_ACT_FOR_JSON(location->command->host, &is_same, &unused, "isSameFile", {"path", .text = path},
                            {"other", .text = location->opened}) == TRC_OK &&
           cJSON_IsTrue(is_same.root);
}

static trc_status identify(command_onlooker *own) {
    trc_command *command = own->location->command;
    TRC_SCOPED(trc_json) found = {0};
    TRC_TRY(TRC_ACT_FOR_JSON(command->host, &found, &command->error, "whereabouts", {0}));
    trc_onlooker_identify(&own->onlooker, trc_json_member_text(found.root, "host"),
                          (int64_t)trc_json_member_number(found.root, "user"),
                          (int64_t)trc_json_member_number(found.root, "processSpace"));
    return TRC_OK;
}

/* Until the process ends. `kind` is "folder", "file", which it creates, or "sharedFile". */
static trc_status lock(trc_location *location, const char *path, const char *kind, bool *is_ours) {
    trc_command *command = location->command;
    TRC_SCOPED(trc_prose) whole = {0};
    trc_prose_add(&whole, "%s/%s", location->opened, path);
    TRC_SCOPED(trc_json) reply = {0};
    TRC_TRY(TRC_ACT_FOR_JSON(command->host, &reply, &command->error, "lock",
                             {"path", .text = trc_prose_text(&whole)}, {"kind", .text = kind}));
    *is_ours = cJSON_IsTrue(reply.root);
    return TRC_OK;
}

/* One look at the leases of the jobs that keep a digest. */
typedef struct {
    trc_bytes lines, files;
    trc_bytes paths; /* each with its NUL */
} leases;

static void leases_release(leases *found) {
    trc_bytes_release(&found->lines);
    trc_bytes_release(&found->files);
    trc_bytes_release(&found->paths);
}

static trc_status add_lease(trc_disk_store *disk, const char *name, leases *found, trc_error *error) {
    trc_path path;
    snprintf(path.text, sizeof path.text, TRC_LEASES_FOLDER "%s", name);
    TRC_SCOPED(trc_bytes) file = {0};
    TRC_TRY(disk->store.read(&disk->store, path.text, 0, TRC_MAX_LEASE_SIZE, &file, error));
    trc_holder holder;
    const trc_status status = trc_holder_decode(trc_span_of(&file), &holder);
    if (status != TRC_OK || !holder.keeps_digest)
        return status == TRC_DAMAGED ? TRC_OK : status;
    TRC_TRY(trc_bytes_append(&found->lines, file.items, trc_holder_line(trc_span_of(&file)).size));
    TRC_TRY(trc_bytes_append(&found->files, file.items, file.count));
    TRC_TRY(trc_bytes_append(&found->files, "", 1));
    return trc_bytes_append(&found->paths, path.text, strlen(path.text) + 1);
}

static trc_status read_leases(trc_disk_store *disk, leases *found, trc_error *error) {
    TRC_SCOPED(trc_bytes) names = {0};
    trc_reply reply = {0};
    const trc_request request = {.kind = TRC_REQUEST_LIST, .path = TRC_LEASES_FOLDER};
    TRC_TRY(trc_source_fetch(&disk->location.source, request, &reply.outcome, &names));
    for (size_t at = 0; reply.outcome == TRC_REPLY_OK && at < names.count;
         at += strlen((const char *)names.items + at) + 1)
        if (trc_text_ends_with((const char *)names.items + at, ".lock"))
            TRC_TRY(add_lease(disk, (const char *)names.items + at, found, error));
    return TRC_OK;
}

static bool has_file(const leases *found, const char *file) {
    for (size_t at = 0; at < found->files.count; at += strlen((const char *)found->files.items + at) + 1)
        if (strcmp((const char *)found->files.items + at, file) == 0)
            return true;
    return false;
}

static trc_status refuse(trc_location *location, const trc_holder *holder) {
    trc_error *error = &location->command->error;
    trc_error_set(error, "%s: a job that keeps its own digest", location->opened);
    if (holder != NULL)
        trc_error_append(error, ", process %" PRId64 " on %s,", holder->process, holder->host);
    else
        trc_error_append(error, ", or another \"trialscope index\",");
    trc_error_append(error, " is writing here. Wait until it has finished.");
    return TRC_IO_ERROR;
}

/* Fails if a job is alive. Sets *is_unsure if one may be. */
static trc_status judge(command_onlooker *own, const leases *first, const leases *latest, bool *is_unsure) {
    *is_unsure = false;
    for (size_t at = 0; at < latest->files.count; at += strlen((const char *)latest->files.items + at) + 1) {
        const char *file = (const char *)latest->files.items + at;
        trc_holder holder;
        if (trc_holder_decode(trc_span_of_text(file), &holder) != TRC_OK)
            continue;
        const trc_holder_state state = trc_onlooker_judge(&own->onlooker, &holder);
        if (state == TRC_HOLDER_ALIVE || !has_file(first, file))
            return refuse(own->location, &holder);
        *is_unsure |= state == TRC_HOLDER_UNKNOWN;
    }
    return TRC_OK;
}

static trc_status require_stopped(trc_disk_store *disk, const leases *first) {
    trc_location *location = &disk->location;
    command_onlooker own = {{.read = read_from_kernel, .is_this_folder = is_this_folder}, location};
    TRC_TRY(identify(&own));
    bool is_unsure = false;
    TRC_TRY(judge(&own, first, first, &is_unsure));
    for (int looks = 0; is_unsure && looks < TRC_LOOKS_AT_SILENCE; looks++) {
        trc_host_sleep(location->command->host, TRC_LOOK_MS / 1000.0);
        TRC_SCOPED(leases) latest = {0};
        TRC_TRY(read_leases(disk, &latest, &location->command->error));
        TRC_TRY(judge(&own, first, &latest, &is_unsure));
    }
    bool is_free = true; /* of a job that is suspended, where locks reach this machine */
    for (size_t at = 0; is_unsure && is_free && at < first->paths.count;
         at += strlen((const char *)first->paths.items + at) + 1)
        TRC_TRY(lock(location, (const char *)first->paths.items + at, "sharedFile", &is_free));
    return is_free ? TRC_OK : refuse(location, NULL);
}

/* The store */

static trc_store *disk_of(trc_store *store) {
    return &((trc_guarded_store *)store)->disk->store;
}

static trc_status require_no_newcomer(trc_store *store, trc_error *error) {
    trc_guarded_store *guarded = (trc_guarded_store *)store;
    TRC_SCOPED(leases) found = {0};
    TRC_TRY(read_leases(guarded->disk, &found, error));
    const trc_bytes *known = &guarded->holders;
    if (found.lines.count == known->count &&
        (known->count == 0 || memcmp(found.lines.items, known->items, known->count) == 0))
        return TRC_OK;
    return TRC_FAIL(
        error, TRC_IO_ERROR,
        "%s: a job has started or ended here meanwhile, so this has stopped. Run it again when no "
        "job is recording.",
        guarded->disk->location.opened);
}

static trc_status read_file(trc_store *store, const char *path, uint64_t offset, size_t size, trc_bytes *out,
                            trc_error *error) {
    return disk_of(store)->read(disk_of(store), path, offset, size, out, error);
}

static trc_status append_to_file(trc_store *store, const char *path, trc_span bytes, trc_error *error) {
    TRC_TRY(require_no_newcomer(store, error));
    return disk_of(store)->append(disk_of(store), path, bytes, error);
}

static trc_status rename_file(trc_store *store, const char *from, const char *to, trc_error *error) {
    TRC_TRY(require_no_newcomer(store, error));
    return disk_of(store)->rename(disk_of(store), from, to, error);
}

static void remove_file(trc_store *store, const char *path) {
    trc_error unused;
    if (require_no_newcomer(store, &unused) == TRC_OK)
        disk_of(store)->remove(disk_of(store), path);
}

/* The folder's lock is the one that this machine's jobs share. The file's reaches other machines, if any
 * does. Without --stopped, the digest of a job that has not closed it is left alone in any case. */
trc_status trc_guarded_store_open(trc_disk_store *disk, bool job_has_stopped, trc_guarded_store *guarded) {
    *guarded = (trc_guarded_store){{read_file, append_to_file, rename_file, remove_file}, .disk = disk};
    trc_location *location = &disk->location;
    TRC_TRY(lock(location, "", "folder", &guarded->has_lock));
    if (guarded->has_lock)
        TRC_TRY(lock(location, TRC_INDEX_LOCK, "file", &guarded->has_lock));
    if (!guarded->has_lock)
        return refuse(location, NULL);
    TRC_SCOPED(leases) found = {0};
    TRC_TRY(read_leases(disk, &found, &location->command->error));
    if (found.lines.count == 0)
        return TRC_OK;
    TRC_TRY(trc_bytes_append(&guarded->holders, found.lines.items, found.lines.count));
    return job_has_stopped ? require_stopped(disk, &found) : TRC_OK;
}

void trc_guarded_store_release(trc_guarded_store *guarded) {
    if (guarded->has_lock)
        guarded->disk->store.remove(&guarded->disk->store, TRC_INDEX_LOCK);
    trc_bytes_release(&guarded->holders);
}
