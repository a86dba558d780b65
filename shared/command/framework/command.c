#include "command/framework/command.h"

const cJSON *trc_given(const trc_command *command, const char *name) {
    return trc_json_member(command->given, name);
}

const char *trc_given_text(const trc_command *command, const char *name) {
    return trc_json_member_text(command->given, name);
}

bool trc_given_flag(const trc_command *command, const char *name) {
    return trc_json_member_is_true(command->given, name);
}

double trc_given_number(const trc_command *command, const char *name, double otherwise) {
    const cJSON *given = trc_given(command, name);
    return cJSON_IsNumber(given) ? given->valuedouble : otherwise;
}

const char *trc_failure_message(const trc_command *command, trc_status status) {
    if (status == TRC_NO_MEMORY && !command->is_python)
        return "Out of memory. The reader can hold 2 GB at most. Close other runs, ask for a slice, or use "
               "the "
               "Python package.";
    return trc_error_message(status, &command->error);
}
