#include "check/observed/streaks.h"

enum { LEAST_EMPTY = 3, LEAST_PARTIAL = 2, LEAST_LOST = 8, LONGEST_ACCUMULATION = 250 };

static const cJSON *member(const trc_observation *observation, const char *key) {
    return trc_json_member(observation->facts, key);
}

/* The call of zero_grad if one was seen, and else the update. */
static void blame_clearing(trc_job *job, const trc_observation *use) {
    trc_blame_observed(job, use, member(use, "clearing") != NULL ? member(use, "clearing") : use->facts);
    trc_detail_observed(job, "The backward pass is at", use, member(use, "lostBackward"));
}

/* An update with no gradient at all */

/* An optimizer that is merely idle, while passes train other parameters, is not at fault. */
static bool is_empty(const trc_observation *use) {
    if (trc_observed_count(use, "tensors") > 0)
        return false;
    if (trc_observed_count(use, "lost") > 0)
        return true;
    const bool has_no_pass = trc_observed_count(use, "passes") == 0 && trc_observed_count(use, "calls") > 0;
    return !trc_fact_is_true(use, "hasMoved") && (has_no_pass || trc_fact_is_true(use, "reachedNothing"));
}

static void report_empty(trc_job *job, const trc_observation *first, const trc_observation *use) {
    const trc_phrase when = trc_when(job, first->part);
    if (trc_fact_is_true(use, "reachedNothing")) {
        trc_fire(
            job, TRC_OBSERVED(first),
            "From %s, this backward pass reached none of the optimizer's parameters, so its steps had no "
            "gradients.",
            when.text);
        trc_blame_observed(job, use, member(use, "backward"));
        trc_advise(job, "Look between the model and the loss for detach(), item(), argmax, torch.tensor(...) "
                        "or no_grad.");
    } else if (trc_observed_count(use, "lost") == 0) {
        trc_fire(job, TRC_OBSERVED(first),
                 "From %s, the optimizer stepped with no gradients, and no backward pass came between its "
                 "steps.",
                 when.text);
        trc_blame_observed(job, use, use->facts);
        trc_advise(job, "Call loss.backward() before optimizer.step().");
    } else if (trc_observed_count(use, "calls") > 0 || trc_observed_count(first, "lost") == 0) {
        trc_fire(job, TRC_OBSERVED(first),
                 "From %s, the optimizer stepped before the backward pass, when it had no gradients.",
                 when.text);
        trc_blame_observed(job, use, use->facts);
        trc_detail_observed(job, "The backward pass is at", use, member(use, "lostBackward"));
        trc_advise(job, "Move optimizer.step() after loss.backward().");
    } else {
        trc_fire(job, TRC_OBSERVED(first),
                 "From %s, the gradients were cleared between the backward pass and the optimizer's step, "
                 "which had none.",
                 when.text);
        blame_clearing(job, use);
        trc_advise(job, "Move zero_grad() before loss.backward(), or after the last optimizer's step.");
    }
}

/* An update that has lost some of its passes */

static bool is_of_micro_batches(const trc_observation *use) {
    return trc_is_same_line(use, member(use, "backward"), member(use, "lostBackward"));
}

static void report_partial(trc_job *job, const trc_observation *use) {
    job->outcome.is_uncertain = !is_of_micro_batches(use);
    trc_fire(job, TRC_OBSERVED(use),
             "At %s, the gradients of %zu backward %s were cleared before any update had used them.",
             trc_when(job, use->part).text, trc_observed_count(use, "lost"),
             trc_observed_count(use, "lost") == 1 ? "pass" : "passes");
    blame_clearing(job, use);
    trc_advise(job, "To accumulate gradients, call zero_grad() only after optimizer.step().");
}

/* No update */

typedef struct {
    trc_streak empty, partial;
    const trc_observation *disuse, *waiting;
    bool has_stepped;
} optimizer;

static bool report_disuse(trc_job *job, const trc_observation *disuse, bool has_any_update) {
    const size_t passes = trc_observed_count(disuse, "passes");
    const size_t lost = trc_observed_count(disuse, "lost");
    const bool is_over = !trc_is_running(job) && !has_any_update;
    if (lost < LEAST_LOST && passes < LONGEST_ACCUMULATION && !is_over)
        return false;
    /* Until the program has come to its end, it may be accumulating. */
    const bool is_at_end = trc_fact_is_true(disuse, "isAtEnd");
    const bool was_never_applied = is_at_end && !has_any_update && passes >= LEAST_LOST;
    job->outcome.is_uncertain = trc_is_running(job) || (lost == 0 && !was_never_applied);
    trc_fire(job, TRC_OBSERVED(disuse), "This backward pass ran %s%zu times%s, and the optimizer %s.",
             is_at_end || trc_is_running(job) ? "" : "at least ", passes,
             lost > 0 ? ", its gradients were cleared unused" : "",
             trc_is_running(job) ? "has not stepped" : "was never seen to step");
    trc_blame_observed(job, disuse, disuse->facts);
    trc_advise(job, "Call optimizer.step() after loss.backward(), and before zero_grad().");
    return true;
}

