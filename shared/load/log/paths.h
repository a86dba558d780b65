/* The names of the files and folders in TensorBoard logs and tfdbg dumps. Each function takes one name from a
 * listing, in which a folder ends with '/'. */
#ifndef TRC_LOG_PATHS_H
#define TRC_LOG_PATHS_H

#include "format/mode.h"

/* `folder` is the path or the location of the folder that has it, since a trial's own event files look the
 * same. */
bool trc_is_log_file(const char *folder, const char *name);

/* In the order in which they must be read. */
typedef enum {
    TRC_DUMP_METADATA,
    TRC_DUMP_SOURCE_FILES,
    TRC_DUMP_STACK_FRAMES,
    TRC_DUMP_GRAPHS,
    TRC_DUMP_EXECUTIONS,
    TRC_DUMP_TRACES,
    TRC_NO_DUMP_FILE,
} trc_dump_file;

trc_dump_file trc_dump_file_named(const char *name);

/* A log in train/ belongs to the run in the folder above, and so does one evaluation beside it: that of the
 * lowest rank. So does an Estimator's eval/, whose training is in the folder above. The last '/' may be left
 * out here. */
enum { TRC_TRAINING_RANK = 0, TRC_ESTIMATOR_RANK = 4, TRC_NO_RANK = 255 };

unsigned trc_rank_of_log_folder(const char *name);

#endif
