/* The hyperparameters that TensorBoard's hparams plugin keeps in a tag's metadata. */
#ifndef TRC_HYPERPARAMETERS_H
#define TRC_HYPERPARAMETERS_H

#include "catalog/metadata.h"

/* Adds those in a plugin's content to `logged`, and notes in `of_run` what it cannot. A later value replaces
 * an earlier one. */
trc_status trc_hyperparameters_take(trc_metadata *logged, trc_metadata *of_run, trc_span content);

/* Whether a text summary with this tag may hold a run's settings, as the Trainer's "args" does. */
bool trc_is_settings_tag(const char *tag);

#endif
