/* What a subcommand is. Its arguments and options are data, from which both parsing and help come. */
#ifndef TRC_OPTIONS_H
#define TRC_OPTIONS_H

#include "base/prose.h"
#include "command/framework/command.h"

/* What an option leaves in command->given. */
typedef enum {
    TRC_OPTION_FLAG,    /* true */
    TRC_OPTION_TEXT,    /* a string; the last one counts */
    TRC_OPTION_TEXTS,   /* a list of strings, one for each time that it is given */
    TRC_OPTION_INTEGER, /* a number from `least` to `most` */
    TRC_OPTION_CHOICE,  /* one of `choices`, which may be typed in any case */
    TRC_OPTION_PARSED,  /* what `parse` makes */
    TRC_OPTION_REST,    /* an argument that takes all that follows, options too, as a list */
} trc_option_kind;

typedef struct {
    const char *usage; /* "<trial>", "[name]", "--json" or "-o, --output <file>"; the name is taken from it */
    const char *help;
    trc_option_kind kind;
    bool is_required; /* of an option; an argument's brackets say */
    int64_t least, most;
    const char *const *choices; /* NULL ends them */
    /* NULL for a bad text, with a sentence such as "Give a whole number." in `remedy`. */
    cJSON *(*parse)(const char *text, trc_error *remedy);
} trc_option;

/* Each has a row in command/table.c. */
typedef struct {
    const char *name, *summary;
    const trc_option *options; /* {0} ends them */
    trc_status (*run)(trc_command *command);
} trc_subcommand;

extern const char *const trc_mode_choices[];
extern const trc_option trc_help_option; /* which every subcommand has */

/* clang-format off */
#define TRC_TRIAL_ARGUMENT                                                                                   \
    {"<trial>", "a trial or a folder of runs: a folder, an archive, a URL or an s3:// address",              \
     .kind = TRC_OPTION_TEXT}
#define TRC_RUN_OPTION                                                                                       \
    {"--run <name>",                                                                                         \
     "in a folder, only the run of this name, or those that this pattern finds; repeat for more",            \
     .kind = TRC_OPTION_TEXTS}
#define TRC_ATTEMPT_OPTION                                                                                   \
    {"--attempt <n>", "show a resumed run as it was when this attempt ended", .kind = TRC_OPTION_INTEGER,    \
     .most = UINT32_MAX}
#define TRC_JSON_OPTION {"--json", "print JSON", .kind = TRC_OPTION_FLAG}
#define TRC_MODE_OPTION(help) {"--mode <mode>", help, .kind = TRC_OPTION_CHOICE, .choices = trc_mode_choices}
/* A log may have steps below 0. */
#define TRC_STEP_OPTION(help, required)                                                                      \
    {"--step <n>", help, .kind = TRC_OPTION_INTEGER, .is_required = (required), .least = -TRC_MAX_INTEGER,   \
     .most = TRC_MAX_INTEGER}
/* clang-format on */

/* Of a subcommand that prints what it finds in runs, and of one that does so for tensors. */
#define TRC_DATA_OPTIONS TRC_TRIAL_ARGUMENT, TRC_RUN_OPTION, TRC_JSON_OPTION, TRC_ATTEMPT_OPTION
#define TRC_TENSOR_OPTIONS                                                                                   \
    TRC_DATA_OPTIONS, TRC_MODE_OPTION("only TRAIN, EVAL or PREDICT, with steps by that mode's count"), {     \
        "--worker <name>", "only this worker (default: the first that recorded the tensor)",                 \
            .kind = TRC_OPTION_TEXT                                                                          \
    }

/* The name in its usage. */
trc_phrase trc_option_name(const trc_option *option);

static inline bool trc_option_is_argument(const trc_option *option) {
    return option->usage[0] != '-';
}

/* Fills command->given from the words after the subcommand's name. It stops at --help, which it notes. */
trc_status trc_options_parse(trc_command *command, const trc_subcommand *subcommand, trc_texts words);

#endif
