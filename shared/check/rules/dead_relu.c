#include "check/analysis/layers.h"
#include "check/analysis/losses.h"

enum { MOST_SPARE_PERCENT = 90, GOOD_FALL = 20 };

static bool suits(const trc_job *job, uint32_t tensor) {
    return trc_has_trait(job, tensor, TRC_LEAVES_RELU) ||
           trc_meaning_of(job, tensor)->dead_units != TRC_NO_ID;
}

static double percent_recorded(const trc_figures *figures) {
    return 100 * figures->of[TRC_STAT_MEAN];
}

static double percent_in_value(const trc_job *job, trc_operands operands) {
    return trc_percent_of_idle_units(job, operands.now, 0, HUGE_VAL, trc_number(job, "threshold_inactivity"));
}

/* `watch` counts the units that were active nowhere in the batch. */
static trc_status need_recorded(trc_job *job, trc_scope scope, trc_curve *curve) {
    trc_bounds bounds;
    TRC_TRY(trc_need_bounds(job, scope, &bounds));
    if (percent_recorded(&bounds.high) <= trc_number(job, "threshold_layer"))
        return TRC_OK;
    const trc_value *type = NULL;
    uint64_t count = 0;
    TRC_TRY(trc_need_type(job, job->scope, &type));
    const trc_shape *shape = &type->shape;
    if (shape->rank < 2 || !trc_shape_count(shape, &count) ||
        count < (uint64_t)shape->sizes[trc_unit_axis(job, shape)] * TRC_LEAST_SAMPLES_OF_A_UNIT)
        return trc_abstain(job, "A batch has under %d samples of each unit, which is too few to tell.",
                           TRC_LEAST_SAMPLES_OF_A_UNIT);
    return trc_need_curve(job, scope, percent_recorded, curve);
}

/* A wide layer on few inputs has units to spare. A loss with a moving target cannot show that it has not. */
static trc_status need_spare_units(trc_job *job, bool *has_spare) {
    trc_curve loss = {0};
    if (job->check->main_loss != TRC_NO_ID)
        TRC_TRY(trc_need_loss(job, job->check->main_loss, &loss));
    const size_t last = loss.count / 10;
    const double end = last > 0 ? trc_median(job, trc_curve_slice(loss, loss.count - last, last)) : 0;
    *has_spare =
        job->check->meanings.is_nonstationary || (last > 0 && end >= 0 && GOOD_FALL * end < loss.values[0]);
    return TRC_OK;
}

static trc_status examine(trc_job *job) {
    const uint32_t tensor = job->scope.tensor;
    const double threshold = trc_number(job, "threshold_layer");
    trc_bounds bounds;
    TRC_TRY(trc_need_bounds(job, job->scope, &bounds));
    if (!job->is_chosen && bounds.low.of[TRC_STAT_MIN] < 0)
        return trc_skip(job); /* a leaky or smooth unit still learns below zero */
    trc_scope of_share = job->scope;
    of_share.tensor = trc_meaning_of(job, tensor)->dead_units;
    trc_curve curve = {0};
    if (of_share.tensor != TRC_NO_ID) {
        TRC_TRY(need_recorded(job, of_share, &curve));
    } else {
        TRC_TRY(trc_need_value_curve(job, job->scope,
                                     (trc_value_recipe){percent_in_value, 0, false, TRC_NO_ID}, &curve));
        job->outcome.is_evaluated = curve.count > 0;
    }
    if (curve.count == 0)
        return TRC_OK;
    const trc_curve streak = trc_find_streak(job, curve, -HUGE_VAL, threshold);
    const double typical = trc_median(job, streak);
    bool has_spare = false;
    if (typical <= MOST_SPARE_PERCENT && !job->is_chosen && !trc_is_given(job, "threshold_layer"))
        TRC_TRY(need_spare_units(job, &has_spare));
    if (streak.count > 0 && !has_spare)
        trc_fire(job, TRC_FINDING(tensor, streak.parts[0], typical, threshold),
                 "%s%% of the units of %s are dead %s.", trc_shown(typical).text, trc_name(job, tensor),
                 trc_during(job, streak).text);
    return TRC_OK;
}

const trc_rule trc_rule_dead_relu = {
    .name = "DeadRelu",
    .trouble = "had dead ReLUs",
    .summary = "most of a ReLU's units stay at zero for whole batches",
    .why = "A unit that always outputs zero gets no gradient, so it cannot recover.",
    .condition = "More than `threshold_layer` percent of the units are dead for `patience` steps. Under "
                 "watch, a unit is dead if it is zero for the whole batch. By default, up to 90% pass if the "
                 "loss has fallen to a twentieth, and in reinforcement learning or a GAN.",
    .needs = "Use watch on a model whose ReLUs are modules, or store their outputs' values.",
    .advice = "Lower the learning rate, check the biases' initialisation, or use a leaky ReLU or a GELU.",
    .parameters =
        (const trc_parameter[]){
            {"threshold_inactivity", TRC_NUMBER, 1,
             "In stored values, a unit is dead if it is active for less than this percentage of the batch",
             NULL},
            {"threshold_layer", TRC_NUMBER, 50, "The greatest percentage of dead units", NULL},
            TRC_PATIENCE,
            {0}},
    .suits = suits,
    .is_by_tensor = true,
    .reads_values = true,
    .examine = examine,
};
