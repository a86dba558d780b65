#include "load/common/limits.h"

trc_status trc_check_tensor_count(trc_query *query) {
    if (query->trial->catalog.tensors.count <= TRC_MAX_TENSORS)
        return TRC_OK;
    return TRC_FAIL(&query->error, TRC_TOO_LARGE,
                    "%s: it is over the limit of %d tensors. Record fewer, and check that their names do not "
                    "change from step to step.",
                    query->trial->location, TRC_MAX_TENSORS);
}

trc_status trc_check_step_count(trc_query *query, uint64_t count) {
    if (count <= TRC_MAX_STEPS)
        return TRC_OK;
    return TRC_FAIL(
        &query->error, TRC_TOO_LARGE,
        "%s: its workers' steps together are over the limit of %d. Record fewer steps or workers.",
        query->trial->location, TRC_MAX_STEPS);
}
