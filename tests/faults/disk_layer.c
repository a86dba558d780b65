/* Preloaded into a process, it makes the files under DISK_ROOT behave as those of a cluster do.
 *
 * DISK_HOST    the machine's name
 * DISK_LOCKS   "local": every flock succeeds; "refused": none does; "files": those on folders are local
 * DISK_STALE   every so many calls give ESTALE, and a descriptor that has given it stays stale
 * DISK_EVICTS  if set, a descriptor that has been locked takes no write past the start of its file
 * DISK_FORBIDS any of "rename", "append", "overwrite", "delete", "seek" and "link"
 * DISK_MOUNTS  a file that stands for the mount table
 * DISK_UPLOADS a file that gets the path of each file that is opened for writing */
#define _GNU_SOURCE /* NOLINT: for RTLD_NEXT */
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved names */

#define REAL(name) (__extension__(__typeof__(&(name))) dlsym(RTLD_NEXT, #name))

enum { MOST_DESCRIPTORS = 1024 };
static bool is_on_disk[MOST_DESCRIPTORS], is_stale[MOST_DESCRIPTORS], is_evicted[MOST_DESCRIPTORS];

static bool says(const char *variable, const char *word) {
    const char *value = getenv(variable);
    return value != NULL && strstr(value, word) != NULL;
}

static int fail(int code) {
    errno = code;
    return -1;
}

static bool covers(int base, const char *path) {
    const char *root = getenv("DISK_ROOT");
    if (base >= 0 && path[0] != '/')
        return base < MOST_DESCRIPTORS && is_on_disk[base];
    return root != NULL && strncmp(path, root, strlen(root)) == 0;
}

static bool forbids(int base, const char *path, const char *what) {
    return covers(base, path) && says("DISK_FORBIDS", what);
}

/* At random, since a period could match that of the retries. */
static bool strikes(int base, const char *path) {
    static _Thread_local unsigned seed = 1;
    const char *given = getenv("DISK_STALE");
    const long period = given != NULL ? strtol(given, NULL, 10) : 0;
    return period > 0 && covers(base, path) && rand_r(&seed) % period == 0;
}

static bool goes_stale(int descriptor) {
    if (descriptor < 0 || !covers(descriptor, ""))
        return false;
    is_stale[descriptor] |= strikes(descriptor, "");
    return is_stale[descriptor];
}

static void note_upload(int descriptor) {
    const char *log = getenv("DISK_UPLOADS");
    char link[64];
    char path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    const ssize_t size = log != NULL ? readlink(link, path, sizeof path) : -1;
    FILE *file = size > 0 ? fopen(log, "a") : NULL;
    if (file != NULL) {
        fprintf(file, "%.*s\n", (int)size, path);
        fclose(file);
    }
}

static int open_file(int base, const char *path, int flags, va_list rest) {
    const int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
    const char *mounts = getenv("DISK_MOUNTS");
    if (mounts != NULL && strcmp(path, "/proc/self/mountinfo") == 0)
        path = mounts;
    const bool writes = (flags & O_ACCMODE) != O_RDONLY;
    if (writes && !(flags & O_EXCL) && forbids(base, path, flags & O_TRUNC ? "overwrite" : "append") &&
        faccessat(base, path, F_OK, 0) == 0)
        return fail(EPERM);
    if (strikes(base, path))
        return fail(ESTALE);
    const int descriptor = REAL(openat64)(base, path, flags, mode);
    if (descriptor >= 0 && descriptor < MOST_DESCRIPTORS) {
        is_on_disk[descriptor] = covers(base, path);
        is_stale[descriptor] = is_evicted[descriptor] = false;
        if (writes && is_on_disk[descriptor])
            note_upload(descriptor);
    }
    return descriptor;
}

int openat64(int base, const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    const int descriptor = open_file(base, path, flags, rest);
    va_end(rest);
    return descriptor;
}

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    const int descriptor = open_file(AT_FDCWD, path, flags, rest);
    va_end(rest);
    return descriptor;
}

