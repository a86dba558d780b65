/* The sole right to something in a folder, which holds across machines, with or without working locks.
 *
 * It is a locked file that names its holder, and that a thread changes at every beat. A holder that has died
 * or fallen silent loses it to the next comer, and learns of that from trc_lease_check. */
#ifndef TRC_LEASE_H
#define TRC_LEASE_H

#include "system/holder_search.h"
#include "system/lock.h"

#include <pthread.h>
#include <stdatomic.h>

/* All zeros is none. One that is held stays where it is in memory. */
typedef struct {
    const trc_folder *folder;
    trc_path path;
    trc_lock lock;
    trc_bytes line; /* the first of its file */
    atomic_bool is_lost;
    _Atomic int64_t confirmed_at;

    bool is_beating, is_ending;
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t ending;
} trc_lease;

/* `path` is in TRC_LEASES_FOLDER. TRC_EXISTS comes with no message, and `rival` then says who has it. The
 * caller releases `lease`, after a failure too. */
trc_status trc_lease_take(trc_lease *lease, const trc_folder *folder, const char *path, bool keeps_digest,
                          trc_finding *rival, trc_error *error);

/* Fails once its file has been deleted, moved or taken over. Any thread may call it. */
trc_status trc_lease_check(trc_lease *lease, trc_error *error);

void trc_lease_release(trc_lease *lease);

#endif
