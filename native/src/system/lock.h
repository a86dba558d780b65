/* A lock on a trial's folder or on one inside it, which lasts until it is released or its process dies.
 * Where the file system has no flock, taking one always succeeds. */
#ifndef TRC_LOCK_H
#define TRC_LOCK_H

#include "system/folder.h"

/* All zeros is none. One that is held stays where it is in memory. */
typedef struct trc_lock {
    const trc_folder *folder;
    trc_path subfolder;
    int descriptor;
    struct trc_lock *next;
} trc_lock;

typedef enum { TRC_LOCK_SHARED, TRC_LOCK_ALONE, TRC_LOCK_ALONE_IN_TURN } trc_lock_kind;

/* Creates the subfolder as needed. Only the last kind waits; the others fail with TRC_EXISTS, and no message.
 * The caller releases `lock`, after a failure too. */
trc_status trc_lock_take(trc_lock *lock, const trc_folder *folder, const char *subfolder, trc_lock_kind kind,
                         trc_error *error);

/* Fails if what was locked has been deleted or moved, so that the lock keeps no other job out. */
trc_status trc_lock_check(const trc_lock *lock, trc_error *error);

void trc_lock_release(trc_lock *lock);

#endif
