#include "check/engine/loss_kinds.h"

/* Up to TRC_LEAST_TREND_POINTS. */
static size_t count_points(const trc_catalog *catalog, uint32_t tensor) {
    size_t count = 0;
    trc_sample sample;
    for (size_t cursor = 0;
         count < TRC_LEAST_TREND_POINTS &&
         trc_lookup_next_sample(catalog, tensor, (trc_filter){TRC_GLOBAL, TRC_ANY_STEP, TRC_NO_ID, 0},
                                &cursor, &sample);)
        count++;
    return count;
}

bool trc_is_logged_once(const trc_catalog *catalog, uint32_t tensor) {
    const trc_point_track *track = trc_catalog_any_point_track(catalog, tensor);
    return track != NULL && track->points.count == 1 && count_points(catalog, tensor) == 1;
}

bool trc_is_only_evaluated(const trc_catalog *catalog, uint32_t tensor) {
    size_t cursor = 0;
    trc_sample sample;
    while (trc_lookup_next_sample(catalog, tensor, (trc_filter){TRC_GLOBAL, TRC_ANY_STEP, TRC_NO_ID, 0},
                                  &cursor, &sample))
        if (sample.part->step.mode != TRC_EVAL && sample.part->step.mode != TRC_PREDICT)
            return false;
    return true;
}

/* A term with a weight of its own may be given up for the others, if there are others. */
static void mark_weighted_terms(trc_meaning *all, uint32_t count) {
    size_t terms = 0;
    for (uint32_t tensor = 0; tensor < count; tensor++)
        terms += all[tensor].loss_kind == TRC_PARTIAL_LOSS || all[tensor].loss_kind == TRC_TOTAL_LOSS;
    for (; terms > 1; terms--) {
        trc_meaning *next = NULL;
        for (trc_meaning *term = all; term < all + count; term++)
            if (term->loss_kind == TRC_PARTIAL_LOSS &&
                term->loss_weight < (next != NULL ? next->loss_weight : TRC_NO_ID))
                next = term;
        if (next == NULL)
            return;
        next->loss_kind = TRC_PENALTY;
    }
}

/* The higher the better. Of a log's two, epoch_loss is the one that is also evaluated. */
static int rank_of(const trc_check *check, uint32_t tensor) {
    const trc_meaning *loss = &check->meanings.tensors.items[tensor];
    if (loss->loss_kind == TRC_NO_LOSS || loss->loss_kind == TRC_LOSS_WEIGHT)
        return 0;
    const bool has_trend = count_points(&check->query->trial->catalog, tensor) == TRC_LEAST_TREND_POINTS;
    return 32 * has_trend + 4 * (TRC_LOSS_WEIGHT - (int)loss->loss_kind) + 2 * (loss->role == TRC_ROLE_LOSS) +
           (trc_meaning_has(loss, TRC_PER_BATCH) == check->meanings.has_running_means);
}

/* A loss that a log has once, as add_hparams gives it at step 0, is a result. Beside a curve it is not
 * judged. */
static void set_results_aside(const trc_catalog *catalog, trc_meaning *all, uint32_t count) {
    bool has_curve = false;
    for (uint32_t tensor = 0; tensor < count && !has_curve; tensor++)
        has_curve = all[tensor].loss_kind != TRC_NO_LOSS && all[tensor].loss_kind != TRC_LOSS_WEIGHT &&
                    count_points(catalog, tensor) > 1;
    for (uint32_t tensor = 0; tensor < count && has_curve; tensor++)
        if (all[tensor].loss_kind != TRC_LOSS_WEIGHT && trc_is_logged_once(catalog, tensor))
            all[tensor].loss_kind = TRC_NO_LOSS;
}

void trc_find_losses(trc_check *check) {
    const trc_catalog *catalog = &check->query->trial->catalog;
    const uint32_t count = (uint32_t)catalog->tensors.count;
    trc_meaning *all = check->meanings.tensors.items;
    for (uint32_t tensor = 0; tensor < count; tensor++)
        if (all[tensor].loss_kind != TRC_NO_LOSS && all[tensor].loss_kind < TRC_VALIDATION_LOSS &&
            trc_is_only_evaluated(catalog, tensor))
            all[tensor].loss_kind = TRC_VALIDATION_LOSS;
    set_results_aside(catalog, all, count);
    mark_weighted_terms(all, count);
    uint32_t lead = TRC_NO_ID;
    int best = 0;
    for (uint32_t tensor = 0; tensor < count; tensor++) {
        const int rank = rank_of(check, tensor);
        lead = rank > best ? tensor : lead;
        best = rank > best ? rank : best;
    }
    check->judged_kind = lead != TRC_NO_ID ? all[lead].loss_kind : TRC_NO_LOSS;
    const bool is_term = check->judged_kind == TRC_PARTIAL_LOSS || check->judged_kind == TRC_PENALTY;
    size_t term_count = 0;
    for (uint32_t tensor = 0; tensor < count; tensor++)
        term_count += all[tensor].loss_kind == check->judged_kind && all[tensor].role == TRC_ROLE_LOSS;
    if (is_term && term_count > 1 && trc_meaning_has(&all[lead], TRC_OF_GRAPH))
        lead = TRC_NO_ID;
    const bool is_whole = check->judged_kind == TRC_TOTAL_LOSS || (is_term && term_count == 1);
    check->lead_loss = lead;
    check->main_loss = is_whole && !check->meanings.is_nonstationary ? lead : TRC_NO_ID;
}
