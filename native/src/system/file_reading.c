#define _DEFAULT_SOURCE  /* NOLINT: for DT_DIR */
#define _DARWIN_C_SOURCE /* NOLINT: likewise */

#include "system/file_reading.h"

#include "base/endian.h"
#include "system/system_call.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int append(trc_bytes *out, const void *bytes, size_t size) {
    return trc_bytes_append(out, bytes, size) == TRC_OK ? 0 : ENOMEM;
}

static int append_name(const char *name, bool is_folder, trc_bytes *out) {
    const int code = append(out, name, strlen(name));
    return code != 0 ? code : is_folder ? append(out, "/", 2) : append(out, "", 1);
}

/* Whether a link leads to or above any folder on the way to it, so that a search would go round and round. */
static bool leads_back(const char *folder, const char *name) {
    char passed[PATH_MAX];
    char target[PATH_MAX];
    char real[PATH_MAX];
    if (snprintf(passed, sizeof passed, "%s/%s", folder, name) >= PATH_MAX ||
        realpath(passed, target) == NULL)
        return false;
    const size_t size = strlen(target);
    for (char *slash; (slash = strrchr(passed, '/')) != NULL;) {
        *slash = '\0';
        if (realpath(passed, real) != NULL && strncmp(real, target, size) == 0 &&
            (size == 1 || real[size] == '/' || real[size] == '\0'))
            return true;
    }
    return false;
}

/* `path` is the folder's, or NULL where links are followed wherever they lead. */
static int append_entry(int folder, const char *path, const struct dirent *entry, trc_bytes *out) {
    const char *name = entry->d_name;
#ifdef DT_DIR /* it saves a call for each entry, which is a round trip on a network file system */
    if (entry->d_type == DT_DIR || entry->d_type == DT_REG)
        return append_name(name, entry->d_type == DT_DIR, out);
#endif
    struct stat file_status;
    const int code = TRC_CODE_OF(fstatat(folder, name, &file_status, 0));
    const bool is_folder =
        code == 0 && S_ISDIR(file_status.st_mode) && (path == NULL || !leads_back(path, name));
    /* These are of a file that has just gone, or of a link that leads nowhere. */
    if (trc_code_unless_missing(code) != 0 && code != ELOOP && code != EACCES && code != ESTALE)
        return code;
    return append_name(name, is_folder, out);
}

static int append_entries(DIR *folder, int descriptor, const char *path, trc_bytes *out) {
    int code = 0;
    while (code == 0) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (entry == NULL && errno != EINTR)
            return errno;
        if (entry != NULL && strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            code = append_entry(descriptor, path, entry, out);
    }
    return code;
}

static int list_once(int base, const char *path, size_t start, trc_bytes *out) {
    out->count = start;
    const int descriptor = TRC_UNINTERRUPTED(openat(base, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (descriptor < 0)
        return errno;
    DIR *folder = fdopendir(descriptor);
    if (folder == NULL) {
        close(descriptor);
        return ENOMEM;
    }
    const int code = append_entries(folder, descriptor, base == AT_FDCWD ? path : NULL, out);
    closedir(folder);
    return code;
}

int trc_list_folder(int base, const char *path, trc_bytes *out) {
    const size_t start = out->count;
    return TRC_UNTIL_FRESH(list_once(base, path, start, out));
}

static int check_kind(const struct stat *file_status) {
    if (S_ISREG(file_status->st_mode))
        return 0;
    return S_ISDIR(file_status->st_mode) ? EISDIR : EINVAL;
}

static int read_open_file(int descriptor, uint64_t offset, uint64_t size, trc_bytes *out) {
    struct stat file_status;
    const int result = TRC_UNINTERRUPTED(fstat(descriptor, &file_status));
    if (result != 0)
        return errno;
    if (check_kind(&file_status) != 0)
        return check_kind(&file_status);
    const uint64_t left = (uint64_t)file_status.st_size > offset ? (uint64_t)file_status.st_size - offset : 0;
    const size_t start = out->count;
    if (TRC_ARRAY_OPEN(out, start, (size_t)(size < left ? size : left)) == NULL)
        return ENOMEM;
    const size_t end = out->count;
    for (out->count = start; out->count < end;) {
        const ssize_t got = pread(descriptor, out->items + out->count, end - out->count,
                                  (off_t)(offset + out->count - start));
        if (got == 0)
            break;
        if (got > 0)
            out->count += (size_t)got;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

static int read_once(int base, const char *path, uint64_t offset, uint64_t size, trc_bytes *out) {
    const int descriptor =
        TRC_UNINTERRUPTED(openat(base, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)); /* or a pipe would wait */
    if (descriptor < 0)
        return errno;
    const int code = read_open_file(descriptor, offset, size, out);
    close(descriptor);
    return code;
}

/* Mountpoint gives EPERM for a file while it is being written. */
int trc_read_file(int base, const char *path, uint64_t offset, uint64_t size, trc_bytes *out) {
    const size_t start = out->count;
    for (int failures = 1;; failures++) {
        const int code = read_once(base, path, offset, size, out);
        if ((code != ESTALE && code != EPERM) || !trc_may_try_again(failures))
            return code;
        out->count = start;
    }
}

int trc_read_file_size(int base, const char *path, trc_bytes *out) {
    struct stat file_status;
    const int result = TRC_RETRY(fstatat(base, path, &file_status, 0));
    if (result != 0)
        return errno;
    uint8_t encoded[sizeof(uint64_t)];
    trc_store_u64(encoded, (uint64_t)file_status.st_size);
    return check_kind(&file_status) != 0 ? check_kind(&file_status) : append(out, encoded, sizeof encoded);
}
