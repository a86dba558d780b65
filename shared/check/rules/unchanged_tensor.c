#include "check/analysis/comparison.h"
#include "check/observed/observations.h"

#include <string.h>

enum { LEAST_STEPS_OF_A_FOLLOWED_RUN = 50, LEAST_STEPS_OF_AN_OPEN_RUN = 10 };

/* A frozen weight has neither of these. */
static bool suits(const trc_job *job, uint32_t tensor) {
    const trc_meaning *weight = trc_meaning_of(job, tensor);
    return weight->role == TRC_ROLE_WEIGHT &&
           (weight->gradient != TRC_NO_ID || weight->update_ratio != TRC_NO_ID);
}

static bool varies(const trc_bounds *bounds) {
    for (trc_statistic statistic = TRC_STAT_MIN; statistic <= TRC_STAT_L2; statistic++)
        if (bounds->low.of[statistic] < bounds->high.of[statistic])
            return true;
    return false;
}

static bool is_constant(const trc_bounds *bounds) {
    bool is_any_known = false;
    for (trc_statistic statistic = TRC_STAT_MIN; statistic <= TRC_STAT_L2; statistic++)
        is_any_known |= !isnan(bounds->low.of[statistic]);
    return is_any_known && !varies(bounds);
}

static bool names(const trc_observation *idle, const char *name) {
    for (const cJSON *each = trc_json_first(idle->facts, "tensors"); each != NULL; each = each->next)
        if (cJSON_IsString(each) && strcmp(each->valuestring, name) == 0)
            return true;
    return false;
}

/* As is a teacher, a target network, the head of a task that has not come up, or a library's pooler. */
static bool is_set_aside(const cJSON *facts, bool has_gradient) {
    const bool is_held = trc_json_member_is_true(facts, "isHeld");
    if (has_gradient)
        return !is_held && trc_json_member_is_true(facts, "isCopy");
    if (!is_held || trc_json_member_is_true(facts, "isCopy") || trc_json_member_is_true(facts, "isOfLibrary"))
        return true;
    return !trc_json_member_is_true(facts, "ranWithGradients") &&
           (trc_json_member_is_true(facts, "ranWithoutGradients") ||
            trc_json_member_is_true(facts, "hasTrainedTwin"));
}

static trc_status need_excuse(trc_job *job, bool has_gradient, bool *is_excused) {
    trc_observations all;
    TRC_TRY(trc_need_observations(job, job->scope, &all));
    for (const trc_observation *each = all.items; each < all.items + all.count && !*is_excused; each++)
        *is_excused = trc_is_kind(each, "idle") && is_set_aside(each->facts, has_gradient) &&
                      names(each, trc_name(job, job->scope.tensor));
    return TRC_OK;
}

static trc_status examine_whole_run(trc_job *job, trc_parts parts) {
    const uint32_t tensor = job->scope.tensor;
    const trc_step_part *last = parts.items[parts.count - 1];
    const int64_t least = trc_is_running(job) ? LEAST_STEPS_OF_A_FOLLOWED_RUN : LEAST_STEPS_OF_AN_OPEN_RUN;
    if (!trc_has_ended(job) && last->step.global - parts.items[0]->step.global < least)
        return trc_abstain(job, "The run is too young to tell.");
    trc_bounds bounds;
    TRC_TRY(trc_need_bounds(job, job->scope, &bounds));
    if (!varies(&bounds))
        TRC_TRY(trc_need_bounds_of(job, job->scope, TRC_USUAL_BOUNDS | 1U << TRC_STAT_STD | 1U << TRC_STAT_L2,
                                   &bounds));
    if (!is_constant(&bounds))
        return TRC_OK;
    trc_scope of_gradient = job->scope;
    of_gradient.tensor = trc_meaning_of(job, tensor)->gradient;
    if (of_gradient.tensor != TRC_NO_ID)
        TRC_TRY(trc_need_bounds_of(job, of_gradient, 1U << TRC_STAT_L2, &bounds));
    if (of_gradient.tensor != TRC_NO_ID && bounds.high.of[TRC_STAT_L2] == 0)
        return TRC_OK; /* that is AllZero's to tell */
    const bool has_gradient =
        of_gradient.tensor != TRC_NO_ID || trc_first_with_role(job, TRC_ROLE_GRADIENT) == TRC_NO_ID;
    bool is_excused = false;
    TRC_TRY(need_excuse(job, has_gradient, &is_excused));
    if (is_excused)
        return TRC_OK;
    trc_fire(job, TRC_FINDING(tensor, last, TRC_UNSET, TRC_UNSET), "%s has not changed up to %s, %s.",
             trc_name(job, tensor), trc_when(job, last).text,
             has_gradient ? "though it is being trained" : "and gets no gradient though it requires one");
    job->outcome.advice =
        has_gradient
            ? "See that the optimizer was given this parameter, and was made after the layer was. If the "
              "weight is in half precision, its updates may be rounded away."
            : "Its layer does not reach the loss. Look for a detach, a no_grad, a trip through numpy, or an "
              "output that is never used. If it is meant to be fixed, freeze it.";
    return TRC_OK;
}

