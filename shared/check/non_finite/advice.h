/* What to try about a fault. */
#ifndef TRC_ADVICE_H
#define TRC_ADVICE_H

#include "check/non_finite/fault_context.h"

/* Gives a constant. */
const char *trc_advice_on_fault(const trc_fault_context *self);

#endif
