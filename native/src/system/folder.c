#define _DARWIN_C_SOURCE /* NOLINT: for F_FULLFSYNC */

#include "system/folder.h"

#include "system/file_reading.h"
#include "system/system_call.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Static functions that give an int give 0 or an errno value. */

static trc_status written(const trc_folder *folder, const char *path, int code, trc_error *error) {
    return trc_status_of_code(code, folder->path, path, "written", error);
}

static trc_status was_read(const trc_folder *folder, const char *path, int code, trc_error *error) {
    return trc_status_of_code(trc_code_unless_missing(code), folder->path, path, "read", error);
}

static trc_path writable_copy(const char *path) {
    trc_path copy;
    snprintf(copy.text, sizeof copy.text, "%s", path);
    return copy;
}

/* Syncing */

/* Some file systems have nothing to sync with, for folders most of all. */
static int sync_open_file(int descriptor) {
#ifdef F_FULLFSYNC /* macOS's fsync leaves the bytes in the drive's cache. Not every file system has this.   \
                    */
    if (TRC_CODE_OF(fcntl(descriptor, F_FULLFSYNC)) == 0)
        return 0;
#endif
    const int code = TRC_UNINTERRUPTED(fsync(descriptor)) == 0 ? 0 : errno;
    return code == EINVAL || code == ENOTSUP || code == ENOSYS ? 0 : code;
}

static int sync_path_once(int base, const char *path) {
    const int descriptor = TRC_UNINTERRUPTED(openat(base, path, O_RDONLY | O_CLOEXEC));
    if (descriptor < 0)
        return errno == EACCES ? 0 : errno; /* a parent may be one that we can only pass through */
    const int code = sync_open_file(descriptor);
    close(descriptor);
    return code;
}

static int sync_path(int base, const char *path) {
    return TRC_UNTIL_FRESH(sync_path_once(base, path));
}

/* A name lasts once its folder is synced, and that folder's name likewise. It cuts `path` short. */
static int sync_parents(int base, char *path, size_t most) {
    for (size_t count = 0; count < most; count++) {
        char *slash = strrchr(path, '/');
        if (slash == NULL || slash == path)
            return sync_path(base, slash == NULL ? "." : "/");
        *slash = '\0';
        const int code = sync_path(base, path);
        if (code != 0)
            return code;
    }
    return 0;
}

/* All the way up, since whoever created a folder on the way may not have synced it yet. */
static int sync_name(const trc_folder *folder, const char *path) {
    trc_path writable = writable_copy(path);
    return folder->syncs ? sync_parents(folder->descriptor, writable.text, SIZE_MAX) : 0;
}

/* Folders */