static void report_waiting(trc_job *job, const trc_observation *waiting) {
    const char *example = trc_json_member_text(waiting->facts, "example");
    job->outcome.is_uncertain = true;
    trc_fire(job, TRC_OBSERVED(waiting),
             "%s got gradients, but its optimizer never stepped, while the one at this line did.",
             example != NULL ? example : "A parameter");
    trc_blame_observed(job, waiting, waiting->facts);
    trc_advise(job, "Call step() on each of the optimizers.");
}

static void judge_idle(trc_job *job, const optimizer *optimizers, bool has_any_update) {
    for (const optimizer *each = optimizers; each < optimizers + TRC_OPTIMIZER_SLOTS; each++)
        if (!each->has_stepped && each->disuse != NULL && report_disuse(job, each->disuse, has_any_update))
            return;
    for (const optimizer *each = optimizers; each < optimizers + TRC_OPTIMIZER_SLOTS; each++)
        if (!each->has_stepped && each->waiting != NULL && !trc_is_running(job)) {
            report_waiting(job, each->waiting);
            return;
        }
}

/* Whether it has fired. */
static bool judge_use(trc_job *job, optimizer *user, const trc_observation *use) {
    const size_t lost = trc_observed_count(use, "lost");
    const bool is_partial = lost > 0 && trc_observed_count(use, "tensors") > 0;
    /* A loop that drops bad batches does not lose as many each time. */
    if (user->partial.first != NULL && trc_observed_count(user->partial.first, "lost") != lost)
        user->partial = (trc_streak){0};
    if (trc_streak_add(&user->empty, use, is_empty(use)) >= LEAST_EMPTY)
        report_empty(job, user->empty.first, use);
    else if (trc_streak_add(&user->partial, use, is_partial) >=
             (is_of_micro_batches(use) ? LEAST_PARTIAL : LEAST_EMPTY))
        report_partial(job, user->partial.first);
    return job->outcome.findings.count > 0;
}

static trc_status examine(trc_job *job) {
    trc_observations all;
    TRC_TRY(trc_need_observations(job, job->scope, &all));
    if (trc_next_of_kind(all, 0, "use") == NULL && trc_next_of_kind(all, 0, "disuse") == NULL)
        return trc_skip(job);
    optimizer optimizers[TRC_OPTIMIZER_SLOTS] = {0};
    bool has_any_update = false;
    for (size_t at = 0; at < all.count; at++) {
        const trc_observation *each = &all.items[at];
        optimizer *its = &optimizers[trc_optimizer_slot(each)];
        if (trc_is_kind(each, "use") || trc_is_kind(each, "update"))
            its->has_stepped = has_any_update = true;
        if (trc_is_kind(each, "use") && judge_use(job, its, each))
            return TRC_OK;
        if (trc_is_kind(each, "disuse"))
            its->disuse = each;
        if (trc_is_kind(each, "waiting")) {
            its->waiting = each;
            its->has_stepped |= trc_fact_is_true(each, "hasStepped");
        }
    }
    judge_idle(job, optimizers, has_any_update);
    return TRC_OK;
}

const trc_rule trc_rule_update_without_gradients = {
    .name = "UpdateWithoutGradients",
    .trouble = "updated without gradients",
    .summary = "gradients do not reach an update",
    .why = "The model then learns nothing, or learns from only a part of its batches.",
    .condition =
        "One of these is seen:\n"
        "Three steps in a row have no gradient, because it was cleared, the backward pass comes later or is "
        "missing, or that reaches no parameter.\n"
        "Two steps in a row each follow passes that were cleared unused. It only warns if these are from "
        "another line than the pass that was used.\n"
        "Eight passes are cleared unused, and their optimizer has never stepped. It only warns while the run "
        "goes on.\n"
        "An optimizer that has gradients has not stepped by the end of the run, or for 250 passes. It only "
        "warns, unless the program came to its end after eight passes or more with no update at all.",
    .needs = TRC_NEEDS_OBSERVATIONS,
    .advice = "Keep to the order zero_grad(), backward(), step().",
    .is_fact = true,
    .is_announced = true,
    .symptoms = TRC_SYMPTOMS(TRC_POOR_LEARNING, "UnchangedTensor", "AllZero", "VanishingGradient",
                             "LostUpdate", "UnusedParameter", "IneffectiveClipping"),
    .examine = examine,
};