static bool are_close(const trc_job *job, const trc_value *a, const trc_value *b) {
    const double rtol = trc_number(job, "rtol");
    const double atol = trc_number(job, "atol");
    const bool nan_is_equal = trc_number(job, "equal_nan") != 0;
    bool is_close = trc_value_count(a) == trc_value_count(b);
    for (size_t at = 0; is_close && at < trc_value_count(a); at++) {
        const double x = trc_value_at(a, at);
        const double y = trc_value_at(b, at);
        is_close = x == y || (isfinite(y) && fabs(x - y) <= atol + rtol * fabs(y)) ||
                   (nan_is_equal && isnan(x) && isnan(y));
    }
    return is_close;
}

/* By the values where they were stored, and else by the statistics. */
static trc_status compare(trc_job *job, const trc_history *history, size_t row, bool *is_close) {
    const trc_figures now = trc_figures_at(history, row);
    const trc_figures before = trc_figures_at(history, row - 1);
    const bool has_nan = (trc_flags_at(history, row) & TRC_ROW_HAS_NAN) && trc_number(job, "equal_nan") == 0;
    *is_close = !has_nan && trc_first_difference(&before, &now, trc_number(job, "rtol"),
                                                 trc_number(job, "atol")) == TRC_STATISTICS;
    const trc_value *values[2] = {0};
    for (size_t i = 0; *is_close && i < 2; i++)
        TRC_TRY(trc_need_value(job, job->scope.tensor, trc_part_at(history, row - i), &values[i]));
    if (values[0] != NULL && values[1] != NULL)
        *is_close = are_close(job, values[1], values[0]);
    return TRC_OK;
}

static trc_status examine(trc_job *job) {
    const size_t steps = (size_t)fmax(2, (double)trc_whole_number(job, "num_steps"));
    trc_scope scope = job->scope;
    trc_parts parts;
    TRC_TRY(trc_parts_in(job, scope, &parts));
    if (parts.count < steps)
        return trc_abstain(job, "It compares %zu recorded steps, and the trial has fewer. Record more often.",
                           steps);
    if (!job->is_chosen)
        return examine_whole_run(job, parts);
    scope.first_step = parts.items[parts.count - steps]->step.global;
    const trc_history *history = NULL;
    TRC_TRY(trc_need_history(job, scope, &history));
    if (isnan(fmax(trc_figure_at(history, TRC_STAT_L2, 0), trc_figure_at(history, TRC_STAT_MEAN, 0))) &&
        (trc_flags_at(history, 0) & TRC_NON_FINITE) == 0)
        return trc_skip(job);
    bool is_close = true;
    for (size_t row = 1; is_close && row < steps; row++)
        TRC_TRY(compare(job, history, row, &is_close));
    const trc_step_part *last = parts.items[parts.count - 1];
    if (is_close)
        trc_fire(job, TRC_FINDING(scope.tensor, last, TRC_UNSET, TRC_UNSET),
                 "%s is the same at its last %zu recorded steps, up to %s.", trc_name(job, scope.tensor),
                 steps, trc_when(job, last).text);
    return TRC_OK;
}

const trc_rule trc_rule_unchanged_tensor = {
    .name = "UnchangedTensor",
    .trouble = "had a weight that never changed",
    .summary = "a weight that is not frozen never changes",
    .why = "Part of the model is not being trained, and the loss may still fall and hide that.",
    .condition = "The weight's statistics are the same at every step. If you choose the tensors, the rule "
                 "instead compares their last `num_steps` steps, as numpy.allclose would.\n"
                 "Otherwise it passes the parts of a PyTorch model that are set aside: a teacher or a target "
                 "network, and a part with no gradient that is in no optimizer, runs only under no_grad, "
                 "belongs to a library's model, or is an uncalled member of a list or dict of modules.",
    .needs = "Record the weights and their gradients, at several steps.",
    .advice = "If it should change, see that it gets a gradient and that the optimizer has it.",
    .parameters =
        (const trc_parameter[]){
            {"num_steps", TRC_POSITIVE_WHOLE_NUMBER, 3, "How many recorded steps to compare", NULL},
            {"rtol", TRC_NON_NEGATIVE_NUMBER, 1e-5, "The relative tolerance", NULL},
            {"atol", TRC_NON_NEGATIVE_NUMBER, 1e-8, "The absolute tolerance", NULL},
            {"equal_nan", TRC_FLAG, 0, "Treat two NaNs as equal", NULL},
            {0}},
    .suits = suits,
    .is_by_tensor = true,
    .examine = examine,
};
