/* One step's event file and its index, with no lock on the trial and no digest: smdebug's FileWriter. */
#ifndef TRC_STEP_FILE_H
#define TRC_STEP_FILE_H

#include "format/event.h"

typedef struct trc_step_file trc_step_file;

/* Fails with TRC_EXISTS if the worker has written that step. The caller passes *file to trc_step_file_free,
 * after a failure too. */
trc_status trc_step_file_open(const char *directory, const char *worker, int64_t step, bool checksums,
                              trc_step_file **file, trc_error *error);

/* Takes the mode and the mode step from the event, and its time if it has one. The index has those of the
 * first entry. */
trc_status trc_step_file_write(trc_step_file *file, trc_event *event, const void *content, bool is_indexed,
                               trc_error *error);
trc_status trc_step_file_write_shape(trc_step_file *file, trc_event *event, trc_error *error);

/* Puts both files in place, and waits for that. */
trc_status trc_step_file_finish(trc_step_file *file, trc_error *error);

void trc_step_file_free(trc_step_file *file); /* accepts NULL */

#endif
