#include "lock.h"

#include "system_call.h"

#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

trc_status trc_lock_take(trc_lock *lock, const trc_folder *folder, const char *subfolder, trc_lock_kind kind,
                         trc_error *error) {
    static const int operations[] = {[TRC_LOCK_SHARED] = LOCK_SH | LOCK_NB,
                                     [TRC_LOCK_ALONE] = LOCK_EX | LOCK_NB,
                                     [TRC_LOCK_ALONE_IN_TURN] = LOCK_EX};
    *lock = (trc_lock){0};
    TRC_TRY(trc_folder_open_subfolder(folder, subfolder, &lock->descriptor, error));
    lock->folder = folder;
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
    TRC_RETRY(flock(lock->descriptor, LOCK_UN)); /* closing is not enough while a forked child has a copy */
    close(lock->descriptor);
    lock->folder = NULL;
}
