#include "check/non_finite/spoiled_state.h"

#include "check/non_finite/fault_search.h"

#include <string.h>

static bool is_state(const trc_job *job, uint32_t tensor) {
    return tensor != TRC_NO_ID && trc_is_selected(job, tensor) &&
           (trc_role_of(job, tensor) == TRC_ROLE_BUFFER ||
            trc_role_of(job, tensor) == TRC_ROLE_OPTIMIZER_STATE);
}

/* A buffer's infinity may be a mask, which can also grow out of a finite placeholder; or it may be where an
 * observer's running minimum starts. */
static bool is_spoiled_at(trc_role role, const trc_history *history, size_t row) {
    const unsigned flags = trc_flags_at(history, row) & TRC_NON_FINITE;
    if (role != TRC_ROLE_BUFFER || (flags & TRC_ROW_HAS_NAN))
        return flags != 0;
    return (flags & TRC_ROW_HAS_POSITIVE_INF) && row > 0 &&
           (trc_flags_at(history, row - 1) & TRC_NON_FINITE) == 0 &&
           trc_figure_at(history, TRC_STAT_COUNT, row - 1) == trc_figure_at(history, TRC_STAT_COUNT, row);
}

typedef struct {
    trc_job *job;
    const trc_step_part *ruin;
    trc_spoilage *found;
} search;

static void consider(const search *self, uint32_t tensor, const trc_history *history, size_t row,
                     const trc_facts *facts) {
    const trc_step_part *part = trc_part_at(history, row);
    const trc_step_part *best = self->found->first.part;
    /* At the fatal step it is an effect, unless the model came with it. */
    if (self->ruin != NULL && part->step.global == self->ruin->step.global &&
        (trc_role_of(self->job, tensor) != TRC_ROLE_BUFFER || row > 0))
        return;
    const bool wins_tie = facts != NULL && self->found->facts == NULL;
    if (best != NULL &&
        (best->step.global == part->step.global ? !wins_tie : best->step.global < part->step.global))
        return;
    const unsigned flags = trc_flags_at(history, row) & TRC_NON_FINITE;
    *self->found = (trc_spoilage){TRC_FINDING(tensor, part, TRC_UNSET, TRC_UNSET), flags, facts};
    self->found->first.has_recovered =
        self->ruin == NULL &&
        (trc_flags_at(history, history->series.row_count - 1) & (flags | TRC_ROW_HAS_NAN)) == 0;
}

static trc_status consider_measured(const search *self, trc_scope scope) {
    const trc_role role = trc_role_of(self->job, scope.tensor);
    const unsigned telling =
        TRC_NON_FINITE & ~(role == TRC_ROLE_BUFFER ? (unsigned)TRC_ROW_HAS_NEGATIVE_INF : 0U);
    trc_bounds bounds;
    TRC_TRY(trc_need_bounds_of(self->job, scope, 0, &bounds));
    const double flags = bounds.high.of[TRC_STAT_FLAGS];
    if (!isnan(flags) && ((unsigned)flags & telling) == 0)
        return TRC_OK;
    const trc_history *history = NULL;
    TRC_TRY(trc_need_history(self->job, scope, &history));
    size_t row = 0;
    while (row < history->series.row_count && !is_spoiled_at(role, history, row))
        row++;
    if (row < history->series.row_count)
        consider(self, scope.tensor, history, row, NULL);
    return TRC_OK;
}

/* What an op was seen to spoil by accident is no mask, whatever it holds. */
static trc_status consider_traced(const search *self, trc_scope scope, const trc_step_part *part) {
    const trc_facts *facts = NULL;
    TRC_TRY(trc_need_facts(self->job, part, &facts));
    scope.tensor = trc_tensor_at_origin(self->job, facts);
    if (!is_state(self->job, scope.tensor))
        return TRC_OK;
    const trc_history *history = NULL;
    TRC_TRY(trc_need_history(self->job, scope, &history));
    const size_t row = trc_history_row(history, part->step.global);
    if (row != SIZE_MAX && (trc_flags_at(history, row) & TRC_NON_FINITE))
        consider(self, scope.tensor, history, row, facts);
    return TRC_OK;
}

