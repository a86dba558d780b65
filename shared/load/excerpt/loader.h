/* Loads an excerpt: see records.h. */
#ifndef TRC_EXCERPT_LOADER_H
#define TRC_EXCERPT_LOADER_H

#include "load/common/loader.h"

extern const trc_loader trc_excerpt_loader;

#endif
