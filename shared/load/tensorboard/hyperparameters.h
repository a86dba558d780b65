/* The hyperparameters that TensorBoard's hparams plugin keeps in a tag's metadata. */
#ifndef TRC_HYPERPARAMETERS_H
#define TRC_HYPERPARAMETERS_H

#include "catalog/metadata.h"

/* What "trialscope pack" puts beside a log. It stands for every other source. */
#define TRC_PACKED_HYPERPARAMETERS "trialscope-hyperparameters.json"

/* Adds those in a plugin's content to the run's. A later value replaces an earlier one. */
trc_status trc_hyperparameters_take(trc_metadata *metadata, trc_span content);

/* Whether a text summary with this tag may hold a run's settings, as the Trainer's "args" does. */
bool trc_is_settings_tag(const char *tag);

#endif
