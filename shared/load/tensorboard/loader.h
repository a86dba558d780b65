/* Loads a TensorBoard log. */
#ifndef TRC_TENSORBOARD_LOADER_H
#define TRC_TENSORBOARD_LOADER_H

#include "load/common/loader.h"
#include "load/tensorboard/ray_results.h"
#include "load/tensorboard/tree.h"

extern const trc_loader trc_tensorboard_loader;

/* As the loader's `load`, for a folder in a search's tree, which must outlive the query. */
trc_status trc_tensorboard_load_found(trc_trial *trial, trc_load_options options, trc_log_tree *tree,
                                      uint32_t node, trc_query **query);

/* These take a trial of any format. */

/* NULL if there is none. */
const trc_unlogged_nan *trc_unlogged_nan_of(const trc_trial *trial);

/* Writes what stands for a log's side files in a copy of it, without their secrets. */
trc_status trc_copy_side_files(const trc_trial *trial, trc_store *store, trc_error *error);

#endif
