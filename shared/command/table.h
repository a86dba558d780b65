#ifndef TRC_COMMAND_TABLE_H
#define TRC_COMMAND_TABLE_H

#include "command/framework/options.h"

/* In the order of the help. NULL ends them. */
extern const trc_subcommand *const trc_subcommands[];

#endif
