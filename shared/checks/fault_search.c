/* The summaries' flags narrow the search to one group of steps. Within it, the digest's own note of each
 * step's first non-finite tensor usually settles the matter, so only a few tensors' rows are read. */
#include "checks/fault.h"

enum { MOST_CELLS = 1 << 21, FOLLOWERS = 12 };

typedef struct {
    trc_job *job;
    trc_scope scope;
    const trc_overview *flags;
    bool counts_gradients;
} search;

/* A tensor that is non-finite somewhere in the point. */
typedef struct {
    uint32_t tensor;
    trc_suspect past; /* with the point's flags, and what was usual in any earlier step */
    unsigned usual_in_training;
    const trc_history *history; /* NULL if it is not being read */
} candidate;

typedef struct {
    candidate *items;
    size_t count;
} candidates;

static unsigned flags_in(const trc_overview *overview, uint32_t tensor, size_t point) {
    const double flags = trc_overview_cell(overview, TRC_STAT_FLAGS, tensor, point).high;
    return flags > 0 ? (unsigned)flags & TRC_NON_FINITE : 0;
}

static bool is_recorded_in(const trc_overview *overview, uint32_t tensor, size_t point) {
    return !isnan(trc_overview_cell(overview, TRC_STAT_FLAGS, tensor, point).high);
}

static bool matters(const trc_job *job, uint32_t tensor) {
    return trc_role_of(job, tensor) <= TRC_ROLE_GRADIENT_NORM && trc_is_selected(job, tensor);
}

static uint32_t last_activation(const search *self, size_t point) {
    for (uint32_t tensor = (uint32_t)trc_tensor_count(self->job); tensor-- > 0;)
        if (trc_role_of(self->job, tensor) == TRC_ROLE_ACTIVATION &&
            is_recorded_in(self->flags, tensor, point))
            return tensor;
    return TRC_NO_ID;
}

static trc_suspect suspect_in(const search *self, uint32_t tensor, size_t point, uint32_t output) {
    return (trc_suspect){.role = trc_role_of(self->job, tensor),
                         .flags = flags_in(self->flags, tensor, point),
                         .is_new = true,
                         .is_output = tensor == output};
}

static bool shows_symptom(const search *self, size_t point) {
    const uint32_t output = last_activation(self, point);
    for (uint32_t tensor = 0; tensor < trc_tensor_count(self->job); tensor++) {
        const trc_suspect suspect = suspect_in(self, tensor, point, output);
        if (trc_suspect_is_symptom(&suspect, self->counts_gradients) && matters(self->job, tensor))
            return true;
    }
    return false;
}

static trc_status list_candidates(const search *self, size_t point, candidates *found) {
    trc_job *job = self->job;
    *found = (candidates){trc_job_allocate(job, trc_tensor_count(job), sizeof(candidate)), 0};
    if (found->items == NULL)
        return TRC_NO_MEMORY;
    const uint32_t output = last_activation(self, point);
    unsigned any_usual = 0;
    for (uint32_t tensor = 0; tensor < trc_tensor_count(job); tensor++) {
        trc_suspect past = suspect_in(self, tensor, point, output);
        if (past.flags == 0 || !matters(job, tensor))
            continue;
        for (size_t earlier = 0; earlier < point; earlier++) {
            past.usual_flags |= flags_in(self->flags, tensor, earlier);
            past.is_new &= !is_recorded_in(self->flags, tensor, earlier);
        }
        any_usual |= trc_role_is_forward(past.role) ? past.usual_flags : 0;
        found->items[found->count++] = (candidate){tensor, past, 0, NULL};
    }
    if (any_usual == 0 || !job->check->has_training_mode)
        return TRC_OK;
    /* What did no harm in evaluation may still ruin a backward pass. */
    trc_scope before = self->scope;
    before.mode = TRC_TRAIN;
    before.last_step = self->flags->points.items[point].first_step - 1;
    const trc_overview *training = NULL;
    TRC_TRY(trc_need_overview(job, before, 0, 1, &training));
    for (size_t i = 0; i < found->count; i++)
        found->items[i].usual_in_training = flags_in(training, found->items[i].tensor, 0);
    return TRC_OK;
}