/* Creates the folder before each '/' of `path`, which is restored afterwards. Gives the last failure. */
static int create_folders(int base, char *path) {
    int last_code = 0;
    for (char *slash = strchr(path + 1, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        const int code = TRC_CODE_OF(mkdirat(base, path, 0777));
        if (code != 0 && code != EEXIST && (last_code == 0 || code != ENOENT))
            last_code = code;
        *slash = '/';
    }
    return last_code;
}

/* Opens what `path` names, after creating its folders if they are missing. */
static int open_within_folders(int base, char *path, int flags, int *descriptor) {
    int creation_code = 0;
    /* More than twice, since another worker that resumes may remove a folder that is still empty. */
    for (int tries_left = 4;; tries_left--) {
        *descriptor = TRC_RETRY(openat(base, path, flags | O_CLOEXEC, 0666));
        if (*descriptor >= 0 || errno != ENOENT)
            return *descriptor >= 0 ? 0 : errno;
        if (tries_left == 0)
            return creation_code != 0 ? creation_code : ENOENT;
        creation_code = create_folders(base, path);
    }
}

trc_status trc_folder_open(trc_folder *folder, const char *path, bool syncs, trc_error *error) {
    const size_t size = strlen(path) + sizeof "/";
    *folder = (trc_folder){.descriptor = -1, .path = malloc(size), .syncs = syncs};
    if (folder->path == NULL)
        return TRC_NO_MEMORY;
    snprintf(folder->path, size, "%s/", path);
    int code = open_within_folders(AT_FDCWD, folder->path, O_RDONLY | O_DIRECTORY, &folder->descriptor);
    if (code == 0 && syncs)
        code = sync_parents(AT_FDCWD, folder->path, SIZE_MAX);
    snprintf(folder->path, size, "%s", path);
    return written(folder, "", code, error);
}

void trc_folder_close(trc_folder *folder) {
    if (folder->descriptor >= 0)
        close(folder->descriptor);
    free(folder->path);
    *folder = (trc_folder){.descriptor = -1};
}

int trc_folder_open_within(const trc_folder *folder, const char *path, int flags, int *descriptor) {
    trc_path writable = writable_copy(path);
    return open_within_folders(folder->descriptor, writable.text, flags, descriptor);
}

/* Reading */

trc_status trc_folder_has(const trc_folder *folder, const char *path, bool *has, trc_error *error) {
    const int code = TRC_CODE_OF(faccessat(folder->descriptor, path, F_OK, 0));
    *has = code == 0;
    return was_read(folder, path, code, error);
}

trc_status trc_folder_read(const trc_folder *folder, const char *path, uint64_t offset, size_t size,
                           trc_bytes *out, trc_error *error) {
    out->count = 0;
    return was_read(folder, path, trc_read_file(folder->descriptor, path, offset, size, out), error);
}

trc_status trc_folder_list(const trc_folder *folder, const char *subfolder, trc_bytes *out,
                           trc_error *error) {
    return was_read(folder, subfolder, trc_list_folder(folder->descriptor, subfolder, out), error);
}

trc_status trc_folder_count(const trc_folder *folder, const char *subfolder, size_t *count,
                            trc_error *error) {
    trc_bytes names = {0};
    const trc_status status = trc_folder_list(folder, subfolder, &names, error);
    *count = 0;
    for (size_t at = 0; at < names.count; at++)
        *count += (at == 0 || names.items[at - 1] == '\0') && names.items[at] != '.';
    free(names.items);
    return status;
}

/* Writing */

static int write_all(int descriptor, const void *bytes, size_t size) {
    for (const char *rest = bytes; size > 0;) {
        const ssize_t count = TRC_UNINTERRUPTED(write(descriptor, rest, size));
        if (count <= 0)
            return count < 0 ? errno : ENOSPC;
        rest += count;
        size -= (size_t)count;
    }
    return 0;
}

/* A network file system may report a full disk only here. The descriptor is closed even after EINTR. */
static int close_written(const trc_folder *folder, int descriptor) {
    const int code = folder->syncs ? sync_open_file(descriptor) : 0;
    return close(descriptor) == 0 || errno == EINTR || code != 0 ? code : errno;
}

typedef struct {
    char text[sizeof(trc_path) + sizeof TRC_UNFINISHED_SUFFIX];
} temporary_path;

static temporary_path temporary_path_of(const trc_draft *draft) {
    temporary_path path;
    snprintf(path.text, sizeof path.text, "%s" TRC_UNFINISHED_SUFFIX, draft->path.text);
    return path;
}

static void remove_temporary_file(const trc_draft *draft) {
    TRC_RETRY(unlinkat(draft->folder->descriptor, temporary_path_of(draft).text, 0));
}

void trc_draft_discard(trc_draft *draft) {
    if (draft->descriptor < 0)
        return;
    close(draft->descriptor);
    draft->descriptor = -1;
    remove_temporary_file(draft);
}

static trc_status settle_draft(trc_draft *draft, int code, trc_error *error) {
    draft->is_stale = code == ESTALE;
    if (code != 0)
        trc_draft_discard(draft);
    return written(draft->folder, draft->path.text, code, error);
}

static int create_draft(trc_draft *draft, const trc_folder *folder, const char *path, int extra_flags) {
    draft->folder = folder;
    draft->path = writable_copy(path);
    temporary_path temporary = temporary_path_of(draft);
    return open_within_folders(folder->descriptor, temporary.text, O_WRONLY | O_CREAT | extra_flags,
                               &draft->descriptor);
}

trc_status trc_draft_open(trc_draft *draft, const trc_folder *folder, const char *path, trc_error *error) {
    return settle_draft(draft, create_draft(draft, folder, path, O_TRUNC), error);
}

trc_status trc_draft_append(trc_draft *draft, const void *bytes, size_t size, trc_error *error) {
    return settle_draft(draft, write_all(draft->descriptor, bytes, size), error);
}

trc_status trc_draft_publish(trc_draft *draft, trc_error *error) {
    const int base = draft->folder->descriptor;
    int code = close_written(draft->folder, draft->descriptor);
    draft->descriptor = -1;
    if (code == 0)
        code = TRC_CODE_OF(renameat(base, temporary_path_of(draft).text, base, draft->path.text));
    if (code == 0)
        code = sync_name(draft->folder, draft->path.text);
    else
        remove_temporary_file(draft);
    return settle_draft(draft, code, error);
}

static trc_status write_new(trc_draft *draft, const trc_folder *folder, const char *path, const char *text,
                            trc_error *error) {
    const int code = create_draft(draft, folder, path, O_EXCL);
    bool exists = code == EEXIST;
    /* The file is looked for while the draft is locked, so two writers cannot both miss it. */
    trc_status status =
        code == 0 ? trc_folder_has(folder, path, &exists, error) : written(folder, path, code, error);
    if (exists)
        status = TRC_FAIL(error, TRC_EXISTS, "%s/%s already exists.", folder->path, path);
    if (status != TRC_OK) {
        trc_draft_discard(draft);
        return status;
    }
    TRC_TRY(trc_draft_append(draft, text, strlen(text), error));
    return trc_draft_publish(draft, error);
}

trc_status trc_folder_write_new(const trc_folder *folder, const char *path, const char *text,
                                trc_error *error) {
    for (int failures = 1;; failures++) {
        trc_draft draft = {0};
        const trc_status status = write_new(&draft, folder, path, text, error);
        if (!draft.is_stale || !trc_may_try_again(failures))
            return status;
    }
}

/* *start is where the bytes belong, or -1 until that is known. An earlier try may have left some of them. */
static int append_once(const trc_folder *folder, const char *path, trc_span bytes, off_t *start) {
    int descriptor = -1;
    int code = trc_folder_open_within(folder, path, O_WRONLY | O_CREAT | O_APPEND, &descriptor);
    if (descriptor < 0)
        return code;
    const off_t end = lseek(descriptor, 0, SEEK_END);
    if (end < 0)
        code = errno;
    else if (*start < 0)
        *start = end;
    else if (end > *start)
        code = TRC_CODE_OF(ftruncate(descriptor, *start));
    else if (end < *start) /* it is another file by now */
        code = EIO;
    if (code == 0)
        code = write_all(descriptor, bytes.bytes, bytes.size);
    const int closing_code = close_written(folder, descriptor);
    return code != 0 ? code : closing_code;
}

trc_status trc_folder_append(const trc_folder *folder, const char *path, trc_span bytes, trc_error *error) {
    off_t start = -1;
    return written(folder, path, TRC_UNTIL_FRESH(append_once(folder, path, bytes, &start)), error);
}

trc_status trc_folder_mark(const trc_folder *folder, const char *path, trc_error *error) {
    TRC_TRY(trc_folder_append(folder, path, (trc_span){0}, error));
    return written(folder, path, sync_name(folder, path), error);
}

trc_status trc_folder_move(const trc_folder *folder, const char *from, const char *to, trc_error *error) {
    const int base = folder->descriptor;
    trc_path writable = writable_copy(to);
    int code = TRC_CODE_OF(renameat(base, from, base, to));
    if (code == ENOENT) {
        code = create_folders(base, writable.text);
        code = code != 0 ? code : TRC_CODE_OF(renameat(base, from, base, to));
    }
    if (code == 0)
        code = sync_name(folder, to);
    writable = writable_copy(from);
    /* Another worker that resumes may have removed the folder that this left empty. */
    if (code == 0 && folder->syncs)
        code = trc_code_unless_missing(sync_parents(base, writable.text, 1));
    return written(folder, to, code, error);
}

trc_status trc_folder_move_safely(const trc_folder *folder, const char *from, const char *to,
                                  trc_error *error) {
    if (folder->syncs)
        return trc_folder_move(folder, from, to, error);
    TRC_TRY(written(folder, to, sync_path(folder->descriptor, from), error));
    TRC_TRY(trc_folder_move(folder, from, to, error));
    trc_path writable = writable_copy(to);
    return written(folder, to, sync_parents(folder->descriptor, writable.text, 1), error);
}

trc_status trc_folder_remove(const trc_folder *folder, const char *path, trc_error *error) {
    const int code = TRC_CODE_OF(unlinkat(folder->descriptor, path, 0));
    return trc_status_of_code(code == 0 ? sync_name(folder, path) : trc_code_unless_missing(code),
                              folder->path, path, "removed", error);
}

void trc_folder_remove_if_empty(const trc_folder *folder, const char *subfolder) {
    TRC_RETRY(unlinkat(folder->descriptor, subfolder, AT_REMOVEDIR));
}
