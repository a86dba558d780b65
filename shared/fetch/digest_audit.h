/* Notices event files that are not the ones that the digest describes, by comparing their starts with its
 * marks. A query that finds one wants a reload; settling then takes that step away from the digest. */
#ifndef TRC_DIGEST_AUDIT_H
#define TRC_DIGEST_AUDIT_H

#include "fetch/query.h"

/* These add tasks: for one step; for those that have been doubted; and for all that have not been looked at.
 */
trc_status trc_audit_step(trc_query *query, trc_worker_digest *digest, int64_t step);
trc_status trc_audit_wanted_steps(trc_query *query, trc_worker_digest *digest);
trc_status trc_audit_remaining_steps(trc_query *query, trc_worker_digest *digest);

/* The last of those, for every worker. */
trc_status trc_audit_all(trc_query *query);

/* For a part whose record was not as the digest said. The first time, the query wants a reload. */
trc_status trc_audit_doubt(trc_query *query, const trc_step_part *part);

/* Has a trial that starts over look again at the steps that were stale in the old one. */
trc_status trc_audit_inherit(trc_trial *fresh, const trc_trial *old);

#endif
