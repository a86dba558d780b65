#include "command/framework/help.h"

#include <string.h>

enum { LINE_WIDTH = 80, LONGEST_TERM = 23 };

/* Breaks at spaces. The line that it starts on has `indent` columns already. */
static void add_wrapped(trc_prose *help, const char *text, int indent) {
    for (int column = indent; *text != '\0'; text += strspn(text, " ")) {
        const int size = (int)strcspn(text, " ");
        if (column > indent && column + 1 + size > LINE_WIDTH)
            trc_prose_add(help, "\n%*s", column = indent, "");
        trc_prose_add(help, "%s%.*s", column > indent ? " " : "", size, text);
        column += size + (column > indent);
        text += size;
    }
    trc_prose_add(help, "\n");
}

static void add_entry(trc_prose *help, const char *term, const char *meaning) {
    const int indent = 2 + LONGEST_TERM + 2;
    if (strlen(term) > LONGEST_TERM)
        trc_prose_add(help, "  %s\n%*s", term, indent, "");
    else
        trc_prose_add(help, "  %-*s  ", LONGEST_TERM, term);
    add_wrapped(help, meaning, indent);
}

static void add_synopsis(trc_prose *text, const trc_subcommand *subcommand) {
    trc_prose_add(text, "%s", subcommand->name);
    for (const trc_option *option = subcommand->options; option->usage != NULL; option++)
        if (trc_option_is_argument(option))
            trc_prose_add(text, " %s", option->usage);
}

void trc_help_add_overview(trc_prose *help, const trc_subcommand *const *subcommands) {
    trc_prose_add(help, "Usage: trialscope <command> [options]\n\n"
                        "Looks into the tensors that a training run recorded.\n\nCommands:\n");
    for (; *subcommands != NULL; subcommands++) {
        TRC_SCOPED(trc_prose) synopsis = {0};
        add_synopsis(&synopsis, *subcommands);
        add_entry(help, trc_prose_text(&synopsis), (*subcommands)->summary);
    }
    trc_prose_add(help, "\nOptions:\n");
    add_entry(help, "-V, --version", "show the version");
    add_entry(help, trc_help_option.usage, "show this help; or after a command, its own");
    trc_prose_add(help, "\n");
    add_wrapped(
        help,
        "The exit status is 1 if a check fails, or damage or a difference is found; 2 for bad usage or "
        "input that cannot be read; and otherwise 0.",
        0);
}

static void add_option(trc_prose *help, const trc_option *option) {
    TRC_SCOPED(trc_prose) meaning = {0};
    trc_prose_add(&meaning, "%s%s", option->help, option->is_required ? " (required)" : "");
    /* The help of --mode names the modes itself. */
    const char *const *choices = option->choices != trc_mode_choices ? option->choices : NULL;
    for (size_t i = 0; choices != NULL && choices[i] != NULL; i++)
        trc_prose_add(&meaning, "%s%s", i == 0 ? ": " : choices[i + 1] != NULL ? ", " : " or ", choices[i]);
    add_entry(help, option->usage, trc_prose_text(&meaning));
}

void trc_help_add_subcommand(trc_prose *help, const trc_subcommand *subcommand) {
    trc_prose_add(help, "Usage: trialscope ");
    add_synopsis(help, subcommand);
    trc_prose_add(help, " [options]\n\n");
    add_wrapped(help, subcommand->summary, 0);
    const char *heading = "\nArguments:\n";
    for (const trc_option *option = subcommand->options; option->usage != NULL; option++) {
        if (trc_option_is_argument(option)) {
            trc_prose_add(help, "%s", heading);
            heading = "";
            add_option(help, option);
        }
    }
    trc_prose_add(help, "\nOptions:\n");
    for (const trc_option *option = subcommand->options; option->usage != NULL; option++)
        if (!trc_option_is_argument(option))
            add_option(help, option);
    add_option(help, &trc_help_option);
}
