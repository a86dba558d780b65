/* Learning makes numbers grow too: a bias leaves zero, and logits sharpen. So nothing counts from a start
 * below 1, and it is the loss that tells the two apart. One odd batch is no trend, so what depends on the
 * batch must be high at two steps in a row. */
#include "check/non_finite/growth.h"

#include "check/analysis/curve.h"

#include <string.h>

enum { FIRST_STEPS = 8, EARLY_STEPS = 16, LAST_STEPS = 256, MOST_LOSS_POINTS = 4096, SHORT_LIST = 8 };

/* Times the start */
static const double RISEN_LOSS = 10, DIVERGED_LOSS = 1e3;
static const double GROWN_PARAMETER = 20, GROWN_ACTIVATION = 100, DIVERGED_TENSOR = 1e6;
/* Too high a rate can wreck the weights before any loss shows it. Within a few steps, less counts. */
static const double JUMPED_WEIGHT = 5, JUMPED_LATE = 3, LEAST_EARLY_START = 0.1;

typedef struct {
    uint32_t tensor;
    double ratio; /* 0 if there is none */
    double from, to;
    const trc_step_part *since; /* NULL for the start */
} grower;

/* Those that have grown most */
typedef struct {
    grower parameter, activation, early_weight, late_weight;
} growers;

static double greatest_of(trc_curve curve) {
    double greatest = 0;
    for (size_t at = 0; at < curve.count; at++)
        greatest = fmax(greatest, fabs(curve.values[at]));
    return greatest;
}

/* How many of so many steps show where a run began. A short one may diverge from its second. */
static size_t start_of(size_t count) {
    return 1 + count / 16 < FIRST_STEPS ? 1 + count / 16 : FIRST_STEPS;
}

/* The tensors */

static bool is_watched(const trc_job *job, uint32_t tensor, const trc_step_part *part) {
    const trc_role role = trc_role_of(job, tensor);
    if (!trc_role_is_parameter(role) && role != TRC_ROLE_ACTIVATION)
        return false;
    /* Without common steps, a tensor that is far past this step by now counts something else. */
    const int64_t own_step = trc_last_step_by(job, tensor, TRC_GLOBAL, job->check->last_sound_time);
    return own_step == INT64_MAX || own_step / 2 <= part->step.global;
}

/* Keeps the list in falling order. */
static void consider(grower *list, size_t room, grower found) {
    for (size_t at = 0; at < room; at++) {
        if (found.ratio > list[at].ratio) {
            const grower displaced = list[at];
            list[at] = found;
            found = displaced;
        }
    }
}

/* By the summaries, those that have been largest of late. Half are parameters, which grow less. */
static trc_status make_short_list(trc_job *job, trc_scope scope, const trc_step_part *part,
                                  grower list[SHORT_LIST]) {
    const trc_overview *overview = NULL;
    TRC_TRY(trc_need_overview(job, scope, 1U << TRC_STAT_MIN | 1U << TRC_STAT_MAX, 1, &overview));
    for (uint32_t tensor = 0; overview->points.count > 0 && tensor < trc_tensor_count(job); tensor++) {
        const trc_extent min = trc_overview_cell(overview, TRC_STAT_MIN, tensor, 0);
        const trc_extent max = trc_overview_cell(overview, TRC_STAT_MAX, tensor, 0);
        const double most = fmax(fabs(min.low), fabs(max.high));
        /* What never changes, such as a mask's fill value, would crowd out the rest. */
        if (most >= JUMPED_WEIGHT * LEAST_EARLY_START && most > fmax(-min.high, max.low) &&
            is_watched(job, tensor, part))
            consider(list + (trc_role_is_parameter(trc_role_of(job, tensor)) ? 0 : SHORT_LIST / 2),
                     SHORT_LIST / 2, (grower){.tensor = tensor, .ratio = most});
    }
    return TRC_OK;
}

/* Of the scope's tensor, at some of its steps. */
static trc_status need_magnitudes(trc_job *job, trc_scope scope, trc_parts parts, size_t first, size_t count,
                                  trc_curve *curve) {
    scope.first_step = parts.items[first]->step.global;
    scope.last_step = parts.items[first + count - 1]->step.global;
    return trc_need_curve(job, scope, trc_magnitude, curve);
}

