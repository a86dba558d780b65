#include "check/analysis/backward_path.h"
#include "check/analysis/losses.h"

enum { NOTABLE_DECADES = 2 };

/* A bias before a normalisation, or an attention key's, has no gradient but rounding. */
static bool suits(const trc_job *job, uint32_t tensor) {
    return trc_role_of(job, tensor) == TRC_ROLE_GRADIENT && !trc_has_trait(job, tensor, TRC_OF_BIAS) &&
           !trc_has_trait(job, tensor, TRC_OF_ADDITION);
}

/* Of the elements that are not zero, since an embedding's other rows were not used. */
static double mean_magnitude(const trc_figures *figures) {
    return figures->of[TRC_STAT_L1] / (figures->of[TRC_STAT_COUNT] - fmax(figures->of[TRC_STAT_ZEROS], 0));
}

static double decades_under_one(const trc_figures *figures) {
    return -log10(mean_magnitude(figures));
}

static trc_status tell_where_it_shrinks(trc_job *job, const trc_step_part *part) {
    trc_backward_path path;
    TRC_TRY(trc_need_backward_path(job, job->scope.tensor, part, decades_under_one, &path));
    if (!path.is_known || !(path.end.level - path.start.level >= NOTABLE_DECADES))
        return TRC_OK;
    trc_detail(job, "In the backward pass, the gradient shrinks from %s at %s to %s at %s.",
               trc_shown(pow(10, -path.start.level)).text, path.start.output,
               trc_shown(pow(10, -path.end.level)).text, path.end.output);
    if (path.before.order != path.start.order || path.after.order != path.end.order)
        trc_detail(job, "Between %s and %s alone, it is multiplied by %s.", path.before.output,
                   path.after.output, trc_shown(pow(10, path.before.level - path.after.level)).text);
    return TRC_OK;
}

static trc_status examine(trc_job *job) {
    const double threshold = trc_number(job, "threshold");
    trc_scope scope = job->scope;
    trc_bounds bounds;
    TRC_TRY(trc_need_bounds(job, scope, &bounds));
    const double least = bounds.low.of[TRC_STAT_L1] / bounds.high.of[TRC_STAT_COUNT];
    if (isnan(least))
        return trc_skip(job);
    if (least >= threshold)
        return TRC_OK;
    trc_curve curve;
    TRC_TRY(trc_end_at_convergence(job, &scope));
    TRC_TRY(trc_need_curve(job, scope, mean_magnitude, &curve));
    const trc_curve streak = trc_find_streak(job, curve, threshold, HUGE_VAL);
    const double typical = trc_median(job, streak);
    if (streak.count == 0)
        return TRC_OK;
    trc_fire(job, TRC_FINDING(scope.tensor, streak.parts[0], typical, threshold),
             "%s has a mean magnitude of %s %s, under %s.", trc_name(job, scope.tensor),
             trc_shown(typical).text, trc_during(job, streak).text, trc_shown(threshold).text);
    return tell_where_it_shrinks(job, streak.parts[0]);
}

const trc_rule trc_rule_vanishing_gradient = {
    .name = "VanishingGradient",
    .trouble = "had vanishing gradients",
    .summary = "the mean magnitude of a weight's gradient stays tiny",
    .why = "That layer hardly learns.",
    .condition = "The mean magnitude of the gradient's non-zero elements is under `threshold` for `patience` "
                 "steps. Biases are ignored. If the gradients at the layers' outputs were recorded, it tells "
                 "where they shrink.",
    .needs = "Record the gradients: their values, their statistics, or their L1 norm and shape.",
    .advice = "Replace sigmoid or tanh in hidden layers, add residual connections or normalisation, and "
              "check the initialisation.",
    .symptoms = TRC_SYMPTOMS("RepresentationCollapse"),
    .parameters = (const trc_parameter[]){{"threshold", TRC_NUMBER, 1e-7, "The least mean magnitude", NULL},
                                          TRC_PATIENCE,
                                          {0}},
    .suits = suits,
    .is_by_tensor = true,
    .examine = examine,
};