/* False if it is finite at this step. */
static bool suspect_at(const candidate *each, const trc_part *part, trc_suspect *suspect) {
    const size_t row = each->history != NULL ? trc_history_row(each->history, part->step.global) : SIZE_MAX;
    if (row == SIZE_MAX)
        return false;
    const bool is_training = part->step.mode == TRC_TRAIN;
    *suspect = each->past;
    suspect->order = trc_order_at(each->history, row);
    suspect->flags = trc_flags_at(each->history, row) & TRC_NON_FINITE;
    suspect->usual_flags = is_training ? each->usual_in_training : each->past.usual_flags;
    suspect->is_new &= row == 0;
    for (size_t earlier = 0; earlier < row; earlier++)
        if (!is_training || trc_part_at(each->history, earlier)->step.mode == TRC_TRAIN)
            suspect->usual_flags |= trc_flags_at(each->history, earlier) & TRC_NON_FINITE;
    return suspect->flags != 0;
}

static bool comes_after(const trc_suspect *a, const trc_suspect *b, bool by_role) {
    return by_role && a->role != b->role ? a->role > b->role : a->order > b->order;
}

/* Sets fault->part if the step has one. */
static void judge_step(const search *self, candidates found, const trc_part *part, trc_fault *fault) {
    const bool by_role = !trc_is_order_recorded(self->job, part);
    fault->count = 0;
    for (size_t i = 0; i < found.count; i++) {
        trc_suspect suspect;
        if (!suspect_at(&found.items[i], part, &suspect))
            continue;
        size_t at = fault->count++;
        for (; at > 0 && comes_after(&fault->suspects[at - 1], &suspect, by_role); at--) {
            fault->suspects[at] = fault->suspects[at - 1];
            fault->tensors[at] = fault->tensors[at - 1];
        }
        fault->suspects[at] = suspect;
        fault->tensors[at] = found.items[i].tensor;
    }
    fault->origin = trc_origin_find(fault->suspects, fault->count, self->counts_gradients);
    fault->part = fault->origin < fault->count ? part : NULL;
}

static bool is_known_to_be_finite(const trc_catalog *catalog, const trc_part *part) {
    const trc_step_row *row = trc_catalog_step_row(catalog, part);
    return row != NULL && row->nan_tensors + row->inf_tensors == 0;
}

static uint32_t noted_as_first(const trc_catalog *catalog, const trc_part *part) {
    const trc_step_row *row = trc_catalog_step_row(catalog, part);
    if (row == NULL || row->first_non_finite == 0)
        return TRC_NO_ID;
    const trc_segment *segment = &catalog->segments.items[part->segment]->content;
    return trc_names_find(&catalog->tensor_names,
                          segment->tracks.items[row->first_non_finite - 1].label.name);
}

