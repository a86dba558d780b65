/* Reads everything in a trial, and holds it to its checksums. See trc_loader. */
#ifndef TRC_SMDEBUG_VERIFY_H
#define TRC_SMDEBUG_VERIFY_H

#include "load/common/loader.h"

trc_query *trc_smdebug_verify(trc_trial *trial, trc_verify_scope scope);

#endif
