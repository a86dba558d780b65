/* Tells the run that has been read from one that has since replaced it, or resumed it and overwritten steps.
 */
#ifndef TRC_RUN_IDENTITY_H
#define TRC_RUN_IDENTITY_H

#include "fetch/query.h"

/* At the end of a load: notes how the first and the latest event file that the digest lacks begin. */
trc_status trc_run_identity_mark(trc_query *query);

/* At the start of the next: sets trial->identity.has_changed if either no longer does. */
trc_status trc_run_identity_check(trc_query *query);

/* For a load that has started over: true if `fresh` is not `old` grown, resumed or repaired. */
bool trc_run_is_another(const trc_trial *old, const trc_trial *fresh);

/* It stays the same for as long as the files that have been read do. */
uint32_t trc_smdebug_fingerprint(const trc_trial *trial);

#endif
