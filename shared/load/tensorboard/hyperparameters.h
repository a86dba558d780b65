/* The hyperparameters that TensorBoard's hparams plugin keeps in a tag's metadata. */
#ifndef TRC_HYPERPARAMETERS_H
#define TRC_HYPERPARAMETERS_H

#include "catalog/metadata.h"

/* Adds those in a plugin's content to the run's. A later value replaces an earlier one. */
trc_status trc_hyperparameters_take(trc_metadata *metadata, trc_span content);

#endif
