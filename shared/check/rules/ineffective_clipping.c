#include "check/observed/streaks.h"

enum { LEAST_UPDATES = 3 };

/* With a limit this high, the call is there for the norm that it returns. */
#define LOGGING_LIMIT 1e5

/* A loop may multiply its limit by the scale, in place of unscaling. */
static bool is_scaled(const trc_observation *clip) {
    const double limit = trc_fact(clip, "limit");
    return trc_fact(clip, "scale") > 16 * fmax(limit, 0.25) && limit < 256;
}

static bool is_early(const trc_observation *clip) {
    return trc_json_member(clip->facts, "backward") != NULL;
}

static void report(trc_job *job, const trc_observation *clip) {
    if (trc_observed_count(clip, "tensors") == 0) {
        trc_fire(job, TRC_OBSERVED(clip), "This call was given no parameters, so it clipped nothing.");
        trc_advise(job, "Pass model.parameters() anew at each call: a generator can be read only once.");
    } else if (is_early(clip)) {
        job->outcome.is_uncertain = trc_observed_count(clip, "passesBefore") > 0;
        trc_fire(job, TRC_OBSERVED(clip),
                 "Gradients are clipped %s, so the update uses gradients that were not clipped.",
                 trc_observed_count(clip, "passesBefore") > 0 ? "before a step's last backward pass"
                                                              : "before the backward pass or after the step");
        trc_detail_observed(job, "The backward pass is at", clip, trc_json_member(clip->facts, "backward"));
    } else {
        trc_fire(job, TRC_OBSERVED(clip),
                 "Gradients are clipped to %s while they are still scaled by %s, so the true limit is %s.",
                 trc_shown(trc_fact(clip, "limit")).text, trc_shown_to(trc_fact(clip, "scale"), 7).text,
                 trc_shown(trc_fact(clip, "limit") / trc_fact(clip, "scale")).text);
        trc_advise(job, "Call scaler.unscale_(optimizer) before clipping.");
    }
    trc_blame_observed(job, clip, clip->facts);
}

static trc_status examine(trc_job *job) {
    trc_observations all;
    TRC_TRY(trc_need_observations(job, job->scope, &all));
    if (trc_next_of_kind(all, 0, "update") == NULL)
        return trc_skip(job);
    trc_streak streaks[TRC_OPTIMIZER_SLOTS] = {0};
    for (size_t at = 0; at < all.count; at++) {
        const trc_observation *each = &all.items[at];
        if (!trc_is_kind(each, "clip") || !(trc_fact(each, "limit") < LOGGING_LIMIT))
            continue;
        const bool is_empty = trc_observed_count(each, "tensors") == 0;
        trc_streak *streak = &streaks[trc_optimizer_slot(each)];
        if (trc_streak_add(streak, each, is_empty || is_early(each) || is_scaled(each)) >= LEAST_UPDATES) {
            report(job, streak->first);
            break;
        }
    }
    return TRC_OK;
}

const trc_rule trc_rule_ineffective_clipping = {
    .name = "IneffectiveClipping",
    .trouble = "clipped gradients to no effect",
    .summary = "gradient clipping does not act on what the update uses",
    .why = "The run has no guard against a large gradient, or else has all its gradients shrunk.",
    .condition =
        "At three updates in a row, the last call of clip_grad_norm_ or clip_grad_value_ came before the "
        "backward pass, came before a scaler had unscaled the gradients, or was given no parameters.\n"
        "It only warns if that call came between two passes of one step.\n"
        "A limit of 100,000 or more is taken to serve only for logging the norm.",
    .needs = TRC_NEEDS_OBSERVATIONS,
    .advice = "Clip after loss.backward() and before optimizer.step().",
    .is_fact = true,
    .is_announced = true,
    .symptoms = TRC_SYMPTOMS(TRC_POOR_LEARNING, TRC_INSTABILITY, "UnchangedTensor", "LostUpdate"),
    .examine = examine,
};