static trc_status measure(trc_job *job, trc_scope scope, growers *found) {
    trc_parts parts;
    TRC_TRY(trc_parts_in(job, scope, &parts));
    if (parts.count < 2)
        return TRC_OK;
    const size_t recent = parts.count < FIRST_STEPS ? parts.count : FIRST_STEPS;
    trc_curve first = {0};
    trc_curve last = {0};
    TRC_GATHER(need_magnitudes(job, scope, parts, 0, start_of(parts.count), &first));
    TRC_GATHER(need_magnitudes(job, scope, parts, parts.count - recent, recent, &last));
    if (first.count == 0 || last.count < 2)
        return TRC_OK;
    const double to = last.values[last.count - 1];
    const double before = last.values[last.count - 2];
    const double start = greatest_of(first);
    const trc_role role = trc_role_of(job, scope.tensor);
    grower grown = {scope.tensor, (role == TRC_ROLE_ACTIVATION ? fmin(to, before) : to) / fmax(start, 1),
                    first.values[0], to, NULL};
    if (role != TRC_ROLE_ACTIVATION && grown.ratio >= GROWN_PARAMETER)
        consider(&found->parameter, 1, grown);
    /* An activation that is just as large twice over holds a fill value. */
    if (role == TRC_ROLE_ACTIVATION && grown.ratio >= GROWN_ACTIVATION && to != before)
        consider(&found->activation, 1, grown);
    grown.ratio = to / fmax(start, LEAST_EARLY_START);
    const int64_t steps = last.parts[last.count - 1]->step.global - first.parts[0]->step.global;
    if (role == TRC_ROLE_WEIGHT && steps <= EARLY_STEPS && grown.ratio >= JUMPED_WEIGHT)
        consider(&found->early_weight, 1, grown);
    /* Later, as when the rate is raised, no learning does that. */
    const grower jumped = {scope.tensor, to / fmax(last.values[0], LEAST_EARLY_START), last.values[0], to,
                           last.parts[0]};
    const int64_t span = last.parts[last.count - 1]->step.global - jumped.since->step.global;
    if (role == TRC_ROLE_WEIGHT && span <= EARLY_STEPS && steps - span > EARLY_STEPS &&
        jumped.ratio >= JUMPED_LATE)
        consider(&found->late_weight, 1, jumped);
    return TRC_OK;
}

static trc_status find_growers(trc_job *job, trc_scope scope, const trc_step_part *part, growers *found) {
    trc_parts parts;
    TRC_TRY(trc_parts_in(job, scope, &parts));
    if (parts.count < 2)
        return TRC_OK;
    trc_scope recent = scope;
    recent.first_step = parts.items[parts.count > LAST_STEPS ? parts.count - LAST_STEPS : 0]->step.global;
    grower short_list[SHORT_LIST] = {0};
    TRC_TRY(make_short_list(job, recent, part, short_list));
    for (size_t i = 0; i < SHORT_LIST; i++) {
        scope.tensor = short_list[i].tensor;
        if (short_list[i].ratio > 0)
            TRC_TRY(measure(job, scope, found));
    }
    return TRC_OK;
}

/* The loss */

typedef struct {
    grower rise; /* since the last step at which it was no higher than at the start */
    bool has_fallen;
} loss_trend;

