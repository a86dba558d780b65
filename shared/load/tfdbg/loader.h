/* Loads a tfdbg dump. */
#ifndef TRC_TFDBG_LOADER_H
#define TRC_TFDBG_LOADER_H

#include "load/common/loader.h"

extern const trc_loader trc_tfdbg_loader;

#endif
