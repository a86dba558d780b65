/* The help, from the subcommands' own data. */
#ifndef TRC_HELP_H
#define TRC_HELP_H

#include "command/framework/options.h"

/* NULL ends `subcommands`. */
void trc_help_add_overview(trc_prose *help, const trc_subcommand *const *subcommands);
void trc_help_add_subcommand(trc_prose *help, const trc_subcommand *subcommand);

#endif
