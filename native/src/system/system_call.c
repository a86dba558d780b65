#include "system/system_call.h"

#include <string.h>

static const char *remedy_for(int code) {
    switch (code) {
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
        return "Free some space, or record fewer tensors or steps.";
    case EACCES:
    case EPERM:
    case EROFS:
        return "Choose a folder that you may write to.";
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
