#include "command/main.h"

#include "base/text.h"
#include "command/framework/help.h"
#include "command/framework/output.h"
#include "command/table.h"

#include <string.h>

static bool is_either(const char *word, const char *short_form, const char *long_form) {
    return strcmp(word, short_form) == 0 || strcmp(word, long_form) == 0;
}

static trc_status find_subcommand(trc_command *command, const char *name, const trc_subcommand **found) {
    const char *meant = NULL;
    for (const trc_subcommand *const *each = trc_subcommands; (*found = *each) != NULL; each++) {
        if (strcmp((*each)->name, name) == 0)
            return TRC_OK;
        if (meant == NULL && trc_text_is_mistyped(name, (*each)->name))
            meant = (*each)->name;
    }
    trc_error_set(&command->error, "unknown %s '%s'.", name[0] == '-' ? "option" : "command", name);
    if (meant != NULL)
        trc_error_append(&command->error, " Did you mean %s?", meant);
    trc_error_append(&command->error, " See \"trialscope --help\".");
    return TRC_BAD_ARGUMENT;
}

/* Of the whole command if `subcommand` is NULL. */
static trc_status print_help(trc_command *command, const trc_subcommand *subcommand) {
    TRC_SCOPED(trc_prose) help = {0};
    if (subcommand != NULL)
        trc_help_add_subcommand(&help, subcommand);
    else
        trc_help_add_overview(&help, trc_subcommands);
    trc_print_prose(command, &help);
    return TRC_OK;
}

static trc_status dispatch(trc_command *command, trc_texts words, const char *version) {
    if (words.count == 0) {
        command->exit_status = TRC_EXIT_BAD_INPUT;
        command->out.descriptor = TRC_STDERR;
        return print_help(command, NULL);
    }
    const char *first = words.items[0];
    if (is_either(first, "-V", "--version")) {
        trc_print_line(command, "%s", version);
        return TRC_OK;
    }
    const trc_subcommand *subcommand = NULL;
    if (is_either(first, "-h", "--help") || strcmp(first, "help") == 0) {
        TRC_TRY(words.count > 1 ? find_subcommand(command, words.items[1], &subcommand) : TRC_OK);
        return print_help(command, subcommand);
    }
    TRC_TRY(find_subcommand(command, first, &subcommand));
    const trc_status status = trc_options_parse(
        command, subcommand, (trc_texts){.items = words.items + 1, .count = words.count - 1});
    if (status != TRC_OK) {
        trc_error_append(&command->error, " See \"trialscope %s --help\".", first);
        return status;
    }
    return trc_given_flag(command, "help") ? print_help(command, subcommand) : subcommand->run(command);
}

static trc_status start(trc_command *command) {
    TRC_SCOPED(trc_json) about = {0};
    TRC_TRY(TRC_ACT_FOR_JSON(command->host, &about, &command->error, "about", {0}));
    command->is_python = trc_json_member_is_true(about.root, "isPython");
    command->out_is_terminal = trc_json_member_is_true(about.root, "outIsTerminal");
    command->terminal_width = (size_t)trc_json_member_number(about.root, "terminalWidth");
    TRC_SCOPED(trc_texts) words = {0};
    for (const cJSON *word = trc_json_first(about.root, "words"); word != NULL; word = word->next)
        TRC_TRY(trc_texts_push(&words, word->valuestring));
    return dispatch(command, words, trc_json_member_text(about.root, "version"));
}

int trc_command_main(trc_host *host) {
    TRC_SCOPED(trc_json) given = trc_json_begin();
    trc_command command = {host, given.root, .out = {.host = host, .descriptor = TRC_STDOUT}};
    trc_status status = given.failed ? TRC_NO_MEMORY : start(&command);
    const bool has_own_failure = status != TRC_OK && command.out.status == TRC_OK;
    if (trc_stream_close(&command.out) != TRC_OK && !has_own_failure) {
        /* The reader of a pipe, such as `head`, may leave early. */
        if (strcmp(command.out.reason.message, trc_host_reason("EPIPE")) == 0)
            return command.exit_status;
        status = TRC_FAIL(&command.error, command.out.status, "the output cannot be written (%s).",
                          command.out.reason.message);
    }
    if (status == TRC_OK)
        return command.exit_status;
    trc_tell(&command, "trialscope: %s", trc_failure_message(&command, status));
    return TRC_EXIT_BAD_INPUT;
}
