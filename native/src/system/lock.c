#define _DARWIN_C_SOURCE /* NOLINT: for flock */

#include "system/lock.h"

#include "system/system_call.h"

#include <fcntl.h>
#include <pthread.h>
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

static void use_list(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    lock_list();
}

/* Gives 0 or an errno value. */
static int open_lock(trc_lock *lock, const trc_folder *folder, const char *path, int flags) {
    *lock = (trc_lock){0};
    use_list();
    const int code = trc_folder_open_within(folder, path, flags, &lock->descriptor);
    struct stat facts = {0};
    if (code == 0) {
        TRC_RETRY(fstat(lock->descriptor, &facts));
        lock->device = facts.st_dev;
        lock->inode = facts.st_ino;
        lock->folder = folder;
        lock->next = first_lock;
        first_lock = lock;
    }
    unlock_list();
    return code;
}

static bool is_refused(int descriptor, int operation) {
    return TRC_CODE_OF(flock(descriptor, operation)) == EWOULDBLOCK;
}

trc_status trc_lock_take(trc_lock *lock, const trc_folder *folder, const char *subfolder, trc_lock_kind kind,
                         trc_error *error) {
    const int code = open_lock(lock, folder, subfolder, O_RDONLY | O_DIRECTORY);
    TRC_TRY(trc_status_of_code(code, folder->path, subfolder, "written", error));
    return is_refused(lock->descriptor, kind == TRC_LOCK_SHARED ? LOCK_SH | LOCK_NB : LOCK_EX) ? TRC_EXISTS
                                                                                               : TRC_OK;
}

int trc_lock_new_file(trc_lock *lock, const trc_folder *folder, const char *path) {
    const int code = open_lock(lock, folder, path, O_RDWR | O_CREAT | O_EXCL);
    lock->is_pending = code == 0;
    trc_lock_retry(lock);
    return code;
}

void trc_lock_retry(trc_lock *lock) {
    lock->is_pending = lock->is_pending && is_refused(lock->descriptor, LOCK_EX | LOCK_NB);
}

bool trc_lock_is_held(int descriptor) {
    if (is_refused(descriptor, LOCK_SH | LOCK_NB))
        return true;
    TRC_RETRY(flock(descriptor, LOCK_UN));
    return false;
}

bool trc_lock_is_held_here(int descriptor) {
    struct stat wanted;
    bool is_held = false;
    const int result = TRC_RETRY(fstat(descriptor, &wanted));
    if (result != 0)
        return false;
    use_list();
    for (const trc_lock *lock = first_lock; lock != NULL && !is_held; lock = lock->next)
        is_held = lock->device == wanted.st_dev && lock->inode == wanted.st_ino;
    unlock_list();
    return is_held;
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
