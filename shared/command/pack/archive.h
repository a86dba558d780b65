/* The picked runs as a zip, each where it lies in their folder. */
#ifndef TRC_PACK_ARCHIVE_H
#define TRC_PACK_ARCHIVE_H

#include "command/pack/notice.h"

trc_status trc_pack_archive(trc_picked *picked, trc_packed *packed);

#endif
