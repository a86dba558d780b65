#include "folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

static trc_status fail_with_code(const char *folder, const char *file, int code, trc_error *error) {
    char reason[128] = "unknown error";
    (void)strerror_r(code, reason, sizeof reason);
    return TRC_FAIL(error, TRC_IO_ERROR, "%s%s%s: cannot be written (%s). %s", folder,
                    file[0] != '\0' ? "/" : "", file, reason, remedy_for(code));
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
    if (folder->descriptor >= 0)
        close(folder->descriptor);
    free(folder->path);
    *folder = (trc_folder){.descriptor = -1};
}

bool trc_folder_has(const trc_folder *folder, const char *path) {
    return faccessat(folder->descriptor, path, F_OK, 0) == 0;
}

size_t trc_folder_count(const trc_folder *folder, const char *subfolder) {
    const int descriptor = openat(folder->descriptor, subfolder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return 0;
    DIR *listing = fdopendir(descriptor);
    if (listing == NULL) {
        close(descriptor);
        return 0;
    }
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;)
        count += entry->d_name[0] != '.';
    closedir(listing);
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
    if (descriptor < 0 && errno == ENOENT) {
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

trc_status trc_draft_append(trc_draft *draft, const void *bytes, size_t size, trc_error *error) {
    for (const char *rest = bytes; size > 0;) {
        const ssize_t written = write(draft->descriptor, rest, size);
        if (written < 0 && errno == EINTR)
            continue;
        if (written <= 0)
            return fail_draft(draft, written < 0 ? errno : ENOSPC, error);
        rest += written;
        size -= (size_t)written;
    }
    return TRC_OK;
}

trc_status trc_draft_publish(trc_draft *draft, trc_error *error) {
    const int base = draft->folder->descriptor;
    /* A network file system may report a full disk only here. */
    const bool closed = close(draft->descriptor) == 0 || errno == EINTR;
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

trc_status trc_folder_touch(const trc_folder *folder, const char *path, trc_error *error) {
    trc_path writable;
    snprintf(writable.text, sizeof writable.text, "%s", path);
    const int descriptor = create_file(folder, writable.text, 0);
    if (descriptor < 0)
        return fail_with_code(folder->path, path, errno, error);
    close(descriptor);
    return TRC_OK;
}
