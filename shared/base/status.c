#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void trc_error_set(trc_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

void trc_error_append(trc_error *error, const char *format, ...) {
    const size_t used = strlen(error->message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message + used, sizeof error->message - used, format, arguments);
    va_end(arguments);
}

const char *trc_error_message(trc_status status, const trc_error *error) {
    return status == TRC_NO_MEMORY ? "Out of memory." : error->message;
}

const char *trc_status_code(trc_status status) {
    static const char *const codes[] = {
        [TRC_OK] = "ok",
        [TRC_BAD_ARGUMENT] = "bad_argument",
        [TRC_NOT_FOUND] = "not_found",
        [TRC_NOT_A_TRIAL] = "not_a_trial",
        [TRC_DAMAGED] = "damaged",
        [TRC_TOO_LARGE] = "too_large",
        [TRC_IO_ERROR] = "unreadable",
        [TRC_EXISTS] = "exists",
        [TRC_OUTDATED] = "outdated",
        [TRC_PENDING] = "pending",
        [TRC_NO_MEMORY] = "out_of_memory",
    };
    return codes[status];
}
