#include "command/framework/host.h"

#include "base/json_text.h"
#include "base/text.h"

#include <string.h>

trc_status trc_arguments_encode(const trc_argument *arguments, char **text, trc_span *payload) {
    trc_json json = trc_json_begin();
    *payload = (trc_span){0};
    for (const trc_argument *each = arguments; each->key != NULL || each->payload.bytes != NULL; each++) {
        if (each->key == NULL)
            *payload = each->payload;
        else if (each->text != NULL)
            trc_json_add_text(&json, json.root, each->key, each->text);
        else if (each->json != NULL)
            trc_json_add_copy(&json, json.root, each->key, each->json);
        else if (each->is_number)
            trc_json_add_number(&json, json.root, each->key, each->number);
        else if (each->flag)
            trc_json_add_bool(&json, json.root, each->key, true);
    }
    return trc_json_finish(&json, text);
}

const char *trc_host_reason(const char *name) {
    static const char *const reasons[][2] = {
        {"EACCES", "permission denied"},
        {"EADDRINUSE", "address already in use"},
        {"EBADF", "bad file descriptor"},
        {"EBUSY", "resource busy or locked"},
        {"EDQUOT", "disk quota exceeded"},
        {"EEXIST", "file already exists"},
        {"EFBIG", "file too large"},
        {"EINVAL", "invalid argument"},
        {"EIO", "i/o error"},
        {"EISDIR", "illegal operation on a directory"},
        {"ELOOP", "too many symbolic links encountered"},
        {"EMFILE", "too many open files"},
        {"ENAMETOOLONG", "name too long"},
        {"ENOENT", "no such file or directory"},
        {"ENOSPC", "no space left on device"},
        {"ENOTDIR", "not a directory"},
        {"ENOTEMPTY", "directory not empty"},
        {"EPERM", "operation not permitted"},
        {"EPIPE", "broken pipe"},
        {"EROFS", "read-only file system"},
        {"ESPIPE", "invalid seek"},
        {"ESTALE", "stale file handle"},
    };
    for (size_t i = 0; i < TRC_COUNT_OF(reasons); i++)
        if (strcmp(name, reasons[i][0]) == 0)
            return reasons[i][1];
    return name;
}

static trc_status failure_of(const char *reply, trc_error *error) {
    for (trc_status status = TRC_BAD_ARGUMENT; status <= TRC_NO_MEMORY; status++) {
        const char *rest = trc_text_after(reply, trc_status_code(status));
        if (rest != NULL && rest[0] == ' ')
            return TRC_FAIL(error, status, "%s", trc_host_reason(rest + 1));
    }
    return TRC_FAIL(error, TRC_IO_ERROR, "%s", reply);
}

trc_status trc_host_act(trc_host *host, const trc_argument *arguments, trc_bytes *reply, trc_error *error) {
    TRC_SCOPED(trc_bytes) unwanted = {0};
    reply = reply != NULL ? reply : &unwanted;
    reply->count = 0;
    char *action = NULL;
    trc_span payload;
    TRC_TRY(trc_arguments_encode(arguments, &action, &payload));
    const bool is_done = host->act(host, action, payload, reply);
    cJSON_free(action);
    TRC_TRY(TRC_ARRAY_ADD(reply, '\0'));
    reply->count--;
    return is_done ? TRC_OK : failure_of((const char *)reply->items, error);
}

trc_status trc_host_act_for_json(trc_host *host, const trc_argument *arguments, trc_json *reply,
                                 trc_error *error) {
    TRC_SCOPED(trc_bytes) text = {0};
    TRC_TRY(trc_host_act(host, arguments, &text, error));
    size_t fault = 0;
    const trc_status status = trc_json_parse_value(trc_span_of(&text), &reply->root, &fault);
    return status == TRC_OK ? TRC_OK
                            : TRC_FAIL(error, status, "The reply to %s is not JSON.", arguments[0].text);
}

/* 0 if the host fails. */
static double number_from(trc_host *host, const char *action) {
    TRC_SCOPED(trc_json) reply = {0};
    trc_error unused;
    return TRC_ACT_FOR_JSON(host, &reply, &unused, action, {0}) == TRC_OK ? reply.root->valuedouble : 0;
}

double trc_host_now(trc_host *host) {
    return number_from(host, "now");
}

void trc_host_sleep(trc_host *host, double seconds) {
    trc_error unused;
    (void)TRC_ACT(host, NULL, &unused, "sleep", {"seconds", TRC_NUMBER(seconds)});
}

void trc_host_hold_signals(trc_host *host) {
    trc_error unused;
    (void)TRC_ACT(host, NULL, &unused, "holdSignals", {0});
}

int trc_host_signal(trc_host *host) {
    return (int)number_from(host, "signal");
}

trc_status trc_host_match(trc_host *host, const char *pattern, const trc_texts *names, trc_bytes *found,
                          trc_error *reason) {
    TRC_SCOPED(trc_bytes) joined = {0};
    for (size_t i = 0; i < names->count; i++)
        TRC_TRY(trc_bytes_append(&joined, names->items[i], strlen(names->items[i]) + 1));
    return TRC_ACT(host, found, reason, "match", {"pattern", .text = pattern},
                   {.payload = trc_span_of(&joined)});
}

trc_status trc_host_keep_matches(trc_host *host, const char *pattern, trc_texts *names, trc_error *error) {
    TRC_SCOPED(trc_bytes) found = {0};
    trc_error reason = {""};
    const trc_status status = trc_host_match(host, pattern, names, &found, &reason);
    if (status != TRC_OK) {
        TRC_SCOPED(trc_prose) quoted = {0};
        trc_prose_add_json_text(&quoted, pattern, strlen(pattern));
        return TRC_FAIL(error, status, "%s is not a valid pattern: %s.", trc_prose_text(&quoted),
                        reason.message);
    }
    size_t kept = 0;
    for (size_t i = 0; i < found.count; i++)
        if (found.items[i])
            names->items[kept++] = names->items[i];
    names->count = kept;
    return TRC_OK;
}
