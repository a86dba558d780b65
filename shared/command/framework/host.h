/* What the command needs of the program that runs it. The hosts are wasm/cli/ and trialscope/_command/.
 *
 * An action is a JSON object such as {"action":"readFile","path":"a.json"}, with bytes beside it, and its
 * reply is bytes. So a new one is a TRC_ACT in C and one function in each host. A host that meets a system
 * error gives the error's name, such as "ENOENT", and the core words it.
 *
 * A signal ends the process at once, after the host has removed what is unfinished (see save.h). */
#ifndef TRC_HOST_H
#define TRC_HOST_H

#include "base/json.h"
#include "base/scoped.h"
#include "fetch/query.h"

typedef struct trc_host trc_host;

/* The first member of a host's own struct. Each function is given an empty buffer, and may put bytes there.
 */
struct trc_host {
    /* False after a failure. `reply` is then a status's code, a space and a message. */
    bool (*act)(trc_host *host, const char *action, trc_span payload, trc_bytes *reply);
    /* Serves a request whose path is one on disk. False after a failure, and `reply` is then the error's
     * name. */
    bool (*read_disk)(trc_host *host, const trc_request *request, trc_bytes *reply);
    trc_trial *(*new_trial)(const char *location); /* as trc_trial_new */
};

/* One member of an action, or of a request to the reader. It is left out if it has no value, or is false. */
typedef struct {
    const char *key;
    const char *text;
    const cJSON *json;
    bool flag, is_number;
    double number;
    trc_span payload; /* the bytes beside the JSON; such an argument has no key */
} trc_argument;

/* As in {"step", TRC_NUMBER(3)}. */
#define TRC_NUMBER(value) .is_number = true, .number = (double)(value)

/* The JSON of arguments that end with an empty one. The caller frees *text with cJSON_free. */
trc_status trc_arguments_encode(const trc_argument *arguments, char **text, trc_span *payload);

/* As in TRC_ACT(host, &bytes, error, "readFile", {"path", .text = path}). It replaces the content of `reply`,
 * and puts a NUL after that. `reply` may be NULL. With no arguments, give {0}. */
#define TRC_ACT(host, reply, error, action, ...)                                                             \
    trc_host_act((host), (const trc_argument[]){{"action", .text = (action)}, __VA_ARGS__, {0}}, (reply),    \
                 (error))

trc_status trc_host_act(trc_host *host, const trc_argument *arguments, trc_bytes *reply, trc_error *error);

/* The same for a reply that is JSON. `reply` must be all zeros. */
#define TRC_ACT_FOR_JSON(host, reply, error, action, ...)                                                    \
    trc_host_act_for_json((host), (const trc_argument[]){{"action", .text = (action)}, __VA_ARGS__, {0}},    \
                          (reply), (error))

trc_status trc_host_act_for_json(trc_host *host, const trc_argument *arguments, trc_json *reply,
                                 trc_error *error);

/* The words for a system error's name, such as "permission denied". Any other text is given back. */
const char *trc_host_reason(const char *name);

/* Seconds since 1970. */
double trc_host_now(trc_host *host);
void trc_host_sleep(trc_host *host, double seconds);

/* Sets a byte in `found` for each name: 1 if a Python regular expression is found in it. If that is invalid,
 * it fails with TRC_BAD_ARGUMENT and only the reason. */
trc_status trc_host_match(trc_host *host, const char *pattern, const trc_texts *names, trc_bytes *found,
                          trc_error *reason);

/* Keeps those of `names` in which it is found, and fails with a whole message. */
trc_status trc_host_keep_matches(trc_host *host, const char *pattern, trc_texts *names, trc_error *error);

/* From now on the first SIGINT or SIGTERM is only noted, and the second ends the process. */
void trc_host_hold_signals(trc_host *host);

/* The number of the signal that has been noted, or 0. */
int trc_host_signal(trc_host *host);

#endif
