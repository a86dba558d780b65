/* What was seen of the calls of a model that DistributedDataParallel wraps. */
#ifndef TRC_REPLICAS_H
#define TRC_REPLICAS_H

#include "check/observed/observations.h"

typedef struct {
    bool is_wrapped;
    const trc_observation *bypass;  /* a call that went around the wrapper; or NULL */
    const trc_observation *no_sync; /* the last call before an update, if it was under no_sync; or NULL */
    const trc_observation *clip;    /* the last clipping of gradients; or NULL */
    bool has_own_averaging;
    bool may_join; /* under Join, where a worker may run out of batches before the others */
} trc_replica_calls;

/* On the scope's worker, up to its last step. */
trc_status trc_need_replica_calls(trc_job *job, trc_scope scope, trc_replica_calls *calls);

/* Sets *update to one of the job's worker, if the other is a replica that makes as many backward passes and
 * never updates; or else to NULL. */
trc_status trc_need_lone_update(trc_job *job, uint32_t other_worker, const trc_observation **update);

#endif
