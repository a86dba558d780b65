/* One run of the `trialscope` command: what a subcommand is given, and what it leaves. */
#ifndef TRC_COMMAND_H
#define TRC_COMMAND_H

#include "command/framework/stream.h"

enum { TRC_EXIT_OK, TRC_EXIT_FAILED_CHECK, TRC_EXIT_BAD_INPUT };

typedef struct {
    trc_host *host;
    cJSON *given; /* the arguments and options, by name */
    trc_stream out;
    bool is_python; /* the host is the Python package */
    bool out_is_terminal;
    size_t terminal_width; /* of stderr; 0 if that is no terminal */
    int exit_status;       /* set it before printing, since the reader of a pipe may leave */
    trc_error error;       /* shown if the subcommand fails, and the exit status is then 2 */
} trc_command;

/* By name, such as "trial" or "max-size". NULL, false or `otherwise` if it was not given. */
const cJSON *trc_given(const trc_command *command, const char *name);
const char *trc_given_text(const trc_command *command, const char *name);
bool trc_given_flag(const trc_command *command, const char *name);
double trc_given_number(const trc_command *command, const char *name, double otherwise);

const char *trc_failure_message(const trc_command *command, trc_status status);

#endif
