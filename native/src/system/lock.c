#include "system/lock.h"

#include "system/system_call.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* A forked child closes its copies. A data loader's workers outlive a job that is killed, and would otherwise
 * keep its restart out. */
static pthread_mutex_t held_mutex = PTHREAD_MUTEX_INITIALIZER;
static trc_lock *first_held;

static void enter_held(void) {
    pthread_mutex_lock(&held_mutex);
}

static void leave_held(void) {
    pthread_mutex_unlock(&held_mutex);
}

static void forget_held(void) {
    for (; first_held != NULL; first_held = first_held->next_held) {
        close(first_held->descriptor);
        first_held->folder = NULL;
    }
    leave_held();
}

static void watch_forks(void) {
    pthread_atfork(enter_held, leave_held, forget_held);
}

static trc_status open_lock(trc_lock *lock, const trc_folder *folder, const char *subfolder,
                            trc_error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    *lock = (trc_lock){0};
    enter_held();
    const trc_status status = trc_folder_open_subfolder(folder, subfolder, &lock->descriptor, error);
    if (status == TRC_OK) {
        lock->folder = folder;
        lock->next_held = first_held;
        first_held = lock;
    }
    leave_held();
    return status;
}

trc_status trc_lock_take(trc_lock *lock, const trc_folder *folder, const char *subfolder, trc_lock_kind kind,
                         trc_error *error) {
    static const int operations[] = {[TRC_LOCK_SHARED] = LOCK_SH | LOCK_NB,
                                     [TRC_LOCK_ALONE] = LOCK_EX | LOCK_NB,
                                     [TRC_LOCK_ALONE_IN_TURN] = LOCK_EX};
    TRC_TRY(open_lock(lock, folder, subfolder, error));
    snprintf(lock->subfolder.text, sizeof lock->subfolder.text, "%s", subfolder);
    return TRC_CODE_OF(flock(lock->descriptor, operations[kind])) == EWOULDBLOCK ? TRC_EXISTS : TRC_OK;
}

trc_status trc_lock_check(const trc_lock *lock, trc_error *error) {
    const trc_folder *folder = lock->folder;
    if (folder == NULL)
        return TRC_OK;
    struct stat named;
    struct stat held;
    int code = TRC_CODE_OF(fstatat(folder->descriptor, lock->subfolder.text, &named, 0));
    if (code == 0)
        code = TRC_CODE_OF(fstat(lock->descriptor, &held));
    if (code == 0 && named.st_ino == held.st_ino)
        return TRC_OK;
    TRC_TRY(
        trc_status_of_code(trc_code_unless_missing(code), folder->path, lock->subfolder.text, "read", error));
    return TRC_FAIL(error, TRC_IO_ERROR,
                    "%s/%s has been deleted or moved, and another job may be recording in its place. Stop a "
                    "job before you clear its folder.",
                    folder->path, lock->subfolder.text);
}

void trc_lock_release(trc_lock *lock) {
    if (lock->folder == NULL)
        return;
    TRC_RETRY(flock(lock->descriptor, LOCK_UN)); /* a child that has just been forked still has its copy */
    enter_held();
    trc_lock **link = &first_held;
    while (*link != lock)
        link = &(*link)->next_held;
    *link = lock->next_held;
    close(lock->descriptor);
    lock->folder = NULL;
    leave_held();
}
