/* A flock, which lasts until it is released or its process dies. Where the file system has none, taking one
 * always succeeds. One on a folder binds only this machine, so what must hold everywhere needs a lease. */
#ifndef TRC_LOCK_H
#define TRC_LOCK_H

#include "system/folder.h"

#include <sys/types.h>

/* All zeros is none. One that is held stays where it is in memory. */
typedef struct trc_lock {
    const trc_folder *folder;
    int descriptor;
    dev_t device;
    ino_t inode;
    bool is_pending; /* an onlooker had the file just then */
    struct trc_lock *next;
} trc_lock;

typedef enum { TRC_LOCK_SHARED, TRC_LOCK_ALONE_IN_TURN } trc_lock_kind;

/* Creates the subfolder as needed. The last kind waits; the other fails with TRC_EXISTS, and no message.
 * The caller releases `lock`, after a failure too. */
trc_status trc_lock_take(trc_lock *lock, const trc_folder *folder, const char *subfolder, trc_lock_kind kind,
                         trc_error *error);

/* Creates a file, open for writing as NFS requires, and locks it alone. Gives 0 or an errno value. */
int trc_lock_new_file(trc_lock *lock, const trc_folder *folder, const char *path);
void trc_lock_retry(trc_lock *lock);

/* Whether an open file is locked alone, as the system says; and by this process, whatever it says. */
bool trc_lock_is_held(int descriptor);
bool trc_lock_is_held_here(int descriptor);

void trc_lock_release(trc_lock *lock);

#endif
