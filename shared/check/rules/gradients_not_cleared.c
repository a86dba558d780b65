#include "check/observed/streaks.h"

enum { LEAST_UPDATES = 2 };

static void report_reuse(trc_job *job, const trc_observation *use) {
    const size_t reused = trc_observed_count(use, "reused");
    const size_t tensors = trc_observed_count(use, "tensors");
    const char *example = trc_json_member_text(use->facts, "example");
    const bool is_by_hand = trc_json_member(use->facts, "optimizer") == NULL;
    trc_fire(job, TRC_OBSERVED(use),
             "At %s, this backward pass added to gradients that an earlier update had already used, and the "
             "next update used the sum.",
             trc_when(job, use->part).text);
    trc_blame_observed(job, use, trc_json_member(use->facts, "backward"));
    if (reused < tensors && !is_by_hand)
        trc_detail(job, "That is so for %zu of the optimizer's %zu gradients%s%s.", reused, tensors,
                   example != NULL ? ", such as that of " : "", example != NULL ? example : "");
    trc_detail_observed(job, "The update is at", use, use->facts);
    if (is_by_hand)
        trc_advise(job, "Call model.zero_grad() after each update.");
}

static void report_left_over(trc_job *job, const trc_observation *use) {
    job->outcome.is_uncertain = true;
    trc_fire(job, TRC_OBSERVED(use),
             "At %s, this update used gradients that were left over from another optimizer's backward pass, "
             "together with those of its own.",
             trc_when(job, use->part).text);
    trc_blame_observed(job, use, use->facts);
    trc_detail_observed(job, "They came from", use, trc_json_member(use->facts, "leftOver"));
    trc_advise(job, "Call this optimizer's zero_grad() just before its own backward pass, and not after its "
                    "step.");
}

static trc_status examine(trc_job *job) {
    trc_observations all;
    TRC_TRY(trc_need_observations(job, job->scope, &all));
    if (trc_next_of_kind(all, 0, "use") == NULL)
        return trc_skip(job);
    trc_streak reuses[TRC_OPTIMIZER_SLOTS] = {0};
    trc_streak left_overs[TRC_OPTIMIZER_SLOTS] = {0};
    const trc_observation *left_over = NULL;
    for (size_t at = 0; at < all.count; at++) {
        const trc_observation *each = &all.items[at];
        if (!trc_is_kind(each, "use"))
            continue;
        const size_t slot = trc_optimizer_slot(each);
        /* These need not be in a row: zero_grad may come at every second step. */
        if (trc_observed_count(each, "reused") > 0 &&
            trc_streak_add(&reuses[slot], each, true) >= LEAST_UPDATES) {
            report_reuse(job, reuses[slot].first);
            return TRC_OK;
        }
        if (left_over == NULL && trc_json_member(each->facts, "leftOver") != NULL &&
            trc_streak_add(&left_overs[slot], each, true) >= LEAST_UPDATES)
            left_over = left_overs[slot].first;
    }
    if (left_over != NULL)
        report_left_over(job, left_over);
    return TRC_OK;
}

const trc_rule trc_rule_gradients_not_cleared = {
    .name = "GradientsNotCleared",
    .trouble = "reused old gradients",
    .summary = "an update uses gradients that an earlier one has used",
    .why = "A backward pass adds to the gradients, so each update then follows the sum of all earlier ones.",
    .condition =
        "Two updates by one optimizer, or by hand, use gradients that were not cleared after its last.\n"
        "It only warns if they hold a pass that another optimizer has used, and then a pass for this one "
        "alone, as a discriminator's do if they are cleared before the generator's pass.\n"
        "It goes by the gradients' values, so any way to clear them counts.",
    .needs = TRC_NEEDS_OBSERVATIONS,
    .advice = "Call zero_grad() on that optimizer once for each of its steps, before the backward pass.",
    .is_fact = true,
    .is_announced = true,
    .symptoms =
        TRC_SYMPTOMS(TRC_POOR_LEARNING, TRC_INSTABILITY, "DeadRelu", "SaturatedActivation",
                     "LossScaleCollapse", "ActivationGrowth", "StaleSecondMoment", "RepresentationCollapse"),
    .examine = examine,
};
