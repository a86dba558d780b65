/* What all callers of the system share: trying again after a signal, and the wording of a failure. */
#ifndef TRC_SYSTEM_CALL_H
#define TRC_SYSTEM_CALL_H

#include "base/status.h"

#include <errno.h>

/* Evaluates to the result of `call`, once that is not EINTR. On a network file system any call may give it.
 */
#define TRC_RETRY(call)                                                                                      \
    __extension__({                                                                                          \
        __typeof__(call) result_;                                                                            \
        do                                                                                                   \
            result_ = (call);                                                                                \
        while (result_ < 0 && errno == EINTR);                                                               \
        result_;                                                                                             \
    })

/* Evaluates to 0 or an errno value. */
#define TRC_CODE_OF(call) (TRC_RETRY(call) >= 0 ? 0 : errno)

static inline int trc_code_unless_missing(int code) {
    return code == ENOENT || code == ENOTDIR ? 0 : code;
}

/* TRC_OK for the code 0. Otherwise "FOLDER/FILE: cannot be `done`", with the cause and a remedy. */
trc_status trc_status_of_code(int code, const char *folder, const char *file, const char *done,
                              trc_error *error);

#endif
