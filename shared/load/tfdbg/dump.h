/* Gathers the events of a tfdbg dump, and then puts its ops' outputs into the catalog.
 *
 * An op inside a function is named as "train_step/Log:0", or "train_step_1/Log:0" in a second graph of that
 * name. An eager one has no name, so it is known by its type and its call stack, and named as a graph would:
 * "Log:0", "Log_1:0". */
#ifndef TRC_DUMP_H
#define TRC_DUMP_H

#include "load/log/record_stream.h"

typedef struct trc_dump trc_dump;

/* `trial` must outlive it, and hold nothing yet. NULL when out of memory. */
trc_dump *trc_dump_new(trc_trial *trial);

/* As a trc_record_taker does. The files must come in order: metadata, sources, frames, graphs and then what
 * ran. */
trc_status trc_dump_take(trc_dump *dump, const trc_log_record *record, trc_error *phrase);

trc_status trc_dump_finish(trc_dump *dump);

void trc_dump_free(trc_dump *dump); /* accepts NULL */

#endif
