/* What a call can ask for. */
#ifndef TRC_METHODS_H
#define TRC_METHODS_H

#include "api/call.h"

/* NULL if `name` is NULL or unknown. */
const trc_method *trc_method_find(const char *name);

#endif
