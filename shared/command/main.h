/* The `trialscope` command. */
#ifndef TRC_MAIN_H
#define TRC_MAIN_H

#include "command/framework/host.h"

/* Asks the host for the command line, carries that out, and gives the exit status. */
int trc_command_main(trc_host *host);

#endif
