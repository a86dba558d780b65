/* What all callers of the system share: trying again, and the wording of a failure. */
#ifndef TRC_SYSTEM_CALL_H
#define TRC_SYSTEM_CALL_H

#include "base/status.h"

#include <errno.h>
#include <stdbool.h>

/* Evaluates to the result of `call`, once that is not EINTR. On a network file system any call may give it.
 */
#define TRC_UNINTERRUPTED(call)                                                                              \
    __extension__({                                                                                          \
        __typeof__(call) result_;                                                                            \
        do                                                                                                   \
            result_ = (call);                                                                                \
        while (result_ < 0 && errno == EINTR);                                                               \
        result_;                                                                                             \
    })

void trc_pause(int milliseconds);

/* After a pause that grows with the failures; or false, once they are too many. It leaves errno alone. */
bool trc_may_try_again(int failures);

/* The same for ESTALE too, which NFS gives when another machine has replaced a file that it remembers. */
#define TRC_RETRY(call)                                                                                      \
    __extension__({                                                                                          \
        __typeof__(call) outcome_;                                                                           \
        for (int stale_ = 1; (outcome_ = (call)) < 0 &&                                                      \
                             (errno == EINTR || (errno == ESTALE && trc_may_try_again(stale_++)));)          \
            continue;                                                                                        \
        outcome_;                                                                                            \
    })

/* A descriptor stays stale. So this repeats `work` that opens its file anew, and gives 0 or an errno value.
 */
#define TRC_UNTIL_FRESH(work)                                                                                \
    __extension__({                                                                                          \
        int code_;                                                                                           \
        for (int failures_ = 1; (code_ = (work)) == ESTALE && trc_may_try_again(failures_); failures_++)     \
            continue;                                                                                        \
        code_;                                                                                               \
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
