#define _DARWIN_C_SOURCE /* NOLINT: for pthread_cond_timedwait_relative_np */

#include "system/lease.h"

#include "system/system_call.h"
#include "system/thread.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static int64_t microseconds_on(clockid_t clock) {
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Holding */

static bool is_own(const trc_lease *lease, const uint8_t *file, size_t size) {
    return size >= lease->line.count && memcmp(file, lease->line.items, lease->line.count) == 0;
}

/* A failure to read proves nothing. */
static bool confirm(trc_lease *lease) {
    trc_sighting seen;
    if (!lease->is_lost && trc_sight(lease->folder, lease->path.text, &seen) == 0) {
        const bool is_unreadable = seen.is_held_here && seen.is_locked && seen.size == 0;
        if (is_own(lease, seen.bytes, seen.size) || is_unreadable)
            lease->confirmed_at = microseconds_on(CLOCK_MONOTONIC);
        else
            lease->is_lost = true;
    }
    return !lease->is_lost;
}

/* Other machines see what was written to a file once any descriptor that could write it is closed. That costs
 * a local disk nothing, as fsync would. */
static void show_to_others(const trc_folder *folder, const char *path) {
    const int descriptor = TRC_RETRY(openat(folder->descriptor, path, O_WRONLY | O_CLOEXEC));
    if (descriptor >= 0)
        close(descriptor);
}

static bool write_beat(const trc_lease *lease, int descriptor, uint64_t count) {
    char text[24];
    const int size = snprintf(text, sizeof text, "%" PRIu64 "\n", count);
    return pwrite(descriptor, text, (size_t)size, (off_t)lease->line.count) == size;
}

/* One opening both confirms and beats, which spares a cluster's metadata server. Nor would the lock's own
 * descriptor do: it fails for good once NFS or Lustre has taken this machine for dead. */
static bool beat_by_name(trc_lease *lease, uint64_t count) {
    const int descriptor = TRC_RETRY(openat(lease->folder->descriptor, lease->path.text, O_RDWR | O_CLOEXEC));
    if (descriptor < 0)
        return false;
    const int64_t now = microseconds_on(CLOCK_MONOTONIC);
    uint8_t line[TRC_MAX_LEASE_SIZE];
    const ssize_t size = pread(descriptor, line, sizeof line, 0);
    const bool has_beaten =
        size > 0 && is_own(lease, line, (size_t)size) && write_beat(lease, descriptor, count);
    close(descriptor);
    if (has_beaten)
        lease->confirmed_at = now;
    return has_beaten;
}

static void beat(trc_lease *lease, uint64_t count) {
    /* SMB lets only the lock's descriptor at the file. */
    if (!beat_by_name(lease, count) && confirm(lease) && write_beat(lease, lease->lock.descriptor, count))
        show_to_others(lease->folder, lease->path.text);
    trc_lock_retry(&lease->lock);
}

/* Not by the time of day, which may be set back. False once the lease is ending. */
static bool await_beat(trc_lease *lease) {
    struct timespec limit = {0};
    pthread_mutex_lock(&lease->mutex);
#ifdef __APPLE__
    limit.tv_sec = TRC_BEAT_MS / 1000;
    if (!lease->is_ending)
        pthread_cond_timedwait_relative_np(&lease->ending, &lease->mutex, &limit);
#else
    clock_gettime(CLOCK_MONOTONIC, &limit);
    limit.tv_sec += TRC_BEAT_MS / 1000;
    if (!lease->is_ending)
        pthread_cond_timedwait(&lease->ending, &lease->mutex, &limit);
#endif
    const bool goes_on = !lease->is_ending;
    pthread_mutex_unlock(&lease->mutex);
    return goes_on;
}

static void *keep_beating(void *argument) {
    trc_lease *lease = argument;
    for (uint64_t count = 1; !lease->is_lost && await_beat(lease); count++)
        beat(lease, count);
    return NULL;
}

static trc_status start_beating(trc_lease *lease, trc_error *error) {
    pthread_condattr_t settings;
    pthread_condattr_init(&settings);
#ifndef __APPLE__
    pthread_condattr_setclock(&settings, CLOCK_MONOTONIC);
#endif
    pthread_cond_init(&lease->ending, &settings);
    pthread_condattr_destroy(&settings);
    lease->is_beating = trc_start_thread(&lease->thread, keep_beating, lease);
    if (lease->is_beating)
        return TRC_OK;
    pthread_cond_destroy(&lease->ending);
    return TRC_FAIL(error, TRC_IO_ERROR,
                    "%s: the lock's thread cannot be started. Check the limit on threads.",
                    lease->folder->path);
}

static void stop_beating(trc_lease *lease) {
    pthread_mutex_lock(&lease->mutex);
    lease->is_ending = true;
    pthread_cond_signal(&lease->ending);
    pthread_mutex_unlock(&lease->mutex);
    pthread_join(lease->thread, NULL);
    pthread_cond_destroy(&lease->ending);
}

/* Cheap, since NFS answers from its cache. For that reason it is not enough after a silence. */
static bool seems_held(const trc_lease *lease) {
    struct stat named;
    return !lease->is_lost && microseconds_on(CLOCK_MONOTONIC) - lease->confirmed_at < 2000L * TRC_BEAT_MS &&
           fstatat(lease->folder->descriptor, lease->path.text, &named, 0) == 0 &&
           named.st_ino == lease->lock.inode;
}

