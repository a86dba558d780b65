/* Loads a TensorBoard log. */
#ifndef TRC_TENSORBOARD_LOADER_H
#define TRC_TENSORBOARD_LOADER_H

#include "load/common/loader.h"

extern const trc_loader trc_tensorboard_loader;

#endif
