#include "check/analysis/curve.h"

static bool suits(const trc_job *job, uint32_t tensor) {
    return trc_has_trait(job, tensor, TRC_TREE_NODES);
}

/* Of a full tree with that many nodes. */
static double depth_of(const trc_figures *figures) {
    return floor(log2(figures->of[TRC_STAT_MAX] + 1));
}

static trc_status examine(trc_job *job) {
    trc_curve depths;
    TRC_TRY(trc_need_curve(job, job->scope, depth_of, &depths));
    if (depths.count == 0)
        return trc_skip(job);
    const double depth = trc_median(job, depths);
    if (depth < trc_number(job, "depth"))
        trc_fire(job, TRC_FINDING(job->scope.tensor, depths.parts[0], depth, trc_number(job, "depth")),
                 "The trees have a median depth of %s %s, under %s.", trc_shown(depth).text,
                 trc_during(job, depths).text, trc_shown(trc_number(job, "depth")).text);
    return TRC_OK;
}

const trc_rule trc_rule_tree_depth = {
    .name = "TreeDepth",
    .trouble = "grew only shallow trees",
    .summary = "XGBoost's trees stay shallow",
    .why = "Shallow trees suggest that boosting finds few useful splits.",
    .condition = "The median depth is under `depth`. A tree's depth is taken to be the base-2 logarithm of "
                 "its number of nodes, rounded down.",
    .needs = "Record XGBoost's \"trees\" collection.",
    .advice = "Raise max_depth, or lower gamma and min_child_weight; or stop, if no split gains any more.",
    .occasion = TRC_ON_REQUEST,
    .parameters = (const trc_parameter[]){{"depth", TRC_NUMBER, 4, "The least median depth", NULL}, {0}},
    .suits = suits,
    .is_by_tensor = true,
    .examine = examine,
};
