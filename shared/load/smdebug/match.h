/* Knows a trial's folder by the names in it. See trc_loader. */
#ifndef TRC_SMDEBUG_MATCH_H
#define TRC_SMDEBUG_MATCH_H

#include "load/common/loader.h"

trc_match trc_smdebug_match(const char *folder, const trc_reply *listing);
bool trc_smdebug_shows_run_above(const char *folder_name, const trc_reply *listing);

#endif
