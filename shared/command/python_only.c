/* The subcommands that the Python package carries out itself. */
#include "command/framework/options.h"

static trc_status leave_to_python(trc_command *command, const char *name) {
    if (!command->is_python)
        return TRC_FAIL(&command->error, TRC_BAD_ARGUMENT,
                        "%s needs the Python package, which has this same command: pip install trialscope",
                        name);
    TRC_SCOPED(trc_json) status = {0};
    TRC_TRY(TRC_ACT_FOR_JSON(command->host, &status, &command->error, name,
                             {"words", .json = trc_given(command, "script")}));
    command->exit_status = status.root->valueint;
    return TRC_OK;
}

static trc_status run(trc_command *command) {
    return leave_to_python(command, "run");
}

static trc_status upload(trc_command *command) {
    return leave_to_python(command, "upload");
}

static const trc_option run_options[] = {
    {"<script...>", "a file, or -m and a module; and then the script's own arguments",
     .kind = TRC_OPTION_REST},
    {0},
};

const trc_subcommand trc_run_subcommand = {
    "run", "run a script written for smdebug, unchanged (Python package only)", run_options, run};

const trc_subcommand trc_upload_subcommand = {
    "upload", "send to S3 what stopped jobs have left on this machine (Python package only)",
    (const trc_option[]){{0}}, upload};
