/* The summaries' flags narrow the search to one group of steps. Within it, the digest's own note of each
 * step's first non-finite tensor usually settles the matter, so only a few tensors' rows are read. */
#include "check/non_finite/fault_search.h"

#include "check/non_finite/spoiled_weights.h"
#include "check/non_finite/step_record.h"

enum { MOST_CELLS = 1 << 21, FOLLOWERS = 12 };

/* The summaries */

bool trc_search_is_symptom(const trc_search *search, uint32_t tensor, unsigned flags) {
    const trc_role role = trc_role_of(search->job, tensor);
    const trc_suspect suspect = {.role = role,
                                 .flags = flags,
                                 .is_output = role == TRC_ROLE_ACTIVATION,
                                 .is_spoiled = search->is_spoiled[tensor]};
    return !search->is_left_out[tensor] && trc_suspect_is_symptom(&suspect, search->counts_gradients);
}

void trc_search_mark_outputs(const trc_search *search, size_t point, bool *may_be_output) {
    int64_t arrival = -1;
    for (uint32_t tensor = (uint32_t)trc_tensor_count(search->job); tensor-- > 0;) {
        may_be_output[tensor] = trc_role_of(search->job, tensor) == TRC_ROLE_ACTIVATION &&
                                search->arrivals[tensor] != arrival && trc_search_has(search, tensor, point);
        arrival = may_be_output[tensor] ? search->arrivals[tensor] : arrival;
    }
}

static bool is_symptom_at(const trc_search *search, uint32_t tensor, size_t point) {
    const unsigned flags = trc_search_flags(search, tensor, point);
    return flags != 0 && trc_search_is_symptom(search, tensor, flags);
}

/* Activations come last, since it takes a walk over all the tensors to tell which may be the output. */
static bool shows_symptom(const trc_search *search, size_t point, bool *may_be_output) {
    const size_t count = trc_tensor_count(search->job);
    for (uint32_t tensor = 0; tensor < count; tensor++)
        if (trc_role_of(search->job, tensor) != TRC_ROLE_ACTIVATION && is_symptom_at(search, tensor, point))
            return true;
    trc_search_mark_outputs(search, point, may_be_output);
    for (uint32_t tensor = 0; tensor < count; tensor++)
        if (may_be_output[tensor] && is_symptom_at(search, tensor, point))
            return true;
    return false;
}

void trc_search_review(trc_search *search) {
    bool *may_be_output = trc_job_allocate(search->job, trc_tensor_count(search->job), sizeof(bool));
    search->job->outcome.lacks_memory |= may_be_output == NULL;
    search->telling_count = 0;
    for (size_t point = 0; may_be_output != NULL && point < search->flags->points.count; point++) {
        const bool is_finite = (search->flags->points.items[point].flags & TRC_NON_FINITE) == 0;
        search->is_sound[point] = is_finite || !shows_symptom(search, point, may_be_output);
        if (search->is_sound[point] && !is_finite)
            search->telling[search->telling_count++] = point;
    }
}

trc_status trc_search_begin(trc_search *search) {
    trc_job *job = search->job;
    const size_t tensor_count = trc_tensor_count(job);
    TRC_TRY(trc_parts_in(job, search->scope, &search->parts));
    const size_t groups = (search->parts.count + TRC_GROUP_STEPS - 1) / TRC_GROUP_STEPS;
    const size_t affordable = MOST_CELLS / (tensor_count + 1) + 1;
    TRC_TRY(
        trc_need_overview(job, search->scope, 0, groups < affordable ? groups : affordable, &search->flags));
    search->is_left_out = trc_job_allocate(job, tensor_count, sizeof(bool));
    search->is_sound = trc_job_allocate(job, search->flags->points.count, sizeof(bool));
    search->telling = trc_job_allocate(job, search->flags->points.count, sizeof(size_t));
    search->arrivals = trc_job_allocate(job, tensor_count, sizeof(int64_t));
    search->is_spoiled = trc_job_allocate(job, tensor_count, sizeof(bool));
    if (search->is_spoiled == NULL || search->is_left_out == NULL || search->is_sound == NULL ||
        search->telling == NULL || search->arrivals == NULL)
        return TRC_NO_MEMORY;
    for (uint32_t tensor = 0; tensor < tensor_count; tensor++) {
        const trc_role role = trc_role_of(job, tensor);
        search->is_left_out[tensor] = role > TRC_ROLE_GRADIENT_NORM || !trc_is_selected(job, tensor);
        if (role == TRC_ROLE_ACTIVATION)
            search->arrivals[tensor] = trc_arrival_of(job, tensor, search->scope.worker);
    }
    if (search->training != NULL)
        search->is_spoiled = search->training->is_spoiled;
    else
        TRC_TRY(trc_mark_spoiled_weights(job, search->scope, search->flags, search->counts_gradients,
                                         search->is_spoiled));
    trc_search_review(search);
    return TRC_OK;
}