static trc_status search_worker(const search *self, trc_scope scope) {
    trc_job *job = self->job;
    trc_parts parts;
    TRC_TRY(trc_parts_in(job, scope, &parts));
    bool is_all_finite = true;
    for (size_t at = 0; at < parts.count; at++) {
        is_all_finite &= trc_is_known_to_be_finite(job, parts.items[at]);
        if (trc_part_has_ops(&job->trial->catalog, parts.items[at]))
            TRC_GATHER(consider_traced(self, scope, parts.items[at]));
    }
    for (scope.tensor = 0; !is_all_finite && scope.tensor < trc_tensor_count(job); scope.tensor++)
        if (is_state(job, scope.tensor))
            TRC_GATHER(consider_measured(self, scope));
    return TRC_OK;
}

trc_status trc_find_spoiled_state(trc_job *job, trc_scope scope, const trc_step_part *ruin,
                                  trc_spoilage *found) {
    *found = (trc_spoilage){0};
    if (trc_first_with_role(job, TRC_ROLE_BUFFER) == TRC_NO_ID &&
        trc_first_with_role(job, TRC_ROLE_OPTIMIZER_STATE) == TRC_NO_ID)
        return TRC_OK;
    scope.last_step = ruin != NULL ? ruin->step.global : scope.last_step;
    for (scope.worker = 0; scope.worker < job->trial->catalog.workers.texts.count; scope.worker++)
        if (scope.worker == job->scope.worker || !trc_is_given(job, "worker"))
            TRC_TRY(search_worker(&(search){job, ruin, found}, scope));
    return trc_job_wait(job);
}

bool trc_spoilage_explains(const trc_job *job, const trc_spoilage *spoilage, const trc_fault *fault) {
    const trc_finding *first = &spoilage->first;
    if (first->part == NULL || first->has_recovered || first->part->step.global > fault->part->step.global ||
        (spoilage->facts != NULL && first->part == fault->part))
        return false;
    if (trc_is_reproduced(fault->facts))
        return fault->facts->op.name == NULL && is_state(job, trc_tensor_at_origin(job, fault->facts));
    /* With no trace, the first tensor must be one that the buffer can have reached. */
    const uint32_t origin = fault->tensors[fault->origin];
    const trc_role role = trc_role_of(job, origin);
    const char *module = trc_meaning_of(job, first->tensor)->said.module;
    const bool is_within_reach =
        role == TRC_ROLE_LOSS ||
        (role == TRC_ROLE_ACTIVATION && (trc_has_trait(job, origin, TRC_OF_WHOLE_MODEL) ||
                                         strcmp(trc_meaning_of(job, origin)->said.module, module) == 0));
    return fault->part->step.mode == TRC_EVAL && trc_role_of(job, first->tensor) == TRC_ROLE_BUFFER &&
           is_within_reach;
}

trc_status trc_tell_of_spoiled_state(trc_job *job, const trc_spoilage *spoilage, size_t event) {
    trc_finding finding = spoilage->first;
    finding.event = event;
    const trc_meaning *meaning = trc_meaning_of(job, finding.tensor);
    const bool is_buffer = meaning->role == TRC_ROLE_BUFFER;
    const char *noun = is_buffer ? "buffer" : "optimizer state";
    const trc_phrase kinds = trc_non_finite_kinds(spoilage->flags);
    if (spoilage->facts != NULL) {
        TRC_TRY(
            trc_tell_of_traced_step(job, finding, spoilage->facts, event > 1 ? "In a separate event" : NULL));
        trc_detail(job, "%s is the first %s to hold %s.", trc_name(job, finding.tensor), noun, kinds.text);
    } else {
        trc_fire(job, finding, "%s is the first %s to hold %s, at %s.", trc_name(job, finding.tensor), noun,
                 kinds.text, trc_when(job, finding.part).text);
    }
    if (finding.has_recovered)
        trc_detail(job, "It was finite again when it was last recorded.");
    else if (is_buffer)
        trc_detail(job, "Evaluation and checkpoints use it, even if the training loss stays finite.");
    else if (meaning->said.of[0] != '\0')
        trc_detail(job, "No later update of %s can be trusted.", meaning->said.of);
    if (job->outcome.advice != NULL)
        return TRC_OK;
    if (!is_buffer)
        job->outcome.advice = "Clip the gradients, keep the optimizer's state in float32, and check any "
                              "checkpoint that was loaded.";
    else if (spoilage->flags & TRC_ROW_HAS_NAN)
        job->outcome.advice = "A batch with a NaN spoils running statistics even if its update is skipped. "
                              "Check the data, or restore the buffers after such a batch.";
    else
        job->outcome.advice =
            "Look for outliers in that batch, and keep the buffer in float32. Then reset it.";
    return TRC_OK;
}