/* If the parameters have grown, one high loss is enough: no batch made them so. */
static trc_status follow_loss(trc_job *job, trc_scope scope, bool have_parameters_grown, loss_trend *trend) {
    scope.tensor = job->check->lead_loss;
    trc_parts parts = {0};
    if (scope.tensor != TRC_NO_ID)
        TRC_TRY(trc_parts_in(job, scope, &parts));
    if (parts.count < 2)
        return TRC_OK;
    const size_t recent = parts.count < MOST_LOSS_POINTS ? parts.count : MOST_LOSS_POINTS;
    trc_curve first = {0};
    trc_curve last = {0};
    TRC_GATHER(need_magnitudes(job, scope, parts, 0, start_of(parts.count), &first));
    scope.first_step = parts.items[parts.count - recent]->step.global;
    TRC_GATHER(trc_need_curve(job, scope, trc_mean, &last));
    if (first.count == 0 || last.count < 2)
        return TRC_OK;
    const double to = last.values[last.count - 1];
    const double level = have_parameters_grown ? to : fmin(to, last.values[last.count - 2]);
    const double start = greatest_of(first);
    size_t since = last.count - 1;
    while (since > 0 && last.values[since] > start)
        since--;
    /* In reinforcement learning and GANs, a healthy loss may rise a long way. */
    const double ratio = level / fmax(start, 1) / (job->check->meanings.is_nonstationary ? 100 : 1);
    *trend = (loss_trend){{scope.tensor, ratio, last.values[since], to, last.parts[since]}, to < start};
    return TRC_OK;
}

/* The verdict */

/* Also gives the tensor that shows it best. */
static trc_growth_level judge(const loss_trend *loss, const growers *found, const grower **most) {
    *most = found->activation.ratio > found->parameter.ratio ? &found->activation : &found->parameter;
    if (loss->rise.ratio >= DIVERGED_LOSS || (*most)->ratio >= DIVERGED_TENSOR)
        return TRC_DIVERGED;
    if (loss->rise.ratio >= RISEN_LOSS)
        return TRC_RISING;
    if (found->early_weight.ratio > 0 && !loss->has_fallen) {
        *most = &found->early_weight;
        return TRC_RISING;
    }
    if (found->late_weight.ratio > 0) {
        *most = &found->late_weight;
        return TRC_RISING;
    }
    return (*most)->ratio > 0 ? TRC_GROWN : TRC_STEADY;
}

static void add_figures(trc_prose *out, const trc_job *job, trc_growth_level level, const loss_trend *loss,
                        const grower *most) {
    const char *joint = level == TRC_DIVERGED ? TRC_HAD_BEEN_DIVERGING ": the"
                        : level == TRC_RISING ? "A few updates had thrown the weights off: the"
                                              : "The";
    if (loss->rise.ratio >= RISEN_LOSS) {
        trc_prose_add(out, TRC_HAD_BEEN_DIVERGING " since %s: %s rose from %s to %s",
                      trc_when(job, loss->rise.since).text, trc_name(job, loss->rise.tensor),
                      trc_shown(loss->rise.from).text, trc_shown(loss->rise.to).text);
        joint = ", and the";
    }
    if (most->ratio > 0)
        trc_prose_add(out, "%s largest magnitude in %s grew from %s at %s to %s", joint,
                      trc_name(job, most->tensor), trc_shown(most->from).text,
                      most->since != NULL ? trc_when(job, most->since).text : "the start",
                      trc_shown(most->to).text);
    trc_prose_add(out, ".");
}

trc_status trc_need_growth(trc_job *job, const trc_step_part *part, trc_growth *growth) {
    const trc_scope scope = {.tensor = TRC_NO_ID,
                             .worker = part->worker,
                             .mode = job->check->has_training_mode ? TRC_TRAIN : TRC_GLOBAL,
                             .first_step = TRC_LOWEST_STEP,
                             .last_step = part->step.global};
    growers found = {0};
    loss_trend loss = {0};
    TRC_GATHER(find_growers(job, scope, part, &found));
    TRC_TRY(follow_loss(job, scope, found.parameter.ratio > 0, &loss));
    TRC_TRY(trc_job_wait(job));
    const grower *most = NULL;
    *growth = (trc_growth){judge(&loss, &found, &most), NULL};
    if (growth->level == TRC_STEADY)
        return TRC_OK;
    trc_prose told = {0};
    add_figures(&told, job, growth->level, &loss, most);
    char *figures = told.failed ? NULL : trc_job_allocate(job, told.bytes.count, 1);
    if (figures != NULL)
        growth->figures = memcpy(figures, told.bytes.items, told.bytes.count);
    trc_prose_release(&told);
    return figures != NULL ? TRC_OK : TRC_NO_MEMORY;
}
