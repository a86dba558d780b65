/* Points as a TensorBoard log. */
#ifndef TRC_EVENT_LOG_H
#define TRC_EVENT_LOG_H

#include "base/prose.h"
#include "command/export/points.h"

/* Appends the path of the event file that they belong in, below the folder of their run. */
void trc_event_log_add_path(const trc_points *points, trc_prose *path);

trc_status trc_event_log_write(const trc_points *points, trc_stream *file);

#endif
