/* The names of the files in a log's folder. Each function takes one name from a
 * listing, in which a folder ends with '/'. */
#ifndef TRC_LOG_PATHS_H
#define TRC_LOG_PATHS_H

#include "format/mode.h"

/* Whether it is a TensorBoard event file. `folder` is the path or the location of the folder that has it,
 * since a trial's own event files look the same. */
bool trc_is_log_file(const char *folder, const char *name);

bool trc_is_temporary_name(const char *name);

#endif
