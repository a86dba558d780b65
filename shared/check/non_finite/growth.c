/* The summaries of the steps before a fault give a short list, and those tensors' rows give the figures. */
#include "check/analysis/curve.h"
#include "check/non_finite/fault.h"

#include <stdlib.h>

enum { WINDOW = 256, POINTS = 8, SHORT_LIST = 12, MOST_TOLD = 3, LEAST_RATIO = 4 };

typedef struct {
    uint32_t tensor;
    double ratio, from, to;
    const trc_step_part *since;
} grower;

/* Keeps the list in falling order. One tensor may be recorded under several names. */
static void consider(grower list[SHORT_LIST], grower found) {
    for (size_t at = 0; at < SHORT_LIST && found.ratio >= LEAST_RATIO && isfinite(found.ratio); at++) {
        if (found.to == list[at].to)
            return;
        if (found.ratio > list[at].ratio) {
            const grower displaced = list[at];
            list[at] = found;
            found = displaced;
        }
    }
}

static double magnitude_in(const trc_overview *overview, uint32_t tensor, size_t point) {
    return fmax(fabs(trc_overview_cell(overview, TRC_STAT_MIN, tensor, point).low),
                fabs(trc_overview_cell(overview, TRC_STAT_MAX, tensor, point).high));
}

static void make_short_list(const trc_job *job, const trc_overview *overview, grower list[SHORT_LIST]) {
    const size_t last = overview->points.count - 1;
    for (uint32_t tensor = 0; tensor < trc_tensor_count(job); tensor++) {
        const trc_role role = trc_role_of(job, tensor);
        const double to =
            fmax(magnitude_in(overview, tensor, last), magnitude_in(overview, tensor, last - 1));
        const double from = fmax(-trc_overview_cell(overview, TRC_STAT_MIN, tensor, 0).high,
                                 trc_overview_cell(overview, TRC_STAT_MAX, tensor, 0).low);
        if (role != TRC_ROLE_BIAS && role <= TRC_ROLE_LEARNING_RATE)
            consider(list, (grower){tensor, to / from, from, to, NULL});
    }
}

static trc_status measure(trc_job *job, trc_scope scope, grower list[SHORT_LIST]) {
    trc_curve curve;
    TRC_TRY(trc_need_curve(job, scope, trc_magnitude, &curve));
    if (curve.count < 2)
        return TRC_OK;
    const double from = trc_median(job, trc_curve_slice(curve, 0, 1 + curve.count / 32));
    const double to = curve.values[curve.count - 1];
    consider(list, (grower){scope.tensor, to / from, from, to, curve.parts[0]});
    return TRC_OK;
}

trc_status trc_tell_of_growth(trc_job *job, const trc_step_part *part) {
    trc_scope scope = {TRC_NO_ID,
                       part->worker,
                       job->check->has_training_mode ? TRC_TRAIN : TRC_GLOBAL,
                       TRC_LOWEST_STEP,
                       part->step.global,
                       0,
                       false,
                       false};
    trc_parts parts;
    TRC_TRY(trc_parts_in(job, scope, &parts));
    if (parts.count < 2)
        return TRC_OK;
    const trc_step_part *start = parts.items[parts.count > WINDOW ? parts.count - WINDOW : 0];
    scope.first_step = start->step.global;
    /* With few steps, each is a point; summaries would blur them. */
    const size_t points = parts.count <= (size_t)POINTS * TRC_GROUP_STEPS ? parts.count : POINTS;
    const trc_overview *overview = NULL;
    TRC_TRY(trc_need_overview(job, scope, 1U << TRC_STAT_MIN | 1U << TRC_STAT_MAX, points, &overview));
    grower short_list[SHORT_LIST] = {0};
    grower grown[SHORT_LIST] = {0};
    if (overview->points.count > 1)
        make_short_list(job, overview, short_list);
    for (size_t i = 0; i < SHORT_LIST && short_list[i].ratio > 0; i++) {
        scope.tensor = short_list[i].tensor;
        /* Without common steps, a tensor that is far past this step by now counts something else. */
        const int64_t own_step = trc_last_step_by(job, scope.tensor, scope.mode, job->check->last_sound_time);
        if (own_step == INT64_MAX || own_step / 2 <= part->step.global)
            TRC_GATHER(measure(job, scope, grown));
    }
    TRC_TRY(trc_job_wait(job));
    trc_prose told = {0};
    for (size_t i = 0; i < MOST_TOLD && grown[i].ratio > 0; i++)
        trc_prose_add(&told, "%s%s from %s to %s", i > 0 ? "; " : "", trc_name(job, grown[i].tensor),
                      trc_shown(grown[i].from).text, trc_shown(grown[i].to).text);
    if (grown[0].ratio > 0)
        trc_detail(job, "Growing since %s, by largest magnitude: %s.", trc_when(job, grown[0].since).text,
                   trc_prose_text(&told));
    else if (job->trial->traits->observes_passes)
        trc_detail(job, "Nothing that was recorded had grown fourfold since %s.", trc_when(job, start).text);
    free(told.bytes.items);
    return told.failed ? TRC_NO_MEMORY : TRC_OK;
}
