/* Loads a TensorBoard log. */
#ifndef TRC_TENSORBOARD_LOADER_H
#define TRC_TENSORBOARD_LOADER_H

#include "load/common/loader.h"
#include "load/tensorboard/tree.h"

extern const trc_loader trc_tensorboard_loader;

/* As the loader's `load`, for a folder in a search's tree, which must outlive the query. */
trc_status trc_tensorboard_load_found(trc_trial *trial, trc_load_options options, trc_log_tree *tree,
                                      uint32_t node, trc_query **query);

#endif