/* What a faulty step held is not usual, so only points with no symptom teach. */
static void learn_from_points(const trc_search *search, uint32_t tensor, int64_t end, trc_suspect *usual) {
    const trc_overview_point *points = search->flags->points.items;
    for (size_t point = 0;
         usual->is_new && point < search->flags->points.count && points[point].global.first < end; point++)
        usual->is_new = !search->is_sound[point] || !trc_search_has(search, tensor, point);
    for (size_t i = 0; i < search->telling_count && points[search->telling[i]].global.first < end; i++)
        usual->usual_flags |= trc_search_flags(search, tensor, search->telling[i]);
}

size_t trc_search_count_spoiled(const trc_search *search, const trc_fault *fault) {
    const int64_t step = fault->part->step.global;
    size_t first = 0;
    TRC_SEEK(first, search->flags->points.count, search->flags->points.items[first].global.last < step);
    size_t count = 0;
    for (uint32_t tensor = 0; tensor < trc_tensor_count(search->job); tensor++) {
        /* A forward tensor that holds only -inf may be a mask. */
        const bool is_forward = trc_role_is_forward(trc_role_of(search->job, tensor));
        trc_suspect usual = {.usual_flags = is_forward ? TRC_ROW_HAS_NEGATIVE_INF : 0};
        if (is_forward)
            learn_from_points(search, tensor, step, &usual);
        const unsigned unusual = search->flags->flags_of[tensor] & TRC_NON_FINITE & ~usual.usual_flags;
        if (unusual == 0 || tensor == fault->tensors[fault->origin] || search->is_left_out[tensor])
            continue;
        size_t point = first;
        while (point < search->flags->points.count &&
               (trc_search_flags(search, tensor, point) & unusual) == 0)
            point++;
        count += point < search->flags->points.count;
    }
    return count;
}

/* The steps of one point */

/* A tensor that is non-finite somewhere in the window, or whose place in the order is needed. */
typedef struct {
    uint32_t tensor;
    bool may_be_output;
    trc_suspect before, now;    /* with what was usual before the window, and by the step being judged */
    const trc_history *history; /* NULL if it is not being read */
} candidate;

/* A point; and the one before it if that has faults too, since only its steps can then show what is usual. */
typedef struct {
    const trc_search *search;
    trc_scope scope;
    trc_parts parts;
    candidate *items;
    size_t count;
} window;

static trc_status open_window(const trc_search *search, size_t point, window *self) {
    trc_job *job = search->job;
    const size_t first = point > 0 && !search->is_sound[point - 1] ? point - 1 : point;
    *self = (window){
        search, search->scope, {0}, trc_job_allocate(job, trc_tensor_count(job), sizeof(candidate)), 0};
    bool *may_be_output = trc_job_allocate(job, trc_tensor_count(job), sizeof(bool));
    if (self->items == NULL || may_be_output == NULL)
        return TRC_NO_MEMORY;
    self->scope.first_step = search->flags->points.items[first].global.first;
    self->scope.last_step = search->flags->points.items[point].global.last;
    trc_search_mark_outputs(search, point, may_be_output);
    for (uint32_t tensor = 0; tensor < trc_tensor_count(job); tensor++) {
        const unsigned flags =
            trc_search_flags(search, tensor, first) | trc_search_flags(search, tensor, point);
        if (!may_be_output[tensor] && (flags == 0 || search->is_left_out[tensor]))
            continue;
        trc_suspect before = {
            .role = trc_role_of(job, tensor), .is_new = true, .is_spoiled = search->is_spoiled[tensor]};
        learn_from_points(search, tensor, self->scope.first_step, &before);
        /* Not the other way about: what did no harm in evaluation may still ruin a backward pass. */
        if (search->training != NULL)
            learn_from_points(search->training, tensor, self->scope.last_step, &before);
        if (before.is_new) /* then what came later must tell */
            learn_from_points(search, tensor, INT64_MAX, &before);
        self->items[self->count++] = (candidate){tensor, may_be_output[tensor], before, before, NULL};
    }
    return trc_parts_in(job, self->scope, &self->parts);
}

