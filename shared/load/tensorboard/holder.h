/* A job's folder may hold its settings, and have its log further down, as Hydra's does with Lightning. If
 * that is the only log there, the job's folder is the run. */
#ifndef TRC_TENSORBOARD_HOLDER_H
#define TRC_TENSORBOARD_HOLDER_H

#include "load/tensorboard/tree.h"

/* How far below its holder a log may lie. */
enum { TRC_HOLDER_REACH = 3 };

/* The folder in which the log of a run in `node` begins. That is `node` itself, unless it holds one. */
uint32_t trc_log_held_by(const trc_log_tree *tree, uint32_t node);

#endif
