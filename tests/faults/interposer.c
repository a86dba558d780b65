#include "interposer.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp, bugprone-macro-parentheses): the
 * linker and the sanitizer choose these names */

static fault plan;
static pthread_t caller;
static atomic_long calls_left;
static atomic_bool has_struck;
static void (*change_watcher)(void);
static void (*sync_watcher)(int descriptor);
static _Thread_local bool is_in_watcher;

void fault_arm(fault planned) {
    plan = planned;
    caller = pthread_self();
    calls_left = planned.call;
    has_struck = false;
}

bool fault_disarm(void) {
    plan.kind = FAULT_NONE;
    return has_struck;
}

void watch_changes(void (*before_change)(void), void (*on_sync)(int descriptor)) {
    change_watcher = before_change;
    sync_watcher = on_sync;
}

static bool strikes(fault_kind kind) {
    const fault_place place = pthread_equal(pthread_self(), caller) ? IN_CALLER : IN_BACKGROUND;
    if (plan.kind != kind || (plan.place != IN_EITHER && plan.place != place) || calls_left-- != 0)
        return false;
    has_struck = true;
    return true;
}

typedef enum { ONLY_LOOKS, CHANGES, NEEDS_ROOM } call_kind;

static void tell_of_change(void) {
    if (change_watcher == NULL || is_in_watcher)
        return;
    is_in_watcher = true;
    change_watcher();
    is_in_watcher = false;
}

/* Sets errno if the call is to fail. */
static bool fails(call_kind kind) {
    if (kind != ONLY_LOOKS && strikes(FAULT_KILL))
        raise(SIGKILL);
    if (kind != ONLY_LOOKS)
        tell_of_change();
    int code = 0;
    if (kind == NEEDS_ROOM && plan.kind == FAULT_NO_SPACE && (has_struck || strikes(FAULT_NO_SPACE)))
        code = ENOSPC;
    if (strikes(FAULT_IO_ERROR))
        code = EIO;
    if (strikes(FAULT_INTERRUPTION))
        code = EINTR;
    if (code != 0)
        errno = code;
    return code != 0;
}

static bool lacks_memory(void) {
    if (!strikes(FAULT_NO_MEMORY))
        return false;
    errno = ENOMEM;
    return true;
}

/* Declares the real function, and begins the definition of the one that takes its place. */
#define WRAP(type, name, ...)                                                                                \
    type __real_##name(__VA_ARGS__);                                                                         \
    type __wrap_##name(__VA_ARGS__);                                                                         \
    type __wrap_##name(__VA_ARGS__)

WRAP(void *, malloc, size_t size) {
    return lacks_memory() ? NULL : __real_malloc(size);
}

WRAP(void *, calloc, size_t count, size_t size) {
    return lacks_memory() ? NULL : __real_calloc(count, size);
}

WRAP(void *, realloc, void *old, size_t size) {
    return lacks_memory() ? NULL : __real_realloc(old, size);
}

WRAP(char *, strdup, const char *text) {
    return lacks_memory() ? NULL : __real_strdup(text);
}

WRAP(DIR *, fdopendir, int descriptor) {
    return lacks_memory() ? NULL : __real_fdopendir(descriptor);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *settings, void *(*run)(void *),
     void *argument) {
    return lacks_memory() ? EAGAIN : __real_pthread_create(thread, settings, run, argument);
}

WRAP(int, openat64, int base, const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    const int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
    va_end(rest);
    return fails(flags & O_CREAT ? NEEDS_ROOM : ONLY_LOOKS) ? -1 : __real_openat64(base, path, flags, mode);
}

WRAP(ssize_t, write, int descriptor, const void *bytes, size_t size) {
    if (size > 1 && (strikes(FAULT_SHORT) || strikes(FAULT_NO_SPACE)))
        return __real_write(descriptor, bytes, size / 2);
    if (strikes(FAULT_KILL) && __real_write(descriptor, bytes, size / 2) >= 0)
        raise(SIGKILL);
    return fails(NEEDS_ROOM) ? -1 : __real_write(descriptor, bytes, size);
}

WRAP(ssize_t, pread64, int descriptor, void *bytes, size_t size, off_t offset) {
    const size_t done = size > 1 && strikes(FAULT_SHORT) ? size / 2 : size;
    return fails(ONLY_LOOKS) ? -1 : __real_pread64(descriptor, bytes, done, offset);
}

/* As on Linux, the descriptor is closed whatever this gives. */
WRAP(int, close, int descriptor) {
    const int result = __real_close(descriptor);
    return fails(ONLY_LOOKS) ? -1 : result;
}

WRAP(int, fsync, int descriptor) {
    if (fails(NEEDS_ROOM))
        return -1;
    if (sync_watcher == NULL)
        return __real_fsync(descriptor);
    is_in_watcher = true;
    sync_watcher(descriptor);
    is_in_watcher = false;
    return 0;
}

WRAP(int, mkdirat, int base, const char *path, mode_t mode) {
    return fails(NEEDS_ROOM) ? -1 : __real_mkdirat(base, path, mode);
}

WRAP(int, renameat, int from_base, const char *from, int to_base, const char *to) {
    return fails(NEEDS_ROOM) ? -1 : __real_renameat(from_base, from, to_base, to);
}

WRAP(int, unlinkat, int base, const char *path, int flags) {
    return fails(CHANGES) ? -1 : __real_unlinkat(base, path, flags);
}

WRAP(int, faccessat, int base, const char *path, int mode, int flags) {
    return fails(ONLY_LOOKS) ? -1 : __real_faccessat(base, path, mode, flags);
}

WRAP(int, fstat64, int descriptor, struct stat *facts) {
    return fails(ONLY_LOOKS) ? -1 : __real_fstat64(descriptor, facts);
}

WRAP(int, fstatat64, int base, const char *path, struct stat *facts, int flags) {
    return fails(ONLY_LOOKS) ? -1 : __real_fstatat64(base, path, facts, flags);
}

WRAP(int, flock, int descriptor, int operation) {
    return fails(ONLY_LOOKS) ? -1 : __real_flock(descriptor, operation);
}

WRAP(struct dirent *, readdir64, DIR *folder) {
    return fails(ONLY_LOOKS) ? NULL : __real_readdir64(folder);
}

size_t __sanitizer_get_current_allocated_bytes(void);

holdings count_holdings(void) {
    enum { MOST_DESCRIPTORS = 64 }; /* the lowest free one is always given out, so a leak shows among these */
    holdings held = {.bytes = __sanitizer_get_current_allocated_bytes()};
    for (int descriptor = 0; descriptor < MOST_DESCRIPTORS; descriptor++)
        held.descriptors += fcntl(descriptor, F_GETFD) >= 0;
    return held;
}

/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp, bugprone-macro-parentheses) */