/* Reads the tensor that the digest notes, those just after it, and a few that would show a symptom. */
static trc_status try_quickly(const search *self, candidates found, trc_scope scope, const trc_part *part,
                              trc_fault *fault) {
    const trc_catalog *catalog = &self->job->trial->catalog;
    const uint32_t first = noted_as_first(catalog, part);
    if (first == TRC_NO_ID || !trc_is_order_recorded(self->job, part))
        return TRC_OK;
    size_t followers = 0;
    size_t of_role[TRC_ROLE_METRIC + 1] = {0};
    for (candidate *each = found.items; each < found.items + found.count; each++) {
        const bool follows = each->tensor >= first && followers++ <= FOLLOWERS;
        scope.tensor = each->tensor;
        if (follows || (each->past.role >= TRC_ROLE_LOSS && of_role[each->past.role]++ < 2))
            TRC_GATHER(trc_need_history(self->job, scope, &each->history));
    }
    TRC_TRY(trc_job_wait(self->job));
    judge_step(self, found, part, fault);
    if (fault->part == NULL)
        return TRC_OK;
    /* The first NaN is certain too, if nothing that was left unread comes before it. */
    size_t at = fault->origin;
    while (at + 1 < fault->count && (fault->suspects[at].flags & TRC_ROW_HAS_NAN) == 0 &&
           fault->suspects[at + 1].order == fault->suspects[at].order + 1)
        at++;
    const bool knows_nan = (fault->suspects[at].flags & TRC_ROW_HAS_NAN) ||
                           trc_catalog_step_row(catalog, part)->nan_tensors == 0;
    fault->part = fault->tensors[fault->origin] == first && knows_nan ? part : NULL;
    return TRC_OK;
}

/* Judges the point's steps from this one on. */
static trc_status examine_point(const search *self, size_t point, int64_t first_step, trc_fault *fault) {
    trc_job *job = self->job;
    candidates found;
    TRC_TRY(list_candidates(self, point, &found));
    *fault = (trc_fault){.suspects = trc_job_allocate(job, found.count, sizeof(trc_suspect)),
                         .tensors = trc_job_allocate(job, found.count, sizeof(uint32_t))};
    if (fault->suspects == NULL || fault->tensors == NULL)
        return TRC_NO_MEMORY;
    trc_scope scope = self->scope;
    scope.first_step = self->flags->points.items[point].first_step;
    scope.last_step = self->flags->points.items[point].last_step;
    trc_parts parts;
    TRC_TRY(trc_parts_in(job, scope, &parts));
    size_t at = 0;
    while (at < parts.count && (parts.items[at]->step.global < first_step ||
                                is_known_to_be_finite(&job->trial->catalog, parts.items[at])))
        at++;
    if (at < parts.count)
        TRC_TRY(try_quickly(self, found, scope, parts.items[at], fault));
    if (at == parts.count || fault->part != NULL)
        return TRC_OK;
    for (size_t i = 0; i < found.count; i++) {
        scope.tensor = found.items[i].tensor;
        TRC_GATHER(trc_need_history(job, scope, &found.items[i].history));
    }
    TRC_TRY(trc_job_wait(job));
    for (; at < parts.count && fault->part == NULL; at++)
        judge_step(self, found, parts.items[at], fault);
    return TRC_OK;
}

/* A forward tensor that holds only -inf may be a mask, and is left out. */
static size_t count_later_tensors(const search *self, size_t point, uint32_t origin) {
    size_t count = 0;
    for (uint32_t tensor = 0; tensor < trc_tensor_count(self->job); tensor++) {
        unsigned flags[2] = {
            trc_role_is_forward(trc_role_of(self->job, tensor)) ? TRC_ROW_HAS_NEGATIVE_INF : 0, 0};
        for (size_t at = 0; at < self->flags->points.count; at++)
            flags[at >= point] |= flags_in(self->flags, tensor, at);
        count += tensor != origin && (flags[1] & ~flags[0]) != 0 && matters(self->job, tensor);
    }
    return count;
}

static trc_status search_from(const search *self, int64_t first_step, trc_fault *fault) {
    *fault = (trc_fault){0};
    for (size_t point = 0; fault->part == NULL && point < self->flags->points.count; point++) {
        if (self->flags->points.items[point].last_step >= first_step && shows_symptom(self, point))
            TRC_TRY(examine_point(self, point, first_step, fault));
        if (fault->part != NULL)
            fault->later_tensors = count_later_tensors(self, point, fault->tensors[fault->origin]);
    }
    return TRC_OK;
}

