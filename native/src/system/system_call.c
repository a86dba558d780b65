#include "system/system_call.h"

#include <string.h>
#include <time.h>

void trc_pause(int milliseconds) {
    struct timespec left = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    TRC_UNINTERRUPTED(nanosleep(&left, &left));
}

bool trc_may_try_again(int failures) {
    enum { MOST_FAILURES = 10 }; /* which takes a second */
    const int code = errno;
    if (failures < MOST_FAILURES)
        trc_pause(1 << failures);
    errno = code;
    return failures < MOST_FAILURES;
}

#define ON_A_BUCKET                                                                                          \
    "A mounted bucket may be unable to rename or append. Record to a disk and copy the trial, or use watch " \
    "or "                                                                                                    \
    "a hook, which publish whole files."

static const char *remedy_for(int code) {
    switch (code) {
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
        return "Free some space, or record fewer tensors or steps.";
    case EACCES:
    case EROFS:
        return "Choose a folder that you may write to.";
    case EPERM:
        return "Choose a folder that you may write to. " ON_A_BUCKET;
    case ENOSYS:
    case ENOTSUP:
    case EXDEV:
        return ON_A_BUCKET;
    case ESTALE:
        return "Another machine may have deleted the folder. Check it, and its server.";
    case EEXIST:
    case ENOTDIR:
        return "A file is in the way: choose another folder.";
    case EMFILE:
    case ENFILE:
        return "Close some files, or raise \"ulimit -n\".";
    default:
        return "Check the folder and its disk.";
    }
}

trc_status trc_status_of_code(int code, const char *folder, const char *file, const char *done,
                              trc_error *error) {
    if (code == 0 || code == ENOMEM)
        return code == 0 ? TRC_OK : TRC_NO_MEMORY;
    char reason[128] = "unknown error";
    (void)strerror_r(code, reason, sizeof reason);
    return TRC_FAIL(error, TRC_IO_ERROR, "%s%s%s: cannot be %s (%s). %s", folder, file[0] != '\0' ? "/" : "",
                    file, done, reason, remedy_for(code));
}
