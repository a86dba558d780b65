#include "check/observed/replicas.h"

enum { LEAST_UPDATES = 3 };

trc_status trc_need_replica_calls(trc_job *job, trc_scope scope, trc_replica_calls *calls) {
    trc_observations all;
    *calls = (trc_replica_calls){0};
    TRC_TRY(trc_need_observations(job, scope, &all));
    const trc_observation *last = NULL;
    bool is_averaged = false;
    for (size_t at = 0; at < all.count; at++) {
        const trc_observation *each = &all.items[at];
        if (trc_is_kind(each, "replica_call")) {
            last = each;
            is_averaged |= trc_fact_is(each, "route", "wrapper");
            calls->is_wrapped = true;
            calls->has_own_averaging |= trc_fact_is_true(each, "hasOwnAveraging");
            calls->may_join |= trc_fact_is_true(each, "mayJoin");
        } else if (trc_is_kind(each, "clip")) {
            calls->clip = each;
        } else if (last != NULL && trc_is_kind(each, "update")) {
            calls->bypass = !is_averaged && trc_fact_is(last, "route", "bypass") ? last : NULL;
            calls->no_sync = !is_averaged && trc_fact_is(last, "route", "no_sync") ? last : NULL;
            last = NULL;
            is_averaged = false;
        }
    }
    return TRC_OK;
}

/* Before the last of so many updates, to which it sets *update; or else in all. */
static size_t count_backward_passes(trc_observations all, size_t updates, const trc_observation **update) {
    size_t passes = 0;
    *update = NULL;
    for (size_t at = 0; at < all.count && *update == NULL; at++) {
        const trc_observation *each = &all.items[at];
        passes += trc_is_kind(each, "backward") ? trc_times(each) : 0;
        *update = trc_is_kind(each, "update") && --updates == 0 ? each : NULL;
    }
    return passes;
}

trc_status trc_need_lone_update(trc_job *job, uint32_t other_worker, const trc_observation **update) {
    trc_scope scope = job->scope;
    trc_observations ours;
    trc_observations theirs;
    TRC_TRY(trc_need_observations(job, scope, &ours));
    scope.worker = other_worker;
    TRC_TRY(trc_need_observations(job, scope, &theirs));
    const trc_observation *their_update = NULL;
    const size_t passes = count_backward_passes(ours, LEAST_UPDATES, update);
    if (count_backward_passes(theirs, 1, &their_update) < passes || their_update != NULL ||
        trc_next_of_kind(theirs, 0, "replica_call") == NULL)
        *update = NULL;
    return TRC_OK;
}
