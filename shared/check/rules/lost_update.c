#include "check/analysis/losses.h"
#include "check/observed/samples.h"

enum { LEAST_UPDATES = 3, LEAST_ELEMENTS = 16, EARLY_STEPS = 16, FIRST_PARTS = 1024 };

static bool suits(const trc_job *job, uint32_t tensor) {
    return trc_role_of(job, tensor) == TRC_ROLE_WEIGHT && trc_meaning_of(job, tensor)->gradient != TRC_NO_ID;
}

static double percent_unmoved(const trc_job *job, trc_operands operands) {
    (void)job;
    double pushed = 0;
    double unmoved = 0;
    for (size_t at = 0, count = operands.companion != NULL ? trc_value_count(operands.now) : 0; at < count;
         at++) {
        const bool is_pushed = trc_value_at(operands.companion, at) != 0;
        pushed += is_pushed;
        unmoved += is_pushed && trc_value_at(operands.now, at) == trc_value_at(operands.before, at);
    }
    return 100 * unmoved / pushed;
}

/* A recorded ratio tells only whether none moved. */
static double percent_by_ratio(const trc_figures *figures) {
    return 100 * (figures->of[TRC_STAT_MEAN] == 0);
}

static trc_status need_from_ratios(trc_job *job, trc_scope of_ratio, trc_scope of_gradient,
                                   trc_curve *curve) {
    trc_bounds ratios;
    trc_bounds gradients;
    TRC_TRY(trc_need_bounds(job, of_ratio, &ratios));
    TRC_TRY(trc_need_bounds_of(job, of_gradient, 1U << TRC_STAT_L2, &gradients));
    trc_note(job, "With statistics alone, it sees only weights of which no element moves. Store values at "
                  "neighbouring steps for more.");
    return ratios.low.of[TRC_STAT_MEAN] == 0 && gradients.high.of[TRC_STAT_L2] > 0
               ? trc_need_curve(job, of_ratio, percent_by_ratio, curve)
               : TRC_OK;
}

/* From what watch counted */

static double percent_kept(const trc_observation *update) {
    const double pushed = trc_fact(update, "pushed");
    return pushed >= LEAST_ELEMENTS ? 100 * trc_fact(update, "kept") / pushed : TRC_UNSET;
}

/* With Kahan's summation or stochastic rounding, most elements keep their bits too, and nothing is lost. */
static bool makes_up_for_rounding(trc_site_samples updates) {
    for (size_t at = 0; at < updates.count; at++)
        if (trc_fact(updates.items[at], "leaps") > 0 ||
            trc_json_member_is_true(updates.items[at]->facts, "hasOtherState"))
            return true;
    return false;
}

/* The first of several in a row that were mostly lost, in neither a warm-up nor the end of a decay. */
static const trc_observation *find_lost(const trc_job *job, trc_site_samples updates, int64_t last_step) {
    double peak = 0;
    for (size_t at = 0, streak = 0; at < updates.count && updates.items[at]->part->step.global <= last_step;
         at++) {
        const trc_observation *update = updates.items[at];
        const double rate = trc_fact(update, "rate");
        const bool is_low = rate < fmax(peak, trc_fact(update, "fullRate")) / 2;
        streak = at > 0 && rate > trc_fact(updates.items[at - 1], "rate") ? 0 : streak;
        /* One weight, such as a norm's, is given time to get going. */
        const bool is_stuck =
            trc_json_member_text(update->facts, "stuck") != NULL && update->part->step.in_mode >= EARLY_STEPS;
        streak =
            !is_low && (is_stuck || percent_kept(update) > trc_number(job, "threshold")) ? streak + 1 : 0;
        peak = fmax(peak, rate);
        if (streak == LEAST_UPDATES)
            return updates.items[at + 1 - streak];
    }
    return NULL;
}

static void tell(trc_job *job, const trc_observation *lost) {
    const char *said = trc_json_member_text(lost->facts, "dtype");
    const char *dtype = said != NULL ? said : "16-bit";
    const char *stuck = trc_json_member_text(lost->facts, "stuck");
    const double threshold = trc_number(job, "threshold");
    if (stuck == NULL || percent_kept(lost) > threshold)
        trc_fire(job, TRC_FINDING(TRC_NO_ID, lost->part, percent_kept(lost), threshold),
                 "The update at %s leaves %s%% of the sampled %s weights with the same bits, in spite of "
                 "their gradients.",
                 trc_when(job, lost->part).text, trc_shown(percent_kept(lost)).text, dtype);
    else
        trc_fire(
            job,
            TRC_FINDING(trc_names_find(&job->trial->catalog.tensor_names, stuck), lost->part, 100, threshold),
            "The update at %s leaves every sampled element of %s with the same %s bits, in spite of its "
            "gradient.",
            trc_when(job, lost->part).text, stuck, dtype);
}

