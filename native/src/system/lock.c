#include "system/lock.h"

#include "system/system_call.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* A forked child closes its copies. A data loader's workers outlive a job that is killed, and would otherwise
 * keep its restart out. */
static pthread_mutex_t list_mutex = PTHREAD_MUTEX_INITIALIZER;
static trc_lock *first_lock;

static void lock_list(void) {
    pthread_mutex_lock(&list_mutex);
}

static void unlock_list(void) {
    pthread_mutex_unlock(&list_mutex);
}

static void forget_locks(void) {
    for (; first_lock != NULL; first_lock = first_lock->next) {
        close(first_lock->descriptor);
        first_lock->folder = NULL;
    }
    unlock_list();
}

static void watch_forks(void) {
    pthread_atfork(lock_list, unlock_list, forget_locks);
}

static trc_status open_lock(trc_lock *lock, const trc_folder *folder, const char *subfolder,
                            trc_error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    *lock = (trc_lock){0};
    lock_list();
    const trc_status status = trc_folder_open_subfolder(folder, subfolder, &lock->descriptor, error);
    if (status == TRC_OK) {
        lock->folder = folder;
        lock->next = first_lock;
        first_lock = lock;
    }
    unlock_list();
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
    struct stat locked;
    int code = TRC_CODE_OF(fstatat(folder->descriptor, lock->subfolder.text, &named, 0));
    if (code == 0)
        code = TRC_CODE_OF(fstat(lock->descriptor, &locked));
    if (code == 0 && named.st_ino == locked.st_ino)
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
    lock_list();
    trc_lock **link = &first_lock;
    while (*link != lock)
        link = &(*link)->next;
    *link = lock->next;
    close(lock->descriptor);
    lock->folder = NULL;
    unlock_list();
}
