#include "command/table.h"

#define EACH_SUBCOMMAND(DO)                                                                                  \
    DO(watch)                                                                                                \
    DO(preflight)                                                                                            \
    DO(runs)                                                                                                 \
    DO(info)                                                                                                 \
    DO(tensors)                                                                                              \
    DO(series)                                                                                               \
    DO(value)                                                                                                \
    DO(export)                                                                                               \
    DO(check)                                                                                                \
    DO(diff)                                                                                                 \
    DO(rules)                                                                                                \
    DO(verify)                                                                                               \
    DO(index)                                                                                                \
    DO(view)                                                                                                 \
    DO(pack)                                                                                                 \
    DO(run)                                                                                                  \
    DO(upload)

#define DECLARE(name) extern const trc_subcommand trc_##name##_subcommand;
#define LIST(name) &trc_##name##_subcommand,

EACH_SUBCOMMAND(DECLARE)

const trc_subcommand *const trc_subcommands[] = {EACH_SUBCOMMAND(LIST) NULL};