trc_status trc_lease_check(trc_lease *lease, trc_error *error) {
    if (lease->lock.folder == NULL || seems_held(lease) || confirm(lease))
        return TRC_OK;
    trc_sighting seen;
    trc_holder other;
    if (trc_sight(lease->folder, lease->path.text, &seen) == 0 &&
        trc_holder_decode((trc_span){seen.bytes, seen.size}, &other) == TRC_OK)
        return TRC_FAIL(
            error, TRC_IO_ERROR,
            "%s: process %" PRId64 " on %s has taken this job's place. Either this job was "
            "suspended, or its lock has been deleted or moved. Run one job in a folder at a time.",
            lease->folder->path, other.process, other.host);
    return TRC_FAIL(error, TRC_IO_ERROR,
                    "%s/%s has been deleted or moved, and another job may be recording in its place. Stop a "
                    "job before you clear its folder.",
                    lease->folder->path, lease->path.text);
}

/* Closed first, since NFS keeps a deleted file under another name while it is open. */
static void remove_file(trc_lease *lease, const char *path) {
    trc_lock_release(&lease->lock);
    TRC_RETRY(unlinkat(lease->folder->descriptor, path, 0));
}

void trc_lease_release(trc_lease *lease) {
    if (lease->folder == NULL)
        return;
    if (lease->is_beating)
        stop_beating(lease);
    if (lease->lock.folder != NULL && confirm(lease))
        remove_file(lease, lease->path.text);
    trc_lock_release(&lease->lock);
    trc_folder_remove_if_empty(lease->folder, TRC_LEASES_FOLDER);
    pthread_mutex_destroy(&lease->mutex);
    free(lease->line.items);
    lease->folder = NULL;
}

/* Taking */

/* NFS may go on showing its holder the file that was replaced, so that one must tell it too. */
static void revoke_from_holder(const trc_lease *lease) {
    const int descriptor =
        TRC_RETRY(openat(lease->folder->descriptor, lease->path.text, O_WRONLY | O_TRUNC | O_CLOEXEC));
    if (descriptor >= 0)
        close(descriptor);
}

/* Gives 0 or an errno value, which is EAGAIN if the lease's file is no longer as it was seen. */
static int put_in_place(trc_lease *lease, const char *draft, const trc_sighting *seen) {
    const int base = lease->folder->descriptor;
    const ssize_t count = TRC_RETRY(pwrite(lease->lock.descriptor, lease->line.items, lease->line.count, 0));
    if (count != (ssize_t)lease->line.count)
        return count < 0 ? errno : ENOSPC;
    show_to_others(lease->folder, draft);
    trc_sighting now;
    const int code = trc_sight(lease->folder, lease->path.text, &now);
    if (code != 0 || !trc_sightings_agree(seen, &now))
        return code != 0 ? code : EAGAIN;
    if (now.exists)
        revoke_from_holder(lease);
    return TRC_CODE_OF(renameat(base, draft, base, lease->path.text));
}

static trc_status require_no_holder(const trc_folder *folder, const char *path, trc_finding *rival,
                                    trc_error *error) {
    TRC_TRY(trc_find_holder(folder, path, true, rival, error));
    return rival->state == TRC_HOLDER_ALIVE ? TRC_EXISTS : TRC_OK;
}

/* Only one process can create the draft, on NFS too, so rivals replace the file one at a time. */
static trc_status try_to_take(trc_lease *lease, trc_finding *rival, bool *is_taken, trc_error *error) {
    const trc_folder *folder = lease->folder;
    char draft[sizeof lease->path + sizeof TRC_UNFINISHED_SUFFIX];
    snprintf(draft, sizeof draft, "%s" TRC_UNFINISHED_SUFFIX, lease->path.text);
    TRC_TRY(require_no_holder(folder, lease->path.text, rival, error));
    int code = trc_lock_new_file(&lease->lock, folder, draft);
    if (code == EEXIST) {
        TRC_TRY(require_no_holder(folder, draft, rival, error));
        code = rival->last.exists ? TRC_CODE_OF(unlinkat(folder->descriptor, draft, 0)) : 0;
        code = trc_code_unless_missing(code);
    } else if (code == 0) {
        code = put_in_place(lease, draft, &rival->last);
        *is_taken = code == 0;
        if (code != 0)
            remove_file(lease, draft);
    }
    return trc_status_of_code(code == EAGAIN ? 0 : code, folder->path, lease->path.text, "written", error);
}

trc_status trc_lease_take(trc_lease *lease, const trc_folder *folder, const char *path, bool keeps_digest,
                          trc_finding *rival, trc_error *error) {
    enum { MOST_TRIES = 8 };
    *lease = (trc_lease){.folder = folder, .mutex = PTHREAD_MUTEX_INITIALIZER};
    snprintf(lease->path.text, sizeof lease->path.text, "%s", path);
    trc_holder self = trc_holder_for(folder);
    self.keeps_digest = keeps_digest;
    self.serial = microseconds_on(CLOCK_REALTIME);
    TRC_TRY(trc_holder_encode(&self, &lease->line));
    bool is_taken = false;
    for (int tries = 0; !is_taken && tries < MOST_TRIES; tries++)
        TRC_TRY(try_to_take(lease, rival, &is_taken, error));
    if (!is_taken)
        return TRC_EXISTS;
    /* Some mounted buckets show nothing of a file until it is closed. */
    trc_sighting seen;
    const int code = trc_sight(folder, path, &seen);
    TRC_TRY(
        trc_status_of_code(code != 0 || confirm(lease) ? code : ENOTSUP, folder->path, path, "read", error));
    return start_beating(lease, error);
}
