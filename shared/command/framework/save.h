/* Output that appears whole or not at all. */
#ifndef TRC_SAVE_H
#define TRC_SAVE_H

#include "command/framework/command.h"

/* Makes a file or a folder at `path`. */
typedef trc_status trc_path_maker(trc_command *command, const char *path, void *context);

/* What `make` makes takes the place of `output` once it is done. A pipe or a device is written in place. */
trc_status trc_save_path(trc_command *command, const char *output, trc_path_maker *make, void *context);

typedef trc_status trc_file_writer(trc_command *command, trc_stream *file, void *context);

/* The same, for one file. */
trc_status trc_save_file(trc_command *command, const char *output, trc_file_writer *write, void *context);
trc_status trc_save_bytes(trc_command *command, const char *output, trc_span bytes);

/* Closes a stream that a trc_path_maker has opened, and words its failure as that of `output`. */
trc_status trc_save_close(trc_command *command, const char *output, trc_stream *file);

/* A new temporary folder, which the host removes at exit. A NUL follows the path. */
trc_status trc_scratch_folder(trc_command *command, trc_bytes *path);

#endif
