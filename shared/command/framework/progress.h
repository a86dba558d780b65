/* A progress bar on stderr, where that is a terminal. */
#ifndef TRC_PROGRESS_H
#define TRC_PROGRESS_H

#include "command/framework/command.h"

typedef struct {
    trc_command *command;
    const char *title;
    const char *unit; /* with none, the total may grow, and so only a share is shown */
    double started_at, drawn_at;
} trc_progress;

trc_progress trc_progress_begin(trc_command *command, const char *title, const char *unit);
void trc_progress_update(trc_progress *progress, uint64_t done, uint64_t total);

/* Clears the bar. */
void trc_progress_release(trc_progress *progress);

#endif
