#include "check/analysis/curve.h"
#include "check/observed/samples.h"

#include <stdlib.h>

enum { MOST_EXPERTS = 1024, LEAST_SAMPLES = 3, LEAST_TOKENS_PER_EXPERT = 8 };

/* The tokens that each expert got, in one sample or in several. */
typedef struct {
    double counts[MOST_EXPERTS];
    size_t experts, busiest;
    double total;
} load;

static void add_sample(load *self, const trc_observation *sample) {
    size_t at = 0;
    for (const cJSON *each = trc_json_first(sample->facts, "counts");
         cJSON_IsNumber(each) && at < MOST_EXPERTS; each = each->next, at++) {
        self->counts[at] += fmax(each->valuedouble, 0);
        self->total += fmax(each->valuedouble, 0);
        self->busiest = self->counts[at] > self->counts[self->busiest] ? at : self->busiest;
    }
    self->experts = at > self->experts ? at : self->experts;
}

static int compare_counts(const void *left, const void *right) {
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

/* How many experts got no more than the threshold between them. It sorts the counts. */
static size_t count_idle(const trc_job *job, load *self, double *idle_share) {
    qsort(self->counts, self->experts, sizeof *self->counts, compare_counts);
    const double most = trc_number(job, "threshold") / 100;
    size_t idle = 0;
    for (*idle_share = 0; idle < self->experts && *idle_share + self->counts[idle] / self->total <= most;
         idle++)
        *idle_share += self->counts[idle] / self->total;
    return idle;
}

/* 1 where half of the experts are idle. Where tasks take turns so do their experts, which begins anew. */
static trc_status mark_collapse(trc_job *job, trc_site_samples samples, trc_curve *marks) {
    TRC_TRY(trc_curve_new(job, samples.count, marks));
    size_t busiest = SIZE_MAX;
    for (size_t at = 0; at < samples.count; at++) {
        load now = {0};
        add_sample(&now, samples.items[at]);
        const bool has_turned = busiest != SIZE_MAX && now.counts[busiest] * (double)now.experts < now.total;
        double share = 0;
        const size_t idle = count_idle(job, &now, &share);
        const bool is_collapsed = idle > 0 && 2 * idle >= now.experts && !has_turned;
        busiest = !is_collapsed ? SIZE_MAX : busiest != SIZE_MAX ? busiest : now.busiest;
        trc_curve_add(marks, samples.items[at]->part, is_collapsed);
    }
    return TRC_OK;
}

static trc_status examine_router(trc_job *job, trc_site_samples samples) {
    trc_curve marks;
    TRC_TRY(mark_collapse(job, samples, &marks));
    const trc_curve streak = trc_find_streak(job, marks, -HUGE_VAL, 0);
    if (streak.count < LEAST_SAMPLES)
        return TRC_OK;
    const trc_observation **first = samples.items + (streak.values - marks.values);
    load all = {0};
    for (size_t at = 0; at < streak.count; at++)
        add_sample(&all, first[at]);
    double share = 0;
    const size_t idle = count_idle(job, &all, &share);
    if (2 * idle < all.experts || all.total < (double)(LEAST_TOKENS_PER_EXPERT * all.experts))
        return TRC_OK;
    const char *module = trc_json_member_text(first[0]->facts, "module");
    trc_fire(job, TRC_FINDING(TRC_NO_ID, streak.parts[0], 100 * share, trc_number(job, "threshold")),
             "The router%s%s sends %s%% of the tokens to %zu of its %zu experts, in %zu samples %s.",
             module != NULL ? " of " : "", module != NULL ? module : "", trc_shown(100 - 100 * share).text,
             all.experts - idle, all.experts, streak.count, trc_during(job, streak).text);
    trc_blame_observed(job, first[0], first[0]->facts);
    return TRC_OK;
}

static trc_status examine(trc_job *job) {
    trc_sites routers;
    TRC_TRY(trc_need_samples(job, "routing", &routers));
    for (size_t site = 0; site < routers.count; site++)
        TRC_TRY(examine_router(job, routers.items[site]));
    return routers.count > 0 ? TRC_OK : trc_skip(job);
}

const trc_rule trc_rule_router_collapse = {
    .name = "RouterCollapse",
    .trouble = "had a collapsed router",
    .summary = "a mixture's router sends nearly every token to the same few experts",
    .why = "The other experts take memory and learn nothing, so they are chosen ever less.",
    .condition = "Half of the experts, or more, get at most `threshold` percent of the tokens between them. "
                 "That holds in three samples or more, for `patience` steps or for most of a shorter run. A "
                 "router is a topk, argmax or max over as many scores as a layer has experts.",
    .needs = "Record a PyTorch mixture of experts with watch, uncompiled, and leave trace on.",
    .advice = "Add a load-balancing term to the loss, or raise its weight: 0.01 * experts * (share_of_tokens "
              "* mean_probability).sum().",
    .is_announced = true,
    .symptoms =
        TRC_SYMPTOMS(TRC_POOR_LEARNING, "UnchangedTensor", "VanishingGradient", "AllZero", "DeadRelu"),
    .parameters = (const trc_parameter[]){{"threshold", TRC_NON_NEGATIVE_NUMBER, 2,
                                           "The idle experts' greatest percentage of the tokens", NULL},
                                          TRC_PATIENCE,
                                          {0}},
    .examine = examine,
};
