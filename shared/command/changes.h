/* The settings, versions, commit and command in which a run differs from its baseline. */
#ifndef TRC_CHANGES_H
#define TRC_CHANGES_H

#include "command/framework/reader.h"

/* Adds "changes" to the report, if both runs have settings on record, and maybe a "changesNote". */
trc_status trc_changes_add(trc_reader *own, trc_reader *baseline, trc_json *report);

void trc_changes_print(trc_command *command, const cJSON *report);

#endif
