#include "check/engine/loss_kinds.h"

#include "base/text.h"

#include <stdlib.h>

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

bool trc_is_only_evaluated(const trc_catalog *catalog, uint32_t tensor) {
    size_t cursor = 0;
    trc_sample sample;
    while (trc_lookup_next_sample(catalog, tensor, (trc_filter){TRC_GLOBAL, TRC_ANY_STEP, TRC_NO_ID, 0},
                                  &cursor, &sample))
        if (sample.part->step.mode != TRC_EVAL && sample.part->step.mode != TRC_PREDICT)
            return false;
    return true;
}

static bool is_logged_number(const trc_check *check, uint32_t tensor) {
    const trc_point_track *track = trc_catalog_any_point_track(&check->query->trial->catalog, tensor);
    const trc_role role = check->roles[tensor];
    if (track != NULL)
        return track->form == TRC_POINT_NUMBER && role != TRC_ROLE_ACTIVATION &&
               role != TRC_ROLE_LEARNING_RATE;
    const char *name = check->query->trial->catalog.tensor_names.texts.items[tensor];
    const bool describes_trees = trc_name_has_any(name, " trees importance shap hyperparameters ");
    return role == TRC_ROLE_LOSS || role == TRC_ROLE_LOSS_SCALE ||
           (role == TRC_ROLE_METRIC && !describes_trees);
}

static trc_loss_kind kind_of(const trc_check *check, uint32_t tensor) {
    const trc_catalog *catalog = &check->query->trial->catalog;
    const char *name = catalog->tensor_names.texts.items[tensor];
    if (!is_logged_number(check, tensor))
        return TRC_NO_LOSS;
    trc_loss_kind kind = trc_loss_kind_of(name);
    /* A recorder may know a loss by more than its name. */
    if (check->roles[tensor] == TRC_ROLE_LOSS && check->query->trial->traits->has_collections &&
        kind == TRC_NO_LOSS && !trc_text_has(name, "loss"))
        kind = TRC_PARTIAL_LOSS;
    if (kind == TRC_NO_LOSS || kind == TRC_LOSS_WEIGHT || kind == TRC_VALIDATION_LOSS)
        return kind;
    return trc_is_only_evaluated(catalog, tensor) ? TRC_VALIDATION_LOSS : kind;
}

/* A term with a weight of its own may be given up for the others, if there are others. */
static void mark_weighted_terms(trc_check *check) {
    const trc_names *names = &check->query->trial->catalog.tensor_names;
    trc_loss_kind *kinds = check->loss_kinds;
    size_t terms = 0;
    for (size_t tensor = 0; tensor < names->texts.count; tensor++)
        terms += kinds[tensor] == TRC_PARTIAL_LOSS || kinds[tensor] == TRC_TOTAL_LOSS;
    for (size_t weight = 0, count = 0; weight < names->texts.count && count < TRC_MOST_LOSS_WEIGHTS;
         weight++) {
        count += kinds[weight] == TRC_LOSS_WEIGHT;
        for (size_t term = 0; kinds[weight] == TRC_LOSS_WEIGHT && term < names->texts.count; term++) {
            if (terms > 1 && kinds[term] == TRC_PARTIAL_LOSS &&
                trc_name_is_weight_of(names->texts.items[weight], names->texts.items[term])) {
                kinds[term] = TRC_PENALTY;
                terms--;
            }
        }
    }
}

/* A graph names all that is in the loss's scope after it, constants too. */
bool trc_name_is_of_graph(const char *name) {
    return trc_text_ends_with(name, ":0");
}

/* Under `watch`, Keras's "loss" is the mean of the epoch so far, and each batch's own is beside it. In a log,
 * epoch_loss is the one that is also evaluated. */
bool trc_prefers_batch_losses(const trc_trial *trial) {
    return trial->traits->has_collections &&
           trc_names_find(&trial->catalog.tensor_names, "optimizer/lr") != TRC_NO_ID &&
           trc_names_find(&trial->collections.names, "layers") != TRC_NO_ID;
}

/* The higher the better. */
static int rank_of(const trc_check *check, uint32_t tensor) {
    const trc_catalog *catalog = &check->query->trial->catalog;
    const trc_loss_kind kind = check->loss_kinds[tensor];
    if (kind == TRC_NO_LOSS || kind == TRC_LOSS_WEIGHT)
        return 0;
    const char *name = catalog->tensor_names.texts.items[tensor];
    const bool has_trend = count_points(catalog, tensor) == TRC_LEAST_TREND_POINTS;
    const int of_kind = 4 * (TRC_LOSS_WEIGHT - (int)kind);
    return 32 * has_trend + of_kind + 2 * (check->roles[tensor] == TRC_ROLE_LOSS) +
           (trc_name_has_any(name, " batch ") == trc_prefers_batch_losses(check->query->trial));
}

trc_status trc_find_losses(trc_check *check) {
    const trc_names *names = &check->query->trial->catalog.tensor_names;
    trc_loss_kind *kinds = check->loss_kinds = calloc(names->texts.count + 1, sizeof *kinds);
    if (kinds == NULL)
        return TRC_NO_MEMORY;
    for (uint32_t tensor = 0; tensor < names->texts.count; tensor++) {
        const char *name = names->texts.items[tensor];
        kinds[tensor] = kind_of(check, tensor);
        check->is_nonstationary |=
            is_logged_number(check, tensor) &&
            trc_name_is_of_game(name, kinds[tensor] != TRC_NO_LOSS && kinds[tensor] != TRC_LOSS_WEIGHT);
    }
    mark_weighted_terms(check);
    uint32_t lead = TRC_NO_ID;
    int best = 0;
    for (uint32_t tensor = 0; tensor < names->texts.count; tensor++) {
        const int rank = rank_of(check, tensor);
        lead = rank > best ? tensor : lead;
        best = rank > best ? rank : best;
    }
    check->judged_kind = lead != TRC_NO_ID ? kinds[lead] : TRC_NO_LOSS;
    const bool is_term = check->judged_kind == TRC_PARTIAL_LOSS || check->judged_kind == TRC_PENALTY;
    size_t term_count = 0;
    for (uint32_t tensor = 0; tensor < names->texts.count; tensor++)
        term_count += kinds[tensor] == check->judged_kind && check->roles[tensor] == TRC_ROLE_LOSS;
    if (is_term && term_count > 1 && trc_name_is_of_graph(names->texts.items[lead]))
        lead = TRC_NO_ID;
    const bool is_whole = check->judged_kind == TRC_TOTAL_LOSS || (is_term && term_count == 1);
    check->lead_loss = lead;
    check->main_loss = is_whole && !check->is_nonstationary ? lead : TRC_NO_ID;
    return TRC_OK;
}