static size_t row_at(const candidate *each, const trc_step_part *part) {
    return each->history != NULL ? trc_history_row(each->history, part->step.global) : SIZE_MAX;
}

static const candidate *output_at(const window *self, const trc_step_part *part) {
    const candidate *output = NULL;
    size_t last_order = 0;
    for (const candidate *each = self->items; each < self->items + self->count; each++) {
        const size_t row = each->may_be_output ? row_at(each, part) : SIZE_MAX;
        if (row != SIZE_MAX && trc_order_at(each->history, row) >= last_order) {
            last_order = trc_order_at(each->history, row);
            output = each;
        }
    }
    return output;
}

static bool comes_after(const trc_suspect *a, const trc_suspect *b, bool by_role) {
    return by_role && a->role != b->role ? a->role > b->role : a->order > b->order;
}

/* The gradients are the loss's, even where it was logged, or they were stored as evidence, out of turn. */
static void put_loss_before_gradients(uint32_t loss, trc_fault *fault) {
    size_t first_gradient = 0;
    while (first_gradient < fault->count && !trc_role_is_backward(fault->suspects[first_gradient].role))
        first_gradient++;
    size_t at = first_gradient;
    while (at < fault->count && fault->tensors[at] != loss)
        at++;
    if (at == fault->count)
        return;
    const trc_suspect suspect = fault->suspects[at];
    for (; at > first_gradient; at--) {
        fault->suspects[at] = fault->suspects[at - 1];
        fault->tensors[at] = fault->tensors[at - 1];
    }
    fault->suspects[at] = suspect;
    fault->tensors[at] = loss;
}

/* Sets fault->part if the step has one. */
static void judge_step(const window *self, const trc_step_part *part, trc_fault *fault) {
    const trc_search *search = self->search;
    const bool by_role = !trc_is_order_recorded(search->job, part);
    const candidate *output = output_at(self, part);
    fault->count = 0;
    for (const candidate *each = self->items; each < self->items + self->count; each++) {
        const size_t row = search->is_left_out[each->tensor] ? SIZE_MAX : row_at(each, part);
        trc_suspect suspect = each->now;
        suspect.flags = row != SIZE_MAX ? trc_flags_at(each->history, row) & TRC_NON_FINITE : 0;
        if (suspect.flags == 0)
            continue;
        suspect.order = trc_order_at(each->history, row);
        suspect.is_output = each == output;
        size_t at = fault->count++;
        for (; at > 0 && comes_after(&fault->suspects[at - 1], &suspect, by_role); at--) {
            fault->suspects[at] = fault->suspects[at - 1];
            fault->tensors[at] = fault->tensors[at - 1];
        }
        fault->suspects[at] = suspect;
        fault->tensors[at] = each->tensor;
    }
    put_loss_before_gradients(search->job->check->main_loss, fault);
    fault->origin = trc_origin_find(fault->suspects, fault->count, search->counts_gradients);
    fault->part = fault->origin < fault->count ? part : NULL;
}

static void learn_from_step(window *self, const trc_step_part *part) {
    for (candidate *each = self->items; each < self->items + self->count; each++) {
        const size_t row = row_at(each, part);
        each->now.usual_flags |= row != SIZE_MAX ? trc_flags_at(each->history, row) & TRC_NON_FINITE : 0;
        each->now.is_new &= row == SIZE_MAX;
    }
}

bool trc_is_known_to_be_finite(const trc_job *job, const trc_step_part *part) {
    const trc_step_row *row = trc_catalog_step_row(&job->trial->catalog, part);
    return row != NULL && row->nan_tensors + row->inf_tensors == 0;
}

static bool is_sought(const trc_search *search, trc_step_span span, const trc_step_part *part) {
    return part->step.global >= span.first && part->step.global <= span.last &&
           (!search->only_modeless || part->step.mode == TRC_GLOBAL) &&
           !trc_is_known_to_be_finite(search->job, part);
}

