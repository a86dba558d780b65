#include "command/framework/source.h"

#include "base/endian.h"
#include "base/prose.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static const char *const ARCHIVE_SUFFIXES[] = {".zip", ".tar", ".tgz", ".tar.gz"};

size_t trc_archive_suffix_size(const char *name) {
    const size_t size = strlen(name);
    for (size_t i = 0; i < TRC_COUNT_OF(ARCHIVE_SUFFIXES); i++) {
        const size_t suffix_size = strlen(ARCHIVE_SUFFIXES[i]);
        if (size >= suffix_size && trc_text_has(name + size - suffix_size, ARCHIVE_SUFFIXES[i]))
            return suffix_size;
    }
    return 0;
}

bool trc_is_address(const char *location) {
    const size_t size = strspn(location, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+.-");
    const bool is_file = size == strlen("file") && trc_text_has(location, "file://");
    return size > 1 && !is_file && trc_text_after(location + size, "://") != NULL;
}

/* By their bytes, without the '/' that follows a folder's. */
static int compare_names(const void *left, const void *right) {
    const uint8_t *a = *(const uint8_t *const *)left;
    const uint8_t *b = *(const uint8_t *const *)right;
    for (; *a == *b && *a != '\0'; a++)
        b++;
    return (*a == '/' ? 0 : *a) - (*b == '/' ? 0 : *b);
}

trc_status trc_listing_sort(trc_bytes *listing) {
    const trc_reply reply = {TRC_REPLY_OK, listing->items, listing->count};
    TRC_SCOPED(trc_texts) names = {0};
    size_t cursor = 0;
    for (const char *name; (name = trc_reply_next_name(&reply, &cursor)) != NULL;)
        TRC_TRY(trc_texts_push(&names, name));
    if (names.count < 2)
        return TRC_OK;
    qsort(names.items, names.count, sizeof *names.items, compare_names);
    TRC_SCOPED(trc_bytes) sorted = {0};
    for (size_t i = 0; i < names.count; i++)
        TRC_TRY(trc_bytes_append(&sorted, names.items[i], strlen(names.items[i]) + 1));
    memcpy(listing->items, sorted.items, sorted.count);
    return TRC_OK;
}

/* The reply may point into `bytes`. */
static trc_status read_disk(trc_host *host, const trc_request *request, trc_bytes *bytes, trc_reply *reply) {
    bytes->count = 0;
    if (host->read_disk(host, request, bytes)) {
        *reply = (trc_reply){TRC_REPLY_OK, bytes->items, bytes->count};
        return request->kind == TRC_REQUEST_LIST ? trc_listing_sort(bytes) : TRC_OK;
    }
    TRC_TRY(TRC_ARRAY_ADD(bytes, '\0'));
    const char *name = (const char *)bytes->items;
    const trc_span reason = trc_span_of_text(trc_host_reason(name));
    if (strcmp(name, "ENOENT") == 0 || strcmp(name, "ENOTDIR") == 0 || strcmp(name, "ELOOP") == 0 ||
        (strcmp(name, "EISDIR") == 0 && request->kind == TRC_REQUEST_SIZE))
        *reply = (trc_reply){.outcome = TRC_REPLY_MISSING};
    else if (strcmp(name, "EFBIG") == 0)
        *reply = (trc_reply){.outcome = TRC_REPLY_TOO_LARGE};
    else
        *reply = (trc_reply){TRC_REPLY_REFUSED, reason.bytes, reason.size};
    return strcmp(name, "ENOMEM") == 0 ? TRC_NO_MEMORY : TRC_OK;
}

static trc_status serve_from_disk(trc_source *source, const trc_request *requests, size_t count,
                                  trc_receiver *receive, void *context) {
    const trc_location *location = (const trc_location *)source;
    const char *only_file = location->only_file;
    TRC_SCOPED(trc_bytes) bytes = {0};
    TRC_SCOPED(trc_prose) path = {0};
    trc_prose_add(&path, "%s/%s", location->opened, location->folder);
    const size_t folder_size = path.bytes.count;
    for (size_t i = 0; i < count; i++) {
        trc_request request = requests[i];
        trc_reply reply = {.outcome = TRC_REPLY_MISSING};
        if (only_file == NULL || strcmp(request.path, only_file) == 0) {
            path.bytes.count = folder_size;
            trc_prose_append(&path, request.path, strlen(request.path));
            request.path = trc_prose_text(&path);
            TRC_TRY(path.failed ? TRC_NO_MEMORY
                                : read_disk(location->command->host, &request, &bytes, &reply));
        } else if (request.path[0] == '\0') {
            reply = (trc_reply){TRC_REPLY_OK, (const uint8_t *)only_file, strlen(only_file) + 1};
        }
        TRC_TRY(receive(context, i, &reply));
    }
    return TRC_OK;
}

/* The host is given [kind, path, offset, size] for each request. Each reply is its outcome and its size, as
 * little-endian u32s, and then its bytes. */
static trc_status serve_from_host(trc_source *source, const trc_request *requests, size_t count,
                                  trc_receiver *receive, void *context) {
    const trc_location *location = (const trc_location *)source;
    TRC_SCOPED(trc_json) batch = trc_json_begin();
    cJSON *list = trc_json_add_array(&batch, batch.root, "requests");
    for (size_t i = 0; i < count; i++) {
        cJSON *request = trc_json_add_array(&batch, list, NULL);
        trc_json_add_integer(&batch, request, NULL, requests[i].kind);
        trc_json_add_text(&batch, request, NULL, requests[i].path);
        trc_json_add_integer(&batch, request, NULL, (int64_t)requests[i].offset);
        trc_json_add_integer(&batch, request, NULL, (int64_t)requests[i].size);
    }
    if (batch.failed)
        return TRC_NO_MEMORY;
    TRC_SCOPED(trc_bytes) replies = {0};
    TRC_TRY(TRC_ACT(location->command->host, &replies, &location->command->error, "serve",
                    {"location", .text = location->opened}, {"folder", .text = location->folder},
                    {"requests", .json = list}));
    const uint8_t *next = replies.items;
    for (size_t i = 0; i < count; i++) {
        const trc_reply reply = {(trc_reply_outcome)trc_load_u32(next), next + 8, trc_load_u32(next + 4)};
        TRC_TRY(receive(context, i, &reply));
        next = reply.bytes + reply.size;
    }
    return TRC_OK;
}

static bool starts_with(trc_span bytes, size_t offset, const char *magic) {
    return bytes.size >= offset + strlen(magic) && memcmp(bytes.bytes + offset, magic, strlen(magic)) == 0;
}

static trc_status require_archive(trc_command *command, const char *path) {
    TRC_SCOPED(trc_bytes) bytes = {0};
    trc_reply reply;
    TRC_TRY(read_disk(command->host, &(trc_request){TRC_REQUEST_READ, path, 0, 512}, &bytes, &reply));
    const trc_span start = {reply.bytes, reply.size};
    if (reply.outcome == TRC_REPLY_REFUSED)
        return TRC_FAIL(&command->error, TRC_IO_ERROR, "%s: it cannot be read (%.*s). " TRC_REMEDY_REFUSED,
                        path, (int)start.size, (const char *)start.bytes);
    if (trc_archive_suffix_size(path) > 0 || starts_with(start, 0, "PK") ||
        starts_with(start, 0, "\x1f\x8b") || starts_with(start, 257, "ustar"))
        return TRC_OK;
    return TRC_FAIL(&command->error, TRC_NOT_A_TRIAL,
                    "%s: this is a file, and a trial is a folder. "
                    "Open the folder that holds events/, index/ and collections/, "
                    "or a zip, tar or tar.gz of it.",
                    path);
}

/* As "runs.zip/a" does. The host opens such a path whole. */
static trc_status leads_into_archive(trc_host *host, const char *path, bool *does) {
    TRC_SCOPED(trc_prose) outer = {0};
    TRC_SCOPED(trc_bytes) bytes = {0};
    trc_reply reply = {.outcome = TRC_REPLY_MISSING};
    for (; *path != '\0' && reply.outcome != TRC_REPLY_OK; path++) {
        const char *file = trc_prose_text(&outer);
        if (*path == '/' && trc_archive_suffix_size(file) > 0)
            TRC_TRY(read_disk(host, &(trc_request){TRC_REQUEST_SIZE, file, 0, 0}, &bytes, &reply));
        trc_prose_append(&outer, path, 1);
    }
    *does = reply.outcome == TRC_REPLY_OK;
    return outer.failed ? TRC_NO_MEMORY : TRC_OK;
}

static bool is_event_file(const char *name) {
    return strstr(name, "tfevents") != NULL && trc_archive_suffix_size(name) == 0 &&
           !trc_text_ends_with(name, ".gz");
}

static trc_status keep(char **copy, const char *text, size_t size) {
    *copy = calloc(size + 1, 1);
    return *copy != NULL ? (memcpy(*copy, text, size), TRC_OK) : TRC_NO_MEMORY;
}

static trc_status keep_text(char **copy, const char *text) {
    return text != NULL ? keep(copy, text, strlen(text)) : TRC_OK;
}

static trc_status name_as(trc_location *location, const char *name, size_t size) {
    while (size > 1 && name[size - 1] == '/')
        size--;
    TRC_TRY(keep(&location->name, name, size));
    location->source = (trc_source){location->name, location->is_on_disk ? serve_from_disk : serve_from_host};
    return TRC_OK;
}

trc_status trc_location_open(trc_command *command, const char *given, trc_location *location) {
    *location = (trc_location){.command = command};
    if (given[0] == '\0')
        return TRC_FAIL(&command->error, TRC_BAD_ARGUMENT, "The trial's path is empty.");
    TRC_SCOPED(trc_json) found = {0};
    TRC_TRY(TRC_ACT_FOR_JSON(command->host, &found, &command->error,
                             trc_is_address(given) ? "locateAddress" : "locatePath",
                             {"location", .text = given}));
    const char *name = trc_json_member_text(found.root, "name");
    const char *last_name = trc_json_member_text(found.root, "lastName");
    TRC_TRY(keep_text(&location->folder, ""));
    TRC_TRY(keep_text(&location->last_name, last_name));
    if (trc_is_address(given)) {
        TRC_TRY(keep_text(&location->opened, given));
        return name_as(location, name, strlen(name));
    }
    const char *path = name;
    const bool is_file = trc_json_member_is_true(found.root, "isFile");
    bool is_in_archive = false;
    TRC_TRY(leads_into_archive(command->host, path, &is_in_archive));
    location->is_on_disk = is_file ? is_event_file(last_name) : !is_in_archive;
    if (is_file && location->is_on_disk) {
        const char *slash = strrchr(path, '/');
        TRC_TRY(keep_text(&location->only_file, last_name));
        TRC_TRY(slash != NULL ? keep(&location->opened, path, (size_t)(slash - path))
                              : keep_text(&location->opened, "."));
    } else {
        TRC_TRY(is_file ? require_archive(command, path) : TRC_OK);
        TRC_TRY(keep_text(&location->opened, path));
    }
    return name_as(location, path, strlen(path));
}

trc_status trc_location_inside(const trc_location *outer, const char *folder, trc_location *location) {
    *location = (trc_location){.command = outer->command, .is_on_disk = outer->is_on_disk};
    TRC_SCOPED(trc_prose) path = {0};
    TRC_SCOPED(trc_prose) name = {0};
    const char *slash = folder[0] != '\0' ? "/" : "";
    trc_prose_add(&path, "%s%s%s", outer->folder, folder, slash);
    trc_prose_add(&name, "%s%s%s", outer->name, slash, folder);
    if (path.failed || name.failed)
        return TRC_NO_MEMORY;
    TRC_TRY(keep_text(&location->opened, outer->opened));
    TRC_TRY(keep_text(&location->folder, trc_prose_text(&path)));
    TRC_TRY(keep_text(&location->last_name, outer->last_name));
    TRC_TRY(keep_text(&location->only_file, outer->only_file));
    return name_as(location, trc_prose_text(&name), name.bytes.count);
}

void trc_location_release(trc_location *location) {
    free(location->name);
    free(location->opened);
    free(location->folder);
    free(location->last_name);
    free(location->only_file);
    *location = (trc_location){0};
}

typedef struct {
    trc_reply_outcome *outcome;
    trc_bytes *bytes;
} kept_reply;

static trc_status keep_reply(void *context, size_t index, const trc_reply *reply) {
    (void)index;
    const kept_reply *kept = context;
    *kept->outcome = reply->outcome;
    kept->bytes->count = 0;
    return trc_bytes_append(kept->bytes, reply->bytes, reply->size);
}

trc_status trc_source_fetch(trc_source *source, trc_request request, trc_reply_outcome *outcome,
                            trc_bytes *bytes) {
    return source->serve(source, &request, 1, keep_reply, &(kept_reply){outcome, bytes});
}