/* What a fortified build calls where the flags are no constant. */
int __open64_2(const char *path, int flags);  /* NOLINT */
int __open64_2(const char *path, int flags) { /* NOLINT */
    return open64(path, flags);
}

int __openat64_2(int base, const char *path, int flags);  /* NOLINT */
int __openat64_2(int base, const char *path, int flags) { /* NOLINT */
    return openat64(base, path, flags);
}

int close(int descriptor) {
    if (descriptor >= 0 && descriptor < MOST_DESCRIPTORS)
        is_on_disk[descriptor] = false;
    return REAL(close)(descriptor);
}

DIR *opendir(const char *path) {
    if (!strikes(AT_FDCWD, path))
        return REAL(opendir)(path);
    errno = ESTALE;
    return NULL;
}

int scandir64(const char *path, struct dirent64 ***entries, int (*is_wanted)(const struct dirent64 *),
              int (*compare)(const struct dirent64 **, const struct dirent64 **)) {
    return strikes(AT_FDCWD, path) ? fail(ESTALE) : REAL(scandir64)(path, entries, is_wanted, compare);
}

int closedir(DIR *folder) {
    const int descriptor = dirfd(folder);
    if (descriptor >= 0 && descriptor < MOST_DESCRIPTORS)
        is_on_disk[descriptor] = false;
    return REAL(closedir)(folder);
}

ssize_t pread64(int descriptor, void *bytes, size_t size, off64_t offset) {
    return goes_stale(descriptor) ? fail(ESTALE) : REAL(pread64)(descriptor, bytes, size, offset);
}

/* Half of it arrives. */
ssize_t write(int descriptor, const void *bytes, size_t size) {
    if (!goes_stale(descriptor))
        return REAL(write)(descriptor, bytes, size);
    REAL(write)(descriptor, bytes, size / 2);
    return fail(ESTALE);
}

ssize_t pwrite64(int descriptor, const void *bytes, size_t size, off64_t offset) {
    if (descriptor >= 0 && covers(descriptor, "") && is_evicted[descriptor] && offset > 0)
        return fail(EIO);
    return descriptor >= 0 && forbids(descriptor, "", "seek") && offset != lseek(descriptor, 0, SEEK_END)
               ? fail(EINVAL)
               : REAL(pwrite64)(descriptor, bytes, size, offset);
}

int renameat(int from_base, const char *from, int to_base, const char *to) {
    if (forbids(from_base, from, "rename"))
        return fail(ENOSYS);
    return strikes(from_base, from) ? fail(ESTALE) : REAL(renameat)(from_base, from, to_base, to);
}

int rename(const char *from, const char *to) {
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int unlinkat(int base, const char *path, int flags) {
    return forbids(base, path, "delete") ? fail(EPERM) : REAL(unlinkat)(base, path, flags);
}

int unlink(const char *path) {
    return unlinkat(AT_FDCWD, path, 0);
}

int linkat(int from_base, const char *from, int to_base, const char *to, int flags) {
    return forbids(from_base, from, "link") ? fail(ENOSYS)
                                            : REAL(linkat)(from_base, from, to_base, to, flags);
}

int link(const char *from, const char *to) {
    return linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}

/* NFS takes a lock on a range of bytes in its place, for which the descriptor must allow writing. */
int flock(int descriptor, int operation) {
    struct stat facts;
    const bool is_folder = fstat(descriptor, &facts) == 0 && S_ISDIR(facts.st_mode);
    if (descriptor >= 0 && covers(descriptor, ""))
        is_evicted[descriptor] = says("DISK_EVICTS", "");
    if (says("DISK_LOCKS", "refused"))
        return fail(ENOLCK);
    if (says("DISK_LOCKS", "local") || (says("DISK_LOCKS", "files") && is_folder))
        return 0;
    if (says("DISK_LOCKS", "files") && (operation & LOCK_EX) &&
        (fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY)
        return fail(EBADF);
    return REAL(flock)(descriptor, operation);
}

int gethostname(char *name, size_t size) {
    const char *host = getenv("DISK_HOST");
    return host != NULL ? snprintf(name, size, "%s", host) < 0 : REAL(gethostname)(name, size);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
