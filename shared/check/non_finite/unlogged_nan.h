/* A NaN that the job reported, but that its logger kept out of the log. */
#ifndef TRC_UNLOGGED_NAN_H
#define TRC_UNLOGGED_NAN_H

#include "check/engine/job.h"

/* Fires if there is one. */
void trc_tell_of_unlogged_nan(trc_job *job);

#endif
