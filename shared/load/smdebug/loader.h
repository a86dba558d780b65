/* Loads a trial in smdebug's layout, with or without a digest, into the catalog. */
#ifndef TRC_SMDEBUG_LOADER_H
#define TRC_SMDEBUG_LOADER_H

#include "load/common/loader.h"

extern const trc_loader trc_smdebug_loader;

#endif