/* By the histories that have been read. */
static void judge_steps(window *self, trc_step_span span, trc_fault *fault) {
    for (size_t i = 0; i < self->count; i++)
        self->items[i].now = self->items[i].before;
    for (size_t at = 0; at < self->parts.count && self->parts.items[at]->step.global <= span.last; at++) {
        const trc_step_part *part = self->parts.items[at];
        fault->part = NULL;
        if (!trc_is_known_to_be_finite(self->search->job, part))
            judge_step(self, part, fault);
        if (fault->part == NULL)
            learn_from_step(self, part);
        else if (is_sought(self->search, span, part))
            return;
    }
    fault->part = NULL;
}

static uint32_t noted_as_first(const trc_catalog *catalog, const trc_step_part *part) {
    const trc_step_row *row = trc_catalog_step_row(catalog, part);
    if (row == NULL || row->first_non_finite == 0)
        return TRC_NO_ID;
    const trc_segment *segment = &catalog->segments.items[part->segment]->content;
    return trc_names_find(&catalog->tensor_names,
                          segment->tracks.items[row->first_non_finite - 1].label.name);
}

/* Reads the tensor that the digest notes, those just after it, and a few that would show a symptom. */
static trc_status try_quickly(window *self, const trc_step_part *part, trc_fault *fault) {
    trc_job *job = self->search->job;
    const trc_catalog *catalog = &job->trial->catalog;
    const uint32_t first = noted_as_first(catalog, part);
    if (first == TRC_NO_ID || !trc_is_order_recorded(job, part))
        return TRC_OK;
    trc_scope scope = self->scope;
    trc_status status = TRC_OK;
    size_t followers = 0;
    size_t of_role[TRC_ROLE_METRIC + 1] = {0};
    for (candidate *each = self->items; each < self->items + self->count; each++) {
        const bool follows = each->tensor >= first && followers++ <= FOLLOWERS;
        scope.tensor = each->tensor;
        if (follows || each->may_be_output || each->tensor == job->check->main_loss ||
            (each->before.role >= TRC_ROLE_LOSS && of_role[each->before.role]++ < 2))
            status = trc_both(status, trc_need_history(job, scope, &each->history));
    }
    TRC_TRY(status);
    judge_steps(self, (trc_step_span){part->step.global, part->step.global}, fault);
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

static trc_status examine_point(const trc_search *search, size_t point, trc_step_span span, bool wants_all,
                                trc_fault *fault) {
    trc_job *job = search->job;
    const trc_step_span steps = search->flags->points.items[point].global;
    span = (trc_step_span){span.first > steps.first ? span.first : steps.first,
                           span.last < steps.last ? span.last : steps.last};
    const trc_parts parts = search->parts;
    size_t at = 0;
    TRC_SEEK(at, parts.count, parts.items[at]->step.global < span.first);
    while (at < parts.count && parts.items[at]->step.global <= span.last &&
           !is_sought(search, span, parts.items[at]))
        at++;
    if (at == parts.count || parts.items[at]->step.global > span.last)
        return TRC_OK;
    window self;
    TRC_TRY(open_window(search, point, &self));
    *fault = (trc_fault){.suspects = trc_job_allocate(job, self.count, sizeof(trc_suspect)),
                         .tensors = trc_job_allocate(job, self.count, sizeof(uint32_t))};
    if (fault->suspects == NULL || fault->tensors == NULL)
        return TRC_NO_MEMORY;
    if (!wants_all)
        TRC_TRY(try_quickly(&self, parts.items[at], fault));
    if (fault->part != NULL)
        return TRC_OK;
    trc_scope scope = self.scope;
    trc_status status = TRC_OK;
    for (size_t i = 0; i < self.count; i++) {
        scope.tensor = self.items[i].tensor;
        status = trc_both(status, trc_need_history(job, scope, &self.items[i].history));
    }
    TRC_TRY(status);
    judge_steps(&self, span, fault);
    return TRC_OK;
}

trc_status trc_search_span(const trc_search *search, trc_step_span span, bool wants_all, trc_fault *fault) {
    *fault = (trc_fault){0};
    for (size_t point = 0; fault->part == NULL && point < search->flags->points.count; point++) {
        const trc_step_span steps = search->flags->points.items[point].global;
        if (steps.last >= span.first && steps.first <= span.last && !search->is_sound[point])
            TRC_TRY(examine_point(search, point, span, wants_all, fault));
    }
    return TRC_OK;
}
