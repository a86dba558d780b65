#include "folder.h"

#include "file_reading.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *remedy_for(int code) {
    switch (code) {
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
        return "Free some space, or record fewer tensors or steps.";
    case EACCES:
    case EPERM:
    case EROFS:
        return "Choose a folder that you may write to.";
    case EEXIST:
    case ENOTDIR:
        return "A file is in the way: choose another folder.";
    default:
        return "Check the folder and its disk.";
    }
}

static trc_status fail_to(const char *be_what, const char *folder, const char *file, int code,
                          trc_error *error) {
    char reason[128] = "unknown error";
    (void)strerror_r(code, reason, sizeof reason);
    return TRC_FAIL(error, TRC_IO_ERROR, "%s%s%s: cannot be %s (%s). %s", folder, file[0] != '\0' ? "/" : "",
                    file, be_what, reason, remedy_for(code));
}

static trc_status fail_with_code(const char *folder, const char *file, int code, trc_error *error) {
    return fail_to("written", folder, file, code, error);
}

/* Creates the folder before each '/' of `path`, which is restored afterwards. Returns the last failure. */
static int create_folders(int base, char *path) {
    int code = 0;
    for (char *slash = strchr(path + 1, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdirat(base, path, 0777) != 0 && errno != EEXIST && (code == 0 || errno != ENOENT))
            code = errno;
        *slash = '/';
    }
    return code;
}

trc_status trc_folder_open(trc_folder *folder, const char *path, trc_error *error) {
    const size_t size = strlen(path);
    *folder = (trc_folder){.descriptor = -1, .path = malloc(size + 2)};
    if (folder->path == NULL)
        return TRC_NO_MEMORY;
    snprintf(folder->path, size + 2, "%s/", path);
    const int creation_code = create_folders(AT_FDCWD, folder->path);
    folder->path[size] = '\0';
    folder->descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->descriptor < 0)
        return fail_with_code(path, "", errno == ENOENT && creation_code != 0 ? creation_code : errno, error);
    return TRC_OK;
}

void trc_folder_close(trc_folder *folder) {
    trc_folder_unlock(folder->descriptor);
    free(folder->path);
    *folder = (trc_folder){.descriptor = -1};
}

bool trc_folder_has(const trc_folder *folder, const char *path) {
    return faccessat(folder->descriptor, path, F_OK, 0) == 0;
}

static trc_status check_reading(const trc_folder *folder, const char *path, int code, trc_error *error) {
    if (code == 0 || code == ENOENT)
        return TRC_OK;
    return code == ENOMEM ? TRC_NO_MEMORY : fail_to("read", folder->path, path, code, error);
}

trc_status trc_folder_read(const trc_folder *folder, const char *path, uint64_t offset, size_t size,
                           trc_bytes *out, trc_error *error) {
    out->count = 0;
    return check_reading(folder, path, trc_read_file(folder->descriptor, path, offset, size, out), error);
}

trc_status trc_folder_list(const trc_folder *folder, const char *subfolder, trc_bytes *out,
                           trc_error *error) {
    return check_reading(folder, subfolder, trc_list_folder(folder->descriptor, subfolder, out), error);
}

size_t trc_folder_count(const trc_folder *folder, const char *subfolder) {
    trc_bytes names = {0};
    size_t count = 0;
    (void)trc_list_folder(folder->descriptor, subfolder, &names);
    for (size_t at = 0; at < names.count; at++)
        count += (at == 0 || names.items[at - 1] == '\0') && names.items[at] != '.';
    free(names.items);
    return count;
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
    unlinkat(draft->folder->descriptor, temporary_path_of(draft).text, 0);
}

void trc_draft_discard(trc_draft *draft) {
    if (draft->descriptor < 0)
        return;
    close(draft->descriptor);
    draft->descriptor = -1;
    remove_temporary_file(draft);
}

static trc_status fail_draft(trc_draft *draft, int code, trc_error *error) {
    trc_draft_discard(draft);
    return fail_with_code(draft->folder->path, draft->path.text, code, error);
}

/* Opens a file for writing, creating it and its folders as needed. On failure, gives -1 and sets errno. */
static int create_file(const trc_folder *folder, char *path, int extra_flags) {
    const int flags = O_WRONLY | O_CREAT | O_CLOEXEC | extra_flags;
    int descriptor = openat(folder->descriptor, path, flags, 0666);
    /* Another worker that resumes may remove a folder that is still empty. */
    for (int tries = 0; descriptor < 0 && errno == ENOENT && tries < 4; tries++) {
        const int creation_code = create_folders(folder->descriptor, path);
        descriptor = openat(folder->descriptor, path, flags, 0666);
        if (descriptor < 0 && creation_code != 0)
            errno = creation_code;
    }
    return descriptor;
}

