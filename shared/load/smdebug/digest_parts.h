/* Puts the digest's steps into the catalog, less those that the event files have overtaken. */
#ifndef TRC_DIGEST_PARTS_H
#define TRC_DIGEST_PARTS_H

#include "catalog/trial.h"

/* Makes the catalog's parts from the segments and from what has been listed, if either has changed.
 * After a failure it has none. */
trc_status trc_smdebug_settle(trc_trial *trial);

#endif