static trc_status examine_counts(trc_job *job) {
    trc_sites optimizers;
    TRC_TRY(trc_need_samples(job, "rounding", &optimizers));
    if (optimizers.count == 0)
        return trc_abstain(job, "No optimizer was seen to update weights in float16 or bfloat16.");
    trc_scope scope = job->scope;
    TRC_TRY(trc_end_at_convergence(job, &scope));
    for (size_t site = 0; site < optimizers.count; site++) {
        const trc_observation *lost = find_lost(job, optimizers.items[site], scope.last_step);
        if (lost == NULL || makes_up_for_rounding(optimizers.items[site]))
            continue;
        tell(job, lost);
        trc_blame_observed(job, lost, lost->facts);
    }
    return TRC_OK;
}

/* Observing begins with a run, so there is no need to look far. */
static bool is_observed(const trc_job *job) {
    const trc_catalog *catalog = &job->trial->catalog;
    for (size_t at = 0; at < catalog->parts.count && at < FIRST_PARTS; at++)
        if (trc_part_has(catalog, &catalog->parts.items[at], TRC_ATTACHED_OBSERVATIONS))
            return true;
    return false;
}

static bool is_first_job(const trc_job *job) {
    for (uint32_t tensor = 0; tensor < job->scope.tensor; tensor++)
        if (trc_is_selected(job, tensor))
            return false;
    return true;
}

static trc_status examine(trc_job *job) {
    const uint32_t weight = job->scope.tensor;
    if (!job->is_chosen && is_observed(job)) /* the counts are of all the weights together */
        return is_first_job(job) ? examine_counts(job) : trc_skip(job);
    const trc_value *type = NULL;
    TRC_TRY(trc_need_type(job, job->scope, &type));
    if (!type->has_dtype || !trc_dtype_is_narrow_float(type->dtype))
        return trc_abstain(job, "It is for weights in float16 or bfloat16, and the trial has none.");
    trc_scope of_gradient = job->scope;
    trc_scope of_ratio = job->scope;
    of_gradient.tensor = trc_meaning_of(job, weight)->gradient;
    of_ratio.tensor = trc_meaning_of(job, weight)->update_ratio;
    trc_curve curve;
    TRC_TRY(trc_need_value_curve(job, job->scope,
                                 (trc_value_recipe){percent_unmoved, 1, true, of_gradient.tensor}, &curve));
    if (curve.count == 0 && (of_ratio.tensor == TRC_NO_ID || of_gradient.tensor == TRC_NO_ID))
        return trc_skip(job);
    if (curve.count == 0)
        TRC_TRY(need_from_ratios(job, of_ratio, of_gradient, &curve));
    const double threshold = trc_number(job, "threshold");
    const trc_curve streak = trc_find_streak(job, curve, -HUGE_VAL, threshold);
    const double typical = trc_median(job, streak);
    if (streak.count > 0)
        trc_fire(job, TRC_FINDING(weight, streak.parts[0], typical, threshold),
                 "%s%% of %s keeps the same %s bits in spite of its gradient, %s.", trc_shown(typical).text,
                 trc_name(job, weight), trc_dtype_name(type->dtype), trc_during(job, streak).text);
    return TRC_OK;
}

const trc_rule trc_rule_lost_update = {
    .name = "LostUpdate",
    .trouble = "lost updates to rounding",
    .summary = "most of a half-precision weight keeps the same bits after updates",
    .why = "An update that is smaller than the weight's precision is rounded away.",
    .condition = "More than `threshold` percent of the elements that have a gradient stay unchanged:\n"
                 "- In three updates in a row, of those at which watch counts them on a sample of the "
                 "weights. After 16 steps, one weight of which none moves is enough. A learning rate that is "
                 "rising, or under half of its peak, does not count. Nor does an optimizer that shows signs "
                 "of Kahan summation or stochastic rounding.\n"
                 "- In other trials, and in tensors that you choose, for `patience` steps. Without stored "
                 "values, the rule then notices only a weight in which no element changes.",
    .needs = "Pass the optimizer to watch, or store the weights and their gradients at neighbouring steps.",
    .advice = "The updates are under the format's precision. Keep the weights in float32 under autocast, or "
              "use an optimizer with stochastic rounding or a float32 copy.",
    .is_announced = true,
    .symptoms = TRC_SYMPTOMS(TRC_POOR_LEARNING, "UnchangedTensor"),
    .parameters = (const trc_parameter[]){{"threshold", TRC_NUMBER, 90,
                                           "The greatest percentage of unchanged elements", NULL},
                                          TRC_PATIENCE,
                                          {0}},
    .suits = suits,
    .is_by_tensor = true,
    .reads_values = true,
    .examine = examine,
};