/* The last step before this one at which a gradient was recorded; or -1. */
static trc_status last_backward_step(const search *self, int64_t end, int64_t *step) {
    trc_scope scope = self->scope;
    scope.tensor = trc_first_with_role(self->job, TRC_ROLE_GRADIENT);
    scope.last_step = end <= scope.last_step ? end - 1 : scope.last_step;
    scope.most_steps = 1;
    trc_parts parts;
    TRC_TRY(trc_parts_in(self->job, scope, &parts));
    *step = parts.count > 0 ? parts.items[0]->step.global : -1;
    return TRC_OK;
}

/* Where no scaler was recorded, there may have been one. Non-finite gradients then count only if weights
 * follow them, or the run ends on them. */
static trc_status weigh_gradients(search *self, trc_fault *fault) {
    const bool follows_update = fault->part != NULL &&
                                fault->suspects[fault->origin].role != TRC_ROLE_INPUT &&
                                (trc_role_is_parameter(fault->suspects[fault->origin].role) ||
                                 trc_first_with_role(self->job, TRC_ROLE_WEIGHT) == TRC_NO_ID);
    self->counts_gradients = true;
    int64_t step = -1;
    if (follows_update || (fault->part == NULL && trc_has_ended(self->job)))
        TRC_TRY(last_backward_step(self, follows_update ? fault->part->step.global : INT64_MAX, &step));
    trc_fault earlier = {0};
    if (step >= 0)
        TRC_TRY(search_from(self, step, &earlier));
    *fault = earlier.part != NULL && earlier.part->step.global == step ? earlier : *fault;
    for (size_t point = 0; fault->part == NULL && point < self->flags->points.count; point++) {
        if (shows_symptom(self, point)) {
            trc_note(
                self->job,
                "Some steps have non-finite gradients that never reached the weights or the loss. They are "
                "taken for steps that a loss scaler skipped.");
            break;
        }
    }
    return TRC_OK;
}

trc_status trc_find_fault(trc_job *job, trc_scope scope, trc_fault *fault) {
    *fault = (trc_fault){0};
    if (job->trial->catalog.is_of_log)
        return trc_find_logged_fault(job, scope, fault);
    trc_parts parts;
    TRC_TRY(trc_parts_in(job, scope, &parts));
    size_t finite = 0;
    while (finite < parts.count && is_known_to_be_finite(&job->trial->catalog, parts.items[finite]))
        finite++;
    if (finite == parts.count)
        return TRC_OK;

    search self = {job, scope, NULL, false};
    const size_t groups = (parts.count + TRC_GROUP_STEPS - 1) / TRC_GROUP_STEPS;
    const size_t affordable = MOST_CELLS / (trc_tensor_count(job) + 1) + 1;
    TRC_TRY(trc_need_overview(job, scope, 0, groups < affordable ? groups : affordable, &self.flags));
    const bool is_scaled = trc_first_with_role(job, TRC_ROLE_LOSS_SCALE) != TRC_NO_ID;
    const bool has_witness = trc_first_with_role(job, TRC_ROLE_WEIGHT) != TRC_NO_ID ||
                             trc_first_with_role(job, TRC_ROLE_LOSS) != TRC_NO_ID;
    /* `watch` records the gradients' norm, and any scaler. */
    self.counts_gradients =
        !is_scaled && (!has_witness || trc_first_with_role(job, TRC_ROLE_GRADIENT_NORM) != TRC_NO_ID);
    TRC_TRY(search_from(&self, 0, fault));
    return is_scaled || self.counts_gradients ? TRC_OK : weigh_gradients(&self, fault);
}

bool trc_is_order_recorded(const trc_job *job, const trc_part *part) {
    for (uint32_t tensor = 0; !job->trial->catalog.is_of_log && tensor < trc_tensor_count(job); tensor++) {
        const trc_label *label = trc_catalog_sample(&job->trial->catalog, tensor, part).label;
        if ((label != NULL && label->role[0] != '\0') ||
            trc_name_is_of_module(trc_name(job, tensor), "_output_"))
            return true;
    }
    return false;
}
