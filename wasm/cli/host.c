/* The surface of the command's wasm module: command/framework/host.h as imports. module.ts is the other side.
 */
#include "command/main.h"

#ifdef __EMSCRIPTEN__
#include <emscripten.h>
#define EXPORT EMSCRIPTEN_KEEPALIVE
#define IMPORT(name) __attribute__((import_module("host"), import_name(#name)))
#else /* for the linter, which runs on the host */
#define EXPORT
#define IMPORT(name)
#endif

IMPORT(act) bool imported_act(const char *action, const uint8_t *payload, size_t size, trc_bytes *reply);
IMPORT(readDisk)
bool imported_read_disk(trc_request_kind kind, const char *path, double offset, double size,
                        trc_bytes *reply);

/* Gives its bytes, which stay as they are if it shrinks. NULL when out of memory. */
EXPORT uint8_t *resize_reply(trc_bytes *reply, size_t size) {
    reply->count = 0;
    if (TRC_ARRAY_OPEN(reply, 0, size + 1) == NULL) /* with room for a NUL */
        return NULL;
    reply->count = size;
    return reply->items;
}

static bool act(trc_host *host, const char *action, trc_span payload, trc_bytes *reply) {
    (void)host;
    return imported_act(action, payload.bytes, payload.size, reply);
}

static bool read_disk(trc_host *host, const trc_request *request, trc_bytes *reply) {
    (void)host;
    return imported_read_disk(request->kind, request->path, (double)request->offset, (double)request->size,
                              reply);
}

EXPORT int run_command(void) {
    return trc_command_main(&(trc_host){act, read_disk, trc_trial_new});
}
