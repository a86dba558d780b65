/* Loads a TensorBoard log. */
#ifndef TRC_TENSORBOARD_LOADER_H
#define TRC_TENSORBOARD_LOADER_H

#include "load/common/loader.h"
#include "load/tensorboard/ray_results.h"

extern const trc_loader trc_tensorboard_loader;

/* These take a trial of any format. */

/* NULL if there is none. */
const trc_unlogged_nan *trc_unlogged_nan_of(const trc_trial *trial);

/* Writes what stands for a log's side files in a copy of it, without their secrets. */
trc_status trc_copy_side_files(const trc_trial *trial, trc_store *store, trc_error *error);

#endif
