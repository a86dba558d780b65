/* How the core reports failure. */
#ifndef TRC_STATUS_H
#define TRC_STATUS_H

#include "base/limits.h"

typedef enum {
    TRC_OK,
    TRC_BAD_ARGUMENT,
    TRC_NOT_FOUND,   /* the trial has no such tensor, step or worker */
    TRC_NOT_A_TRIAL, /* the folder is something else */
    TRC_DAMAGED,
    TRC_TOO_LARGE, /* the trial as a whole is past a limit; one file or record that is counts as damage */
    TRC_IO_ERROR,
    TRC_EXISTS,
    TRC_OUTDATED,  /* what is known of the trial no longer fits its files: see trc_query.wants_reload */
    TRC_PENDING,   /* a rule has to wait for data: see checks/job.h */
    TRC_NO_MEMORY, /* comes with no message: see trc_error_message */
} trc_status;

/* Owned by the caller, and written only on failure. */
typedef struct {
    char message[1024];
} trc_error;

__attribute__((format(printf, 2, 3))) void trc_error_set(trc_error *error, const char *format, ...);
__attribute__((format(printf, 2, 3))) void trc_error_append(trc_error *error, const char *format, ...);

/* The text to show for a failure. It lives as long as `error`. */
const char *trc_error_message(trc_status status, const trc_error *error);

/* The name that hosts give to a status, such as "not_found". */
const char *trc_status_code(trc_status status);

/* Evaluates to `status`. A macro, so that static analysis sees which status that is. */
#define TRC_FAIL(error, status, ...) (trc_error_set((error), __VA_ARGS__), (status))

#define TRC_TRY(call)                                                                                        \
    do {                                                                                                     \
        const trc_status tried_ = (call);                                                                    \
        if (tried_ != TRC_OK)                                                                                \
            return tried_;                                                                                   \
    } while (0)

#endif
