/* The hyperparameters that TensorBoard's hparams plugin keeps in a tag's metadata. */
#ifndef TRC_HYPERPARAMETERS_H
#define TRC_HYPERPARAMETERS_H

#include "catalog/held_log.h"

/* Adds those in a plugin's content to the log's. A later value replaces an earlier one. */
trc_status trc_hyperparameters_take(trc_held_log *log, trc_span content);

#endif
