#include "check/non_finite/spoiled_weights.h"

#include "check/non_finite/step_record.h"
#include "check/non_finite/traced_step.h"

static unsigned flags_throughout(const trc_overview *overview, uint32_t tensor) {
    return tensor != TRC_NO_ID ? overview->flags_of[tensor] & TRC_NON_FINITE : 0;
}

/* Whether the weight had been finite up to the update by an infinite gradient, and has held -inf since. */
static trc_status follows_infinite_gradient(trc_job *job, trc_scope scope, bool *is_so) {
    const trc_history *history = NULL;
    TRC_TRY(trc_need_history(job, scope, &history));
    size_t row = 0;
    while (row < history->series.row_count && (trc_flags_at(history, row) & TRC_NON_FINITE) == 0)
        row++;
    if (row == 0 || row == history->series.row_count)
        return TRC_OK;
    const uint32_t gradient = trc_meaning_of(job, scope.tensor)->gradient;
    TRC_TRY(trc_need_history(job, trc_scope_at(trc_part_at(history, row - 1), gradient), &history));
    *is_so = history->series.row_count == 1 && (trc_flags_at(history, 0) & TRC_ROW_HAS_POSITIVE_INF);
    return TRC_OK;
}

/* The step that has an update's trace may be of any mode. */
static trc_status mark_traced(trc_job *job, trc_scope scope, bool *is_spoiled) {
    trc_parts parts;
    scope.mode = TRC_GLOBAL;
    TRC_TRY(trc_parts_in(job, scope, &parts));
    for (size_t at = 0; at < parts.count; at++) {
        const trc_facts *facts = NULL;
        TRC_GATHER(trc_need_facts(job, parts.items[at], &facts));
        const uint32_t weight = trc_weight_of_update(job, facts);
        if (weight != TRC_NO_ID && facts->output.nan == 0 &&
            trc_role_of(job, trc_tensor_at_origin(job, facts)) != TRC_ROLE_OPTIMIZER_STATE)
            is_spoiled[weight] = true;
    }
    return trc_job_wait(job);
}

trc_status trc_mark_spoiled_weights(trc_job *job, trc_scope scope, const trc_overview *overview,
                                    bool counts_gradients, bool *is_spoiled) {
    bool has_negative_inf = false;
    trc_scope own = scope;
    for (own.tensor = 0; own.tensor < trc_tensor_count(job); own.tensor++) {
        if (!trc_role_is_parameter(trc_role_of(job, own.tensor)))
            continue;
        const unsigned flags = flags_throughout(overview, own.tensor);
        has_negative_inf |= (flags & TRC_ROW_HAS_NEGATIVE_INF) != 0;
        /* One that goes on to hold NaN shows a fault anyway, and a ruined model has too many to read. */
        if (flags == TRC_ROW_HAS_NEGATIVE_INF && counts_gradients &&
            (flags_throughout(overview, trc_meaning_of(job, own.tensor)->gradient) &
             TRC_ROW_HAS_POSITIVE_INF))
            TRC_GATHER(follows_infinite_gradient(job, own, &is_spoiled[own.tensor]));
    }
    return has_negative_inf ? mark_traced(job, scope, is_spoiled) : TRC_OK;
}
