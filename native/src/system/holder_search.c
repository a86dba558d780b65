#include "system/holder_search.h"

#include "base/text.h"
#include "system/lock.h"
#include "system/system_call.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    trc_onlooker onlooker;
    const trc_folder *folder;
} native_onlooker;

static trc_status read_from_kernel(trc_onlooker *onlooker, const char *path, char *text, size_t size) {
    (void)onlooker;
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return errno == ENOENT ? TRC_NOT_FOUND : TRC_IO_ERROR;
    const ssize_t count = read(descriptor, text, size - 1);
    close(descriptor);
    text[count > 0 ? count : 0] = '\0';
    return count > 0 ? TRC_OK : TRC_IO_ERROR;
}

static bool is_this_folder(trc_onlooker *onlooker, const char *path) {
    struct stat own;
    struct stat other;
    return stat(path, &other) == 0 && fstat(((native_onlooker *)onlooker)->folder->descriptor, &own) == 0 &&
           own.st_dev == other.st_dev && own.st_ino == other.st_ino;
}

static native_onlooker onlooker_at(const trc_folder *folder) {
    native_onlooker own = {{.read = read_from_kernel, .is_this_folder = is_this_folder}, folder};
    char host[sizeof own.onlooker.self.host] = "";
    (void)gethostname(host, sizeof host - 1);
    struct stat space;
    trc_onlooker_identify(&own.onlooker, host, getuid(),
                          stat("/proc/self/ns/pid", &space) == 0 ? (int64_t)space.st_ino : 0);
    return own;
}

trc_holder trc_holder_for(const trc_folder *folder) {
    trc_holder self = onlooker_at(folder).onlooker.self;
    if (self.process == 0)
        self.process = getpid();
    char real[PATH_MAX];
    if (realpath(folder->path, real) != NULL && strlen(real) < sizeof self.folder && trc_text_is_utf8(real))
        memcpy(self.folder, real, strlen(real) + 1);
    return self;
}

static int sight_once(const trc_folder *folder, const char *path, trc_sighting *sighting) {
    sighting->size = 0;
    sighting->is_locked = sighting->is_held_here = false;
    const int descriptor =
        TRC_UNINTERRUPTED(openat(folder->descriptor, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    sighting->exists = descriptor >= 0;
    if (descriptor < 0)
        return trc_code_unless_missing(errno);
    sighting->is_held_here = trc_lock_is_held_here(descriptor);
    sighting->is_locked = trc_lock_is_held(descriptor);
    ssize_t count = 0;
    while ((count =
                TRC_UNINTERRUPTED(pread(descriptor, sighting->bytes + sighting->size,
                                        sizeof sighting->bytes - sighting->size, (off_t)sighting->size))) > 0)
        sighting->size += (size_t)count;
    /* SMB lets no one else read a file that is locked. */
    const int code = count == 0 || (errno == EACCES && sighting->is_locked) ? 0 : errno;
    close(descriptor);
    return code;
}

int trc_sight(const trc_folder *folder, const char *path, trc_sighting *sighting) {
    return TRC_UNTIL_FRESH(sight_once(folder, path, sighting));
}

bool trc_sightings_agree(const trc_sighting *left, const trc_sighting *right) {
    return left->exists == right->exists && left->size == right->size &&
           memcmp(left->bytes, right->bytes, left->size) == 0;
}

static trc_status judge(trc_onlooker *onlooker, const char *path, trc_finding *found) {
    const trc_sighting *last = &found->last;
    const trc_status status = trc_holder_decode((trc_span){last->bytes, last->size}, &found->holder);
    /* A lease has its text before it has its name, so one without is what a crash left. */
    const bool is_wreck =
        status == TRC_DAMAGED && !last->is_locked && !trc_text_ends_with(path, TRC_UNFINISHED_SUFFIX);
    if (last->is_held_here)
        found->state = TRC_HOLDER_ALIVE;
    else if (!last->exists || is_wreck)
        found->state = TRC_HOLDER_GONE;
    else if (trc_onlooker_is(onlooker, &found->holder)) /* before an exec, or by another copy of this code */
        found->state = last->is_locked ? TRC_HOLDER_ALIVE : TRC_HOLDER_GONE;
    else
        found->state = trc_onlooker_judge(onlooker, &found->holder);
    return status == TRC_DAMAGED ? TRC_OK : status;
}

trc_status trc_find_holder(const trc_folder *folder, const char *path, bool waits, trc_finding *found,
                           trc_error *error) {
    native_onlooker own = onlooker_at(folder);
    trc_sighting first;
    found->is_only_locked = false;
    for (int looks = 0;; looks++) {
        TRC_TRY(trc_status_of_code(trc_sight(folder, path, &found->last), folder->path, path, "read", error));
        TRC_TRY(judge(&own.onlooker, path, found));
        if (looks == 0)
            first = found->last;
        if (found->state == TRC_HOLDER_UNKNOWN && !trc_sightings_agree(&first, &found->last))
            found->state = TRC_HOLDER_ALIVE;
        if (found->state != TRC_HOLDER_UNKNOWN)
            return TRC_OK;
        /* A draft gets its text at once. */
        if (!waits || looks == (first.size > 0 ? TRC_LOOKS_AT_SILENCE : TRC_BEAT_MS / TRC_LOOK_MS))
            break;
        trc_pause(TRC_LOOK_MS);
    }
    found->is_only_locked = found->last.is_locked;
    if (found->is_only_locked)
        found->state = TRC_HOLDER_ALIVE;
    return TRC_OK;
}
