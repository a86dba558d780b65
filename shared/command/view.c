/* trialscope view. The host serves. */
#include "command/framework/options.h"
#include "command/framework/output.h"
#include "command/framework/runs.h"
#include "command/framework/survey.h"

#include <string.h>

enum { DEFAULT_PORT = 6007 };

/* A wrong path is better heard of here than in the browser. */
static trc_status try_opening(trc_command *command, const char *path) {
    TRC_SCOPED(trc_picked) picked = {0};
    TRC_SCOPED(trc_reader) reader = {0};
    TRC_TRY(trc_pick_runs(command, path, true, &picked));
    if (picked.single == NULL)
        return TRC_OK;
    TRC_TRY(trc_reader_open(command, &picked.single->location.source, &reader));
    return trc_survey_warn_of_problems(&reader, NULL);
}

static trc_status listen_on(const trc_location *location, const char *name, double port, trc_json *chosen,
                            trc_error *reason) {
    const char *served = location->only_file != NULL ? location->name : location->opened;
    return TRC_ACT_FOR_JSON(location->command->host, chosen, reason, "listen", {"location", .text = served},
                            {"name", .text = name}, {"port", TRC_NUMBER(port)});
}

/* Once for the path that it is in, and again for the query that the path is in. */
static void add_escaped_twice(trc_prose *address, const char *name) {
    for (; *name != '\0'; name++) {
        const bool is_alphanumeric =
            (*name >= '0' && *name <= '9') || ((*name | 0x20) >= 'a' && (*name | 0x20) <= 'z');
        if (is_alphanumeric || strchr("-_.!~*'()", *name) != NULL)
            trc_prose_append(address, name, 1);
        else
            trc_prose_add(address, "%%25%02X", (unsigned)(uint8_t)*name);
    }
}

static trc_status view(trc_command *command) {
    const char *path = trc_given_text(command, "path");
    TRC_TRY(try_opening(command, path));
    TRC_SCOPED(trc_location) location = {0};
    TRC_TRY(trc_location_open(command, path, &location));
    const char *name = location.last_name[0] != '\0' ? location.last_name : "trial";

    TRC_SCOPED(trc_json) port = {0};
    trc_error reason = {""};
    trc_status status =
        listen_on(&location, name, trc_given_number(command, "port", DEFAULT_PORT), &port, &reason);
    if (status != TRC_OK && trc_given(command, "port") == NULL)
        status = listen_on(&location, name, 0, &port, &reason);
    if (status != TRC_OK)
        return TRC_FAIL(&command->error, status, "The server cannot start (%s). Choose another --port.",
                        reason.message);

    TRC_SCOPED(trc_prose) query = {0};
    add_escaped_twice(&query, name);
    trc_print_line(command, "Serving %s. Open this address, and press Ctrl-C when done:", location.name);
    trc_print_line(command, "http://127.0.0.1:%d/?trial=trials/%s/", port.root->valueint,
                   trc_prose_text(&query));
    TRC_TRY(trc_stream_flush(&command->out));
    return TRC_ACT(command->host, NULL, &command->error, "serveForever", {0});
}

static const trc_option options[] = {
    {"<path>", "a trial or a folder of runs: a folder, an archive, a URL or an s3:// address",
     .kind = TRC_OPTION_TEXT},
    {"--port <n>", "the port; 0 for any (default: 6007, or any if that is taken)", .kind = TRC_OPTION_INTEGER,
     .most = UINT16_MAX},
    {0},
};

const trc_subcommand trc_view_subcommand = {"view", "serve the viewer and a trial on this machine", options,
                                            view};