static bool create_draft(trc_draft *draft, const trc_folder *folder, const char *path, int extra_flags) {
    draft->folder = folder;
    snprintf(draft->path.text, sizeof draft->path.text, "%s", path);
    temporary_path temporary = temporary_path_of(draft);
    draft->descriptor = create_file(folder, temporary.text, extra_flags);
    return draft->descriptor >= 0;
}

trc_status trc_draft_open(trc_draft *draft, const trc_folder *folder, const char *path, trc_error *error) {
    return create_draft(draft, folder, path, O_TRUNC) ? TRC_OK : fail_draft(draft, errno, error);
}

/* Gives 0 or an errno value. */
static int write_all(int descriptor, const void *bytes, size_t size) {
    for (const char *rest = bytes; size > 0;) {
        const ssize_t written = write(descriptor, rest, size);
        if (written < 0 && errno == EINTR)
            continue;
        if (written <= 0)
            return written < 0 ? errno : ENOSPC;
        rest += written;
        size -= (size_t)written;
    }
    return 0;
}

/* A network file system may report a full disk only here. */
static bool close_written(int descriptor) {
    return close(descriptor) == 0 || errno == EINTR;
}

trc_status trc_draft_append(trc_draft *draft, const void *bytes, size_t size, trc_error *error) {
    const int code = write_all(draft->descriptor, bytes, size);
    return code == 0 ? TRC_OK : fail_draft(draft, code, error);
}

trc_status trc_draft_publish(trc_draft *draft, trc_error *error) {
    const int base = draft->folder->descriptor;
    const bool closed = close_written(draft->descriptor);
    draft->descriptor = -1;
    if (closed && renameat(base, temporary_path_of(draft).text, base, draft->path.text) == 0)
        return TRC_OK;
    const int code = errno;
    remove_temporary_file(draft);
    return fail_draft(draft, code, error);
}

trc_status trc_folder_write_new(const trc_folder *folder, const char *path, const char *text,
                                trc_error *error) {
    trc_draft draft;
    const bool created = create_draft(&draft, folder, path, O_EXCL);
    if (!created && errno != EEXIST)
        return fail_draft(&draft, errno, error);
    /* The file is looked for while the draft is held, so two claimants cannot both miss it. */
    if (!created || trc_folder_has(folder, path)) {
        trc_draft_discard(&draft);
        return TRC_FAIL(error, TRC_EXISTS, "%s/%s already exists.", folder->path, path);
    }
    TRC_TRY(trc_draft_append(&draft, text, strlen(text), error));
    return trc_draft_publish(&draft, error);
}

static trc_path writable_copy(const char *path) {
    trc_path copy;
    snprintf(copy.text, sizeof copy.text, "%s", path);
    return copy;
}

trc_status trc_folder_append(const trc_folder *folder, const char *path, const void *bytes, size_t size,
                             trc_error *error) {
    trc_path writable = writable_copy(path);
    const int descriptor = create_file(folder, writable.text, O_APPEND);
    if (descriptor < 0)
        return fail_with_code(folder->path, path, errno, error);
    int code = write_all(descriptor, bytes, size);
    if (!close_written(descriptor) && code == 0)
        code = errno;
    return code == 0 ? TRC_OK : fail_with_code(folder->path, path, code, error);
}

trc_status trc_folder_move(const trc_folder *folder, const char *from, const char *to, trc_error *error) {
    const int base = folder->descriptor;
    if (renameat(base, from, base, to) == 0)
        return TRC_OK;
    trc_path writable = writable_copy(to);
    const int code = errno == ENOENT ? create_folders(base, writable.text) : errno;
    if (code == 0 && renameat(base, from, base, to) == 0)
        return TRC_OK;
    return fail_with_code(folder->path, to, code != 0 ? code : errno, error);
}

void trc_folder_remove(const trc_folder *folder, const char *path) {
    unlinkat(folder->descriptor, path, 0);
}

void trc_folder_remove_if_empty(const trc_folder *folder, const char *subfolder) {
    unlinkat(folder->descriptor, subfolder, AT_REMOVEDIR);
}

bool trc_folder_share(const trc_folder *folder) {
    return flock(folder->descriptor, LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

trc_status trc_folder_lock(const trc_folder *folder, const char *subfolder, int *descriptor,
                           trc_error *error) {
    trc_path writable = writable_copy(subfolder);
    const int code = create_folders(folder->descriptor, writable.text);
    *descriptor = openat(folder->descriptor, subfolder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*descriptor < 0)
        return fail_with_code(folder->path, subfolder, code != 0 ? code : errno, error);
    return flock(*descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK ? TRC_EXISTS : TRC_OK;
}

void trc_folder_unlock(int descriptor) {
    if (descriptor < 0)
        return;
    flock(descriptor, LOCK_UN); /* closing is not enough while a forked child has a copy */
    close(descriptor);
}
