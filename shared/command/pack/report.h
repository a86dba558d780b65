/* The picked runs as one page, of at most `max_size` bytes. */
#ifndef TRC_PACK_REPORT_H
#define TRC_PACK_REPORT_H

#include "command/pack/notice.h"

trc_status trc_pack_report(trc_picked *picked, double max_size, trc_packed *packed);

#endif
