/* Buffers and optimizer state go wrong in silence: the training loss stays finite with a NaN in a running
 * mean, or an infinity in a second moment. So they are kept out of the search for a fault's origin, where
 * they would be blamed for every later fault, and the first that is spoiled is an event of its own. */
#include "check/non_finite/fault_search.h"

/* A buffer's infinity may be a mask, or where a running minimum starts. */
static bool is_spoiled(trc_role role, unsigned flags) {
    return (flags & (role == TRC_ROLE_BUFFER ? TRC_ROW_HAS_NAN : TRC_NON_FINITE)) != 0;
}

typedef struct {
    trc_finding first;
    unsigned flags;
} spoilage;

static trc_status consider(trc_job *job, trc_scope scope, const trc_step_part *ruin, spoilage *found) {
    const trc_role role = trc_role_of(job, scope.tensor);
    trc_bounds bounds;
    TRC_TRY(trc_need_bounds(job, scope, &bounds));
    const double flags = bounds.high.of[TRC_STAT_FLAGS];
    if (!isnan(flags) && !is_spoiled(role, (unsigned)flags))
        return TRC_OK;
    const trc_history *history = NULL;
    TRC_TRY(trc_need_history(job, scope, &history));
    const size_t count = history->series.row_count;
    size_t row = 0;
    while (row < count && !is_spoiled(role, trc_flags_at(history, row)))
        row++;
    if (row == count)
        return TRC_OK;
    const trc_step_part *part = trc_part_at(history, row);
    /* At the fatal step it is an effect, unless the model came with it. */
    const bool is_effect =
        ruin != NULL && part->step.global == ruin->step.global && (role != TRC_ROLE_BUFFER || row > 0);
    if (is_effect || (found->first.part != NULL && found->first.part->step.global <= part->step.global))
        return TRC_OK;
    *found = (spoilage){TRC_FINDING(scope.tensor, part, TRC_UNSET, TRC_UNSET), trc_flags_at(history, row)};
    found->first.has_recovered = ruin == NULL && !is_spoiled(role, trc_flags_at(history, count - 1));
    return TRC_OK;
}

static trc_status find_spoilage(trc_job *job, trc_scope scope, const trc_step_part *ruin, spoilage *found) {
    trc_parts parts;
    TRC_TRY(trc_parts_in(job, scope, &parts));
    size_t finite = 0;
    while (finite < parts.count && trc_is_known_to_be_finite(job, parts.items[finite]))
        finite++;
    for (scope.tensor = 0; finite < parts.count && scope.tensor < trc_tensor_count(job); scope.tensor++) {
        const trc_role role = trc_role_of(job, scope.tensor);
        if ((role == TRC_ROLE_BUFFER || role == TRC_ROLE_OPTIMIZER_STATE) &&
            trc_is_selected(job, scope.tensor))
            TRC_GATHER(consider(job, scope, ruin, found));
    }
    return TRC_OK;
}

trc_status trc_tell_of_spoiled_state(trc_job *job, trc_scope scope, const trc_step_part *ruin, size_t event) {
    if (trc_first_with_role(job, TRC_ROLE_BUFFER) == TRC_NO_ID &&
        trc_first_with_role(job, TRC_ROLE_OPTIMIZER_STATE) == TRC_NO_ID)
        return TRC_OK;
    spoilage found = {0};
    scope.last_step = ruin != NULL ? ruin->step.global : scope.last_step;
    for (scope.worker = 0; scope.worker < job->trial->catalog.workers.texts.count; scope.worker++)
        if (scope.worker == job->scope.worker || !trc_is_given(job, "worker"))
            TRC_TRY(find_spoilage(job, scope, ruin, &found));
    TRC_TRY(trc_job_wait(job));
    if (found.first.part == NULL)
        return TRC_OK;
    const trc_meaning *meaning = trc_meaning_of(job, found.first.tensor);
    const bool is_buffer = meaning->role == TRC_ROLE_BUFFER;
    found.first.event = event;
    trc_fire(job, found.first, "%s is the first %s to hold %s, at %s.", trc_name(job, found.first.tensor),
             is_buffer ? "buffer" : "optimizer state", trc_non_finite_kinds(found.flags).text,
             trc_when(job, found.first.part).text);
    if (found.first.has_recovered)
        trc_detail(job, "It was finite again when it was last recorded.");
    else if (is_buffer)
        trc_detail(job, "Evaluation and checkpoints use it, even if the training loss stays finite.");
    else if (meaning->said.of[0] != '\0')
        trc_detail(job, "No later update of %s can be trusted.", meaning->said.of);
    if (job->outcome.advice == NULL)
        job->outcome.advice = is_buffer
                                  ? "A batch with a NaN spoils running statistics even if its update is "
                                    "skipped. Check the data, or restore the buffers after such a batch."
                                  : "Clip the gradients, keep the optimizer's state in float32, and check "
                                    "any checkpoint that was loaded.";
    return TRC_OK;
}
